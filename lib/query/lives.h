/* The inside of a schedule. */
#pragma once

#include "tpprof/base/intern.h"
#include "tpprof/query/schedule.h"

#define NO_ACTIVITY UINT32_MAX

/* What a sample has besides its thread and its times. Interned, so it has no padding. */
struct activity {
	const char *comm, *host, *waker;
	const struct process_facts *process;
	const u8 *names;
	const struct syscall *syscall;
	struct futex_word lock;
	u32 stack, names_size;
	s32 errnum;
	u16 state, waker_kind;
};

struct wait {
	u64 start, end;
	u64 woken; /* or 0 */
	u32 activity;
	s32 waker, cpu;
	bool others_ran; /* meanwhile */
	bool is_polling;
};

struct cpu_sample {
	u64 time;
	u32 activity;
	s32 cpu;
};

/* One thread from its start to its end. */
struct life {
	s32 pid, tid;
	const char *comm;
	u64 start, end;        /* both 0 while it goes on */
	struct life *parent;   /* NULL if its start was not seen */
	struct life *namesake; /* the one before it with this tid, or NULL */
	VEC(struct wait) waits;
	VEC(struct cpu_sample) samples;
	VEC(u64) wakings; /* when it woke another thread */
	bool ended_process;
	bool is_ticking; /* its last two sleeps were timed, and in one place */
	u32 last_sleep;  /* the activity of the last, plus 1 */
	bool is_settled; /* its polling has been found */
};

struct schedule {
	struct stacks *stacks;
	u32 event;
	VEC(struct life *) lives;
	struct map latest; /* by tid */
	struct intern_table activities, files;
	VEC(struct time_span) gaps; /* in order, and apart */

	struct life *last_ended;
	s32 first_pid;
	bool is_attached, has_many_targets, has_started;
	struct {
		s32 tid;
		u64 time;
	} last_runs[2]; /* of the two threads that were last seen to run, the later one first */
};

static inline const struct activity *activity_of(const struct schedule *schedule, u32 id)
{
	return intern_data(&schedule->activities, id);
}

u32 schedule_intern(struct schedule *schedule, const struct activity *activity);
/* The thread that had @tid at @time, or last before it; or NULL. */
struct life *schedule_life(struct schedule *schedule, s32 tid, u64 time);
/* Whether events may have been lost within @span. */
bool schedule_has_gap(const struct schedule *schedule, struct time_span span);

/* How many items of @vec come before @time. They are in the order of their @member. */
#define count_before(vec, member, time)                                                            \
	count_earlier((vec)->items, (vec)->count, vec_item_size(vec),                              \
		      offsetof(__typeof__(*(vec)->items), member), time)
size_t count_earlier(const void *items, size_t count, size_t size, size_t offset, u64 time);
