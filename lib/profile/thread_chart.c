/* Turns waits and CPU samples into stretches, and merges short ones when there are too many. */
#include "tpprof/profile/thread_chart.h"

#include "tpprof/base/units.h"

const char *const doing_names[DOING_KINDS] = {
	"running", "waiting for a CPU", "for a thread", "timer", "disk", "network", "other",
};

static u64 length_of(const struct stretch *stretch)
{
	return stretch->until - stretch->from;
}

/* Takes @next into @last if that loses nothing, or if both are shorter than @resolution. */
static bool absorb(struct stretch *last, const struct stretch *next, u64 resolution)
{
	bool both_run = last->times[DOING_RUN] == length_of(last) &&
			next->times[DOING_RUN] == length_of(next);
	/* The end of a run comes after its last sample, which stands for that too. */
	bool same_stack = last->stack == next->stack || next->stack == STACK_EMPTY;
	bool keeps_last = length_of(last) >= length_of(next) || (both_run && same_stack);
	struct stretch sum = keeps_last ? *last : *next;

	if (last->until != next->from ||
	    (!(both_run && same_stack) && MAX(length_of(last), length_of(next)) >= resolution))
		return false;
	sum.from = last->from;
	sum.until = next->until;
	sum.is_merged = !both_run;
	for (int doing = 0; doing < DOING_KINDS; doing++)
		sum.times[doing] = last->times[doing] + next->times[doing];
	*last = sum;
	return true;
}

static void merge_lane(struct thread_chart *chart, struct lane *lane)
{
	struct stretch *stretches = lane->stretches.items;
	size_t kept = 0;

	for (size_t i = 0; i < lane->stretches.count; i++)
		if (!kept || !absorb(&stretches[kept - 1], &stretches[i], chart->resolution))
			stretches[kept++] = stretches[i];
	chart->stretch_count -= lane->stretches.count - kept;
	/* A thread that was busy once must not keep its room for ever. */
	if (kept < lane->stretches.capacity / 2) {
		lane->stretches.items = mem_dup(stretches, kept * sizeof(*stretches));
		lane->stretches.capacity = kept;
		free(stretches);
	}
	lane->stretches.count = kept;
}

/* A lane cannot have fewer than one stretch, so the lanes come on top of the limit. */
static bool has_more_than(const struct thread_chart *chart, size_t limit)
{
	return chart->stretch_count > limit + chart->lanes.count;
}

static void coarsen(struct thread_chart *chart)
{
	while (has_more_than(chart, chart->stretches_max / 4 * 3) &&
	       chart->resolution <= UINT64_MAX / 2) {
		chart->resolution = chart->resolution * 2 ?: NSEC_PER_USEC;
		vec_for_each(lane, &chart->lanes)
			merge_lane(chart, lane);
	}
}

/* Goes on from the end of @lane up to @to with what @stretch says. */
static void extend(struct thread_chart *chart, struct lane *lane, u64 to, struct stretch stretch)
{
	struct time_span added = { lane->life.until, to },
			 inside = span_overlap(added, chart->span);

	lane->life.until = MAX(lane->life.until, to);
	lane->running += stretch.doing == DOING_RUN ? span_length(added) : 0;
	if (!span_length(inside))
		return;
	stretch.from = inside.from;
	stretch.until = inside.until;
	stretch.times[stretch.doing] = span_length(inside);
	if (inside.until < to)
		stretch.waker = NULL;
	if (lane->stretches.count &&
	    absorb(&vec_last(&lane->stretches), &stretch, chart->resolution))
		return;
	vec_push(&lane->stretches, stretch);
	chart->stretch_count++;
	if (has_more_than(chart, chart->stretches_max))
		coarsen(chart);
}

/* The latest lane of that thread that began by @time; or NULL. */
static struct lane *find_lane(const struct thread_chart *chart, const char *host, s32 tid, u64 time)
{
	const struct map_slot *slot = map_find(&chart->latest_lanes, (u32)tid);

	for (u64 number = slot ? slot->number : 0; number;) {
		struct lane *lane = &chart->lanes.items[number - 1];

		if (lane->life.from <= time && !strcmp(lane->host ?: "", host ?: ""))
			return lane;
		number = lane->earlier_lane;
	}
	return NULL;
}

/* A tid that is used again after an exit gets a new lane. */
static struct lane *lane_of(struct thread_chart *chart, const struct sample *sample)
{
	struct lane *lane = find_lane(chart, sample->host, sample->tid, sample->time);
	/* A CPU sample stands for the time that led up to it. */
	u64 from =
		sample->time - (sample->type->has_waits ? 0 : MIN(sample->duration, sample->time));

	if (!lane || (lane->exit_time && sample->time > lane->exit_time)) {
		struct map_slot *slot = map_insert(&chart->latest_lanes, (u32)sample->tid);

		vec_push(&chart->lanes, (struct lane){ .pid = sample->pid,
						       .tid = sample->tid,
						       .host = sample->host,
						       .life = { from, from },
						       .earlier_lane = (u32)slot->number });
		slot->number = chart->lanes.count;
		lane = &vec_last(&chart->lanes);
	}
	if (!lane->exit_time)
		lane->comm = sample->comm;
	return lane;
}

static enum doing doing_of(const struct sample *wait)
{
	if (wait->state == STATE_PREEMPTED)
		return DOING_RUN_QUEUE;
	switch (wait->wakeup.kind) {
	case WAKER_THREAD:
	case WAKER_EXIT:
		return DOING_THREAD_WAIT;
	case WAKER_TIMER:
		return DOING_TIMER_WAIT;
	case WAKER_DISK:
		return DOING_DISK_WAIT;
	case WAKER_NETWORK:
		return DOING_NETWORK_WAIT;
	default:
		return DOING_OTHER_WAIT;
	}
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct thread_chart *chart = container_of(sink, struct thread_chart, sink);
	struct stretch stretch = { .stack = sample->stack };
	u64 end = add_saturating(sample->time, sample->duration);
	u64 woken = MIN(sample->wakeup.time ?: end, end);
	struct lane *lane;

	if (sample->event != chart->event)
		return;
	lane = lane_of(chart, sample);
	if (!sample->type->has_waits) {
		extend(chart, lane, sample->time, stretch);
		return;
	}
	extend(chart, lane, sample->time, (struct stretch){ .doing = DOING_RUN });
	stretch.doing = doing_of(sample);
	stretch.syscall = sample->syscall;
	stretch.waker = sample->wakeup.waker;
	stretch.waker_tid = sample->wakeup.tid;
	extend(chart, lane, woken, stretch);
	extend(chart, lane, end,
	       (struct stretch){ .doing = DOING_RUN_QUEUE, .stack = sample->stack });
}

/* Waits in a call come only when it ends, so the lane cannot be completed yet. */
static void take_record(struct sink *sink, struct replay *replay UNUSED,
			const struct replay_record *record)
{
	struct thread_chart *chart = container_of(sink, struct thread_chart, sink);
	const struct map_slot *slot = map_find(&chart->latest_lanes, (u32)record->sample.id.tid);
	struct lane *lane = slot ? &chart->lanes.items[slot->number - 1] : NULL;

	if (record->header->type != PERF_RECORD_EXIT || !lane || lane->exit_time)
		return;
	lane->exit_time = record->sample.id.time;
	lane->comm = record->comm ?: lane->comm;
}

struct thread_chart *thread_chart_new(u32 event, struct time_span span, size_t stretches_max)
{
	struct thread_chart *chart = mem_new(struct thread_chart);

	chart->sink =
		(struct sink){ .sample = take_sample, .record = take_record, .wants_stacks = true };
	chart->event = event;
	chart->span = span;
	chart->stretches_max = stretches_max;
	return chart;
}

void thread_chart_finish(struct thread_chart *chart)
{
	struct time_span seen = { UINT64_MAX, 0 };

	vec_for_each(lane, &chart->lanes)
		seen = (struct time_span){ MIN(seen.from, lane->life.from),
					   MAX(seen.until, lane->life.until) };
	/* After its last wait a thread ran until its exit, but a selection may end before that. */
	vec_for_each(lane, &chart->lanes)
		extend(chart, lane, MIN(lane->exit_time, seen.until),
		       (struct stretch){ .doing = DOING_RUN });
	chart->span = span_overlap(chart->span, seen);
}

void thread_chart_free(struct thread_chart *chart)
{
	if (!chart)
		return;
	vec_for_each(lane, &chart->lanes)
		vec_release(&lane->stretches);
	vec_release(&chart->lanes);
	map_release(&chart->latest_lanes);
	free(chart);
}

size_t lane_search(const struct lane *lane, u64 time)
{
	size_t low = 0, high = lane->stretches.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lane->stretches.items[middle].until > time)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

const struct stretch *lane_stretch_at(const struct lane *lane, u64 time)
{
	size_t index = lane_search(lane, time);

	if (index == lane->stretches.count || lane->stretches.items[index].from > time)
		return NULL;
	return &lane->stretches.items[index];
}

u64 lane_times(const struct lane *lane, struct time_span span, u64 times[DOING_KINDS])
{
	u64 sum = 0;

	memset(times, 0, DOING_KINDS * sizeof(*times));
	for (size_t i = lane_search(lane, span.from);
	     i < lane->stretches.count && lane->stretches.items[i].from < span.until; i++) {
		const struct stretch *stretch = &lane->stretches.items[i];
		u64 inside = span_length(
			span_overlap(span, (struct time_span){ stretch->from, stretch->until }));
		double share = (double)inside / (double)length_of(stretch);

		if (!stretch->is_merged)
			times[stretch->doing] += inside;
		for (int doing = 0; stretch->is_merged && doing < DOING_KINDS; doing++)
			times[doing] += (u64)((double)stretch->times[doing] * share);
		sum += inside;
	}
	return sum;
}

static bool is_run(const struct stretch *stretch)
{
	return !stretch->is_merged && stretch->doing == DOING_RUN;
}

struct time_span lane_spell(const struct lane *lane, const struct stretch *stretch)
{
	const struct stretch *first = stretch, *last = stretch;

	while (is_run(first) && first > lane->stretches.items && is_run(first - 1))
		first--;
	while (is_run(last) && last < &vec_last(&lane->stretches) && is_run(last + 1))
		last++;
	return (struct time_span){ first->from, last->until };
}

const struct lane *thread_chart_waker(const struct thread_chart *chart, const struct lane *lane,
				      const struct stretch *stretch)
{
	if (stretch->is_merged || !stretch->waker || !stretch->waker_tid)
		return NULL;
	return find_lane(chart, lane->host, stretch->waker_tid, stretch->until);
}

int compare_lanes_by_start(const void *left, const void *right)
{
	const struct lane *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->life.from, b->life.from) ?: COMPARE(a->tid, b->tid);
}

int compare_lanes_by_running(const void *left, const void *right)
{
	const struct lane *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->running, a->running) ?: compare_lanes_by_start(left, right);
}

struct id_list stretch_frames(const struct stretch *stretch, struct stacks *stacks)
{
	struct id_list frames = stack_shown_frames(stacks, stretch->stack);
	u32 caller = stack_caller(stacks, stretch->stack), first = 0;

	if (stretch->stack == STACK_EMPTY)
		return (struct id_list){ 0 };
	while (first < frames.count && frames.ids[first] != caller)
		first++;
	first = first < frames.count ? first - !!first : 0;
	return (struct id_list){ frames.ids + first, frames.count - first };
}
