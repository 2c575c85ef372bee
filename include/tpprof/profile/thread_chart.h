/*
 * A thread chart is the data of a timeline: a lane for each thread, and in each lane the stretches
 * of time in which it ran, waited for a CPU or was blocked. A thread runs wherever it does not
 * wait, so the chart needs all of a thread's waits.
 *
 * It holds a bounded number of stretches. Beyond that, short neighbours are merged into stretches
 * that only know how their time was shared, while long ones stay exact. To see the detail again,
 * make another chart of a shorter span.
 */
#pragma once

#include "tpprof/base/map.h"
#include "tpprof/query/query.h"
#include "tpprof/symbol/binary.h"

/* What a thread is doing. The blocked ones are told apart by what ended the wait. */
enum doing {
	DOING_RUN,
	DOING_RUN_QUEUE, /* preempted, or woken and not yet running */
	DOING_THREAD_WAIT,
	DOING_TIMER_WAIT,
	DOING_DISK_WAIT,
	DOING_NETWORK_WAIT,
	DOING_OTHER_WAIT,
	DOING_KINDS,
};

/* "running", "waiting for a CPU", "disk" */
extern const char *const doing_names[DOING_KINDS];

struct stretch {
	u64 from, until;
	u64 times[DOING_KINDS];
	bool is_merged; /* then the rest is of its longest part */
	u8 doing;
	u32 stack; /* STACK_EMPTY for a run that no CPU sample fell in */
	const struct syscall *syscall;
	const char *waker; /* what woke it at @until, as in struct wakeup; or NULL */
	s32 waker_tid;
};

struct lane {
	s32 pid, tid;
	const char *comm, *host;
	struct time_span life;         /* as far as it was seen, also outside the chart's span */
	u64 running;                   /* in all of @life */
	VEC(struct stretch) stretches; /* in order */

	u64 exit_time;    /* the chart's own, like the next */
	u32 earlier_lane; /* with this tid, plus 1 */
};

/* Charts of one recording have the same lanes in the same order, whatever their spans. */
struct thread_chart {
	struct sink sink;
	u32 event;
	struct time_span span; /* once finished, no longer than the lanes' lives */
	u64 resolution;        /* stretches shorter than this were merged; 0 if none were */
	VEC(struct lane) lanes;

	size_t stretch_count, stretches_max;
	struct map latest_lanes; /* by tid, plus 1 */
};

/* Its sink takes the samples of @event, which has waits, and ignores others. */
struct thread_chart *thread_chart_new(u32 event, struct time_span span, size_t stretches_max);
/* Call it after the last sample, and before any of the functions below. */
void thread_chart_finish(struct thread_chart *chart);
void thread_chart_free(struct thread_chart *chart);

/* The first that ends after @time; or the number of stretches. */
size_t lane_search(const struct lane *lane, u64 time);
/* NULL if nothing is known of that moment. */
const struct stretch *lane_stretch_at(const struct lane *lane, u64 time);
/* Sets @times, and returns their sum. A merged stretch counts as evenly mixed. */
u64 lane_times(const struct lane *lane, struct time_span span, u64 times[DOING_KINDS]);
/* The time around @stretch in which the thread did the same: a whole run, for one. */
struct time_span lane_spell(const struct lane *lane, const struct stretch *stretch);
/* The lane of the thread that ended the wait @stretch of @lane; or NULL. */
const struct lane *thread_chart_waker(const struct thread_chart *chart, const struct lane *lane,
				      const struct stretch *stretch);
/* Its stack in brief, or nothing: outwards from the function that the program's own code called. */
struct id_list stretch_frames(const struct stretch *stretch, struct stacks *stacks);

/* For sorting pointers to lanes: the earliest first, or the one that ran longest. */
int compare_lanes_by_start(const void *left, const void *right);
int compare_lanes_by_running(const void *left, const void *right);

static inline u64 span_length(struct time_span span)
{
	return span.until - MIN(span.from, span.until);
}

static inline struct time_span span_overlap(struct time_span a, struct time_span b)
{
	return (struct time_span){ MAX(a.from, b.from), MIN(a.until, b.until) };
}
