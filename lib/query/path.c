/* Walks backwards through a schedule, and cuts the way into pieces that each have one stack. */
#include "lib/query/lives.h"
#include "tpprof/base/units.h"

struct path_piece {
	const struct life *life;
	const struct futex_word *awaited; /* by the thread that this one holds up; or NULL */
	u64 start, end;
	u32 activity; /* NO_ACTIVITY while it is running time that has no sample yet */
	s32 cpu, waker;
};

struct path {
	struct schedule *schedule;
	VEC(struct path_piece) pieces; /* the latest first */
	struct path_doubts doubts;
	struct map labelled; /* by activity and label: the activity with that label, plus 1 */
};

struct walker {
	struct path *path;
	struct life *life;
	u64 time, floor;
	size_t idle_steps; /* since the time last moved */

	/* The thread that was waiting for this one, and that wait. */
	struct life *wakee;
	const struct wait *wakee_wait;
};

enum label {
	LABEL_RUN_QUEUE,
	LABEL_EXITING,
	LABEL_UNSAMPLED,
	LABEL_OUTSIDE,
	LABEL_UNKNOWN,
	LABEL_POLLING,
	LABEL_LOST,
	LABEL_UNTRACED,
};

static const struct {
	const char *text;
	enum thread_state state;
} labels[] = {
	[LABEL_RUN_QUEUE] = { PATH_RUN_QUEUE, STATE_PREEMPTED },
	[LABEL_EXITING] = { PATH_EXITING, STATE_RUNNING },
	[LABEL_UNSAMPLED] = { PATH_UNSAMPLED, STATE_RUNNING },
	[LABEL_OUTSIDE] = { PATH_OUTSIDE, STATE_BLOCKED },
	[LABEL_UNKNOWN] = { PATH_UNKNOWN, STATE_BLOCKED },
	[LABEL_POLLING] = { PATH_POLLING, STATE_BLOCKED },
	[LABEL_LOST] = { PATH_LOST, STATE_BLOCKED },
	[LABEL_UNTRACED] = { PATH_UNTRACED, STATE_BLOCKED },
};

struct path *path_new(struct schedule *schedule)
{
	struct path *path = mem_new(struct path);

	path->schedule = schedule;
	return path;
}

void path_free(struct path *path)
{
	vec_release(&path->pieces);
	map_release(&path->labelled);
	free(path);
}

static u32 add_label(struct path *path, struct activity activity, enum label label)
{
	activity.stack =
		stacks_add_label(path->schedule->stacks, activity.stack, labels[label].text);
	activity.state = (u16)labels[label].state;
	return schedule_intern(path->schedule, &activity);
}

/* The activity of @wait, under a further label. */
static u32 labelled(struct path *path, const struct wait *wait, enum label label)
{
	struct map_slot *slot = map_insert(&path->labelled, (u64)label << 32 | wait->activity);

	if (!slot->number)
		slot->number =
			add_label(path, *activity_of(path->schedule, wait->activity), label) + 1;
	return (u32)slot->number - 1;
}

static u32 label_alone(struct path *path, const struct life *life, enum label label)
{
	struct activity activity = { .comm = life->comm };

	return add_label(path, activity, label);
}

static bool is_awaited(const struct walker *walker)
{
	return walker->wakee_wait && walker->time > walker->wakee_wait->start;
}

/* Goes back to @start in the same thread. Returns how far that was. */
static u64 go_back(struct walker *walker, u64 start, u32 activity, s32 cpu, s32 waker)
{
	struct path_piece piece = { walker->life, NULL,     MAX(start, walker->floor),
				    walker->time, activity, cpu,
				    waker };

	if (piece.start >= piece.end)
		return 0;
	if (is_awaited(walker)) {
		const struct activity *waiting =
			activity_of(walker->path->schedule, walker->wakee_wait->activity);

		piece.awaited = waiting->waker_kind == WAKER_THREAD ? &waiting->lock : NULL;
	}
	vec_push(&walker->path->pieces, piece);
	walker->time = piece.start;
	walker->idle_steps = 0;
	return piece.end - piece.start;
}

static u64 go_back_unseen(struct walker *walker, u64 start, enum label label)
{
	return go_back(walker, start, label_alone(walker->path, walker->life, label), -1, 0);
}

/* A CPU sample stands for the time before it. */
static void pass_running(struct walker *walker, u64 start)
{
	const struct life *life = walker->life;
	size_t count = count_before(&life->samples, time, walker->time + 1);
	u32 activity = NO_ACTIVITY;
	s32 cpu = -1;

	start = MAX(start, walker->floor);
	/* Waits may be missing here. */
	if (schedule_has_gap(walker->path->schedule, (struct time_span){ start, walker->time })) {
		walker->path->doubts.lost += go_back_unseen(walker, start, LABEL_LOST);
		return;
	}
	while (count-- && life->samples.items[count].time > start) {
		const struct cpu_sample *sample = &life->samples.items[count];

		go_back(walker, sample->time, activity, cpu, 0);
		activity = sample->activity;
		cpu = sample->cpu;
	}
	go_back(walker, start, activity, cpu, 0);
}

/* Wake-ups that seem to go round in a circle come from a damaged recording. */
static bool go_to(struct walker *walker, struct life *life)
{
	if (!life || walker->idle_steps++ > walker->path->schedule->lives.count)
		return false;
	walker->life = life;
	return true;
}

static void pass_wait(struct walker *walker, const struct wait *wait)
{
	struct path *path = walker->path;
	const struct activity *activity = activity_of(path->schedule, wait->activity);
	struct life *sleeper = walker->life;

	if (wait->woken)
		go_back(walker, MAX(wait->woken, wait->start),
			labelled(path, wait, LABEL_RUN_QUEUE), wait->cpu, wait->waker);
	if (walker->time <= MAX(wait->start, walker->floor))
		return;
	if (wait->waker && go_to(walker, schedule_life(path->schedule, wait->waker, wait->end))) {
		walker->wakee = sleeper;
		walker->wakee_wait = wait;
	} else if (wait->is_polling && walker->wakee && !is_awaited(walker) &&
		   go_to(walker, walker->wakee)) {
		/* Nobody was waiting for the poller yet, so it held nothing up. */
		walker->wakee = NULL;
		walker->wakee_wait = NULL;
	} else if (wait->is_polling) {
		path->doubts.polling += go_back(walker, wait->start,
						labelled(path, wait, LABEL_POLLING), wait->cpu, 0);
	} else if (activity->waker_kind == WAKER_OUTSIDE) {
		path->doubts.outside += go_back(walker, wait->start,
						labelled(path, wait, LABEL_OUTSIDE), wait->cpu, 0);
	} else if (activity->waker_kind == WAKER_UNKNOWN || wait->waker) {
		path->doubts.unknown += go_back(walker, wait->start,
						labelled(path, wait, LABEL_UNKNOWN), wait->cpu, 0);
	} else {
		go_back(walker, wait->start, wait->activity, wait->cpu, 0);
	}
}

static void pass_start(struct walker *walker)
{
	struct schedule *schedule = walker->path->schedule;
	const struct life *parent = walker->life->parent;

	if (!parent || !go_to(walker, schedule_life(schedule, parent->tid, walker->life->start)))
		walker->path->doubts.untraced +=
			go_back_unseen(walker, walker->floor, LABEL_UNTRACED);
}

static void step(struct walker *walker)
{
	const struct life *life = walker->life;
	size_t count = count_before(&life->waits, start, walker->time);
	const struct wait *wait = count ? &life->waits.items[count - 1] : NULL;

	if (walker->time > life->end)
		go_back_unseen(walker, life->end, LABEL_EXITING);
	else if (wait && wait->end >= walker->time)
		pass_wait(walker, wait);
	else if (wait || walker->time > life->start)
		pass_running(walker, wait ? wait->end : life->start);
	else
		pass_start(walker);
}

void path_walk(struct path *path, s32 tid, struct time_span span)
{
	struct walker walker = { path, schedule_life(path->schedule, tid, span.until), span.until,
				 .floor = span.from };

	while (walker.life && walker.time > walker.floor)
		step(&walker);
}

/*
 * Running time without a sample of its own goes to the next one that the path has of that thread,
 * in the direction of @stride. Samples beside the path do not count: they are of other work.
 */
static void lend_samples(struct path *path, size_t first, ptrdiff_t stride)
{
	AUTO(map_release) struct map nearest = { 0 }; /* by life: a piece */

	for (size_t i = first; i < path->pieces.count; i += (size_t)stride) {
		struct path_piece *piece = &path->pieces.items[i];
		const struct path_piece *lender;

		if (piece->activity != NO_ACTIVITY && piece->cpu >= 0 &&
		    activity_of(path->schedule, piece->activity)->state == STATE_RUNNING) {
			map_insert(&nearest, (uintptr_t)piece->life)->pointer = piece;
		} else if (piece->activity == NO_ACTIVITY &&
			   (lender = map_get(&nearest, (uintptr_t)piece->life))) {
			piece->activity = lender->activity;
			piece->cpu = lender->cpu;
		}
	}
}

static struct sample sample_of(const struct schedule *schedule, const struct path_piece *piece)
{
	const struct activity *activity = activity_of(schedule, piece->activity);

	return (struct sample){
		.type = &wait_type,
		.event = schedule->event,
		.stack = activity->stack,
		.time = piece->start,
		.duration = piece->end - piece->start,
		.period = 1,
		.pid = piece->life->pid,
		.tid = piece->life->tid,
		.cpu = piece->cpu,
		.state = activity->state,
		.comm = activity->comm,
		.host = activity->host,
		.process = activity->process,
		.syscall = activity->syscall,
		.errnum = activity->errnum,
		.names = { activity->names, activity->names_size },
		.wakeup = { .waker = activity->waker,
			    .tid = piece->waker,
			    .kind = (u8)activity->waker_kind },
		.lock = activity->lock.address || !piece->awaited ? activity->lock
								  : *piece->awaited,
	};
}

struct path_doubts path_emit(struct path *path, void (*emit)(void *context, const struct sample *),
			     void *context)
{
	lend_samples(path, 0, 1);
	lend_samples(path, path->pieces.count - 1, -1);
	for (size_t i = path->pieces.count; i--;) {
		struct path_piece *piece = &path->pieces.items[i];
		struct sample sample;

		if (piece->activity == NO_ACTIVITY)
			piece->activity = label_alone(path, piece->life, LABEL_UNSAMPLED);
		sample = sample_of(path->schedule, piece);
		emit(context, &sample);
	}
	return path->doubts;
}

void path_explain(struct path_doubts doubts, struct time_span span, struct notices *notices)
{
	const struct {
		u64 time;
		const char *label, *meaning;
	} parts[] = {
		{ doubts.outside, PATH_OUTSIDE,
		  "an interrupt or a process that was not traced ended these waits" },
		{ doubts.unknown, PATH_UNKNOWN,
		  "the recording has no wake-ups; record again as a user who may read "
		  "tracepoints" },
		{ doubts.untraced, PATH_UNTRACED,
		  "a thread on it was started by one that was not traced" },
		{ doubts.polling, PATH_POLLING,
		  "a thread slept again and again in one place while others ran, and may have been "
		  "waiting for one of them" },
		{ doubts.lost, PATH_LOST, "record with a larger -m" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		double share = percent_of(parts[i].time, span.until - span.from);

		if (share > 1)
			notices_add(notices, "%.0f%% of the critical path is %s: %s", share,
				    parts[i].label, parts[i].meaning);
	}
}
