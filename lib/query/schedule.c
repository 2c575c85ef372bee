/* Keeps each thread's waits and CPU samples, in a few dozen bytes each. */
#include "lib/query/lives.h"
#include "tpprof/abi/process.h"
#include "tpprof/base/units.h"

/* So many timed sleeps in a row, in one place and with no effect on others, look like polling. */
#define POLLS_MIN 10
/* Threads that end so closely together were killed together. */
#define KILL_TIME_MAX (50 * NSEC_PER_MSEC)

struct schedule *schedule_new(struct stacks *stacks)
{
	struct schedule *schedule = mem_new(struct schedule);

	schedule->stacks = stacks;
	return schedule;
}

void schedule_free(struct schedule *schedule)
{
	if (!schedule)
		return;
	vec_for_each(life, &schedule->lives) {
		vec_release(&(*life)->waits);
		vec_release(&(*life)->samples);
		vec_release(&(*life)->wakings);
		free(*life);
	}
	vec_release(&schedule->lives);
	map_release(&schedule->latest);
	intern_release(&schedule->activities);
	intern_release(&schedule->files);
	vec_release(&schedule->gaps);
	free(schedule);
}

static struct life *living(struct schedule *schedule, s32 pid, s32 tid)
{
	struct map_slot *slot = map_insert(&schedule->latest, (u32)tid);
	struct life *life = slot->pointer;

	if (life && !life->end)
		return life;
	life = mem_dup(&(struct life){ .pid = pid, .tid = tid, .namesake = life }, sizeof(*life));
	vec_push(&schedule->lives, life);
	return slot->pointer = life;
}

u32 schedule_intern(struct schedule *schedule, const struct activity *activity)
{
	return intern(&schedule->activities, activity, sizeof(*activity));
}

static u32 activity_in(struct schedule *schedule, const struct sample *sample)
{
	struct byte_span names = sample->names;

	if (names.size)
		names.data = intern_data(&schedule->files,
					 intern(&schedule->files, names.data, names.size));
	return schedule_intern(schedule, &(struct activity){
						 .comm = sample->comm,
						 .host = sample->host,
						 .process = sample->process,
						 .waker = sample->wakeup.waker,
						 .names = names.size ? names.data : NULL,
						 .names_size = names.size,
						 .syscall = sample->syscall,
						 .lock = sample->lock,
						 .stack = sample->stack,
						 .errnum = sample->errnum,
						 .state = (u16)sample->state,
						 .waker_kind = sample->wakeup.kind,
					 });
}

/* A thread that only ticks is no reason for another to poll. */
static void note_run(struct schedule *schedule, const struct life *life, u64 time)
{
	if (life->is_ticking && !life->end)
		return;
	if (schedule->last_runs[0].tid != life->tid)
		schedule->last_runs[1] = schedule->last_runs[0];
	schedule->last_runs[0].tid = life->tid;
	schedule->last_runs[0].time = time;
}

static bool others_ran_since(const struct schedule *schedule, const struct life *life, u64 time)
{
	return schedule->last_runs[schedule->last_runs[0].tid == life->tid].time >= time;
}

void schedule_add(struct schedule *schedule, const struct sample *sample)
{
	struct life *life = living(schedule, sample->pid, sample->tid);
	struct life *waker = map_get(&schedule->latest, (u32)sample->wakeup.tid);
	u32 activity = activity_in(schedule, sample);
	u64 end = sample->time + sample->duration;

	schedule->event = sample->event;
	if (sample->state == STATE_RUNNING) {
		note_run(schedule, life, sample->time);
		vec_push(&life->samples,
			 (struct cpu_sample){ sample->time, activity, sample->cpu });
		return;
	}
	if (sample->state == STATE_BLOCKED) {
		life->is_ticking =
			sample->wakeup.kind == WAKER_TIMER && life->last_sleep == activity + 1;
		life->last_sleep = activity + 1;
	}
	note_run(schedule, life, end);
	vec_push(&life->waits,
		 (struct wait){ sample->time, end, sample->wakeup.time, activity,
				sample->wakeup.tid, sample->cpu,
				.others_ran = others_ran_since(schedule, life, sample->time) });
	if (waker && sample->wakeup.time)
		vec_push(&waker->wakings, sample->wakeup.time);
}

static void add_gap(struct schedule *schedule, u64 from, u64 until)
{
	if (schedule->gaps.count && from <= vec_last(&schedule->gaps).until)
		vec_last(&schedule->gaps).until = MAX(vec_last(&schedule->gaps).until, until);
	else
		vec_push(&schedule->gaps, (struct time_span){ from, until });
}

/* A thread other than the leader ends at its exec, and goes on as a new leader. */
static void follow_exec(struct schedule *schedule, const struct sample_id *id)
{
	struct life *old = schedule->last_ended;

	if (old && old->pid == id->pid && old->tid != id->pid && old->end == id->time)
		living(schedule, id->pid, id->pid)->parent = old;
}

/* A file that begins in the middle of a run opens with its processes, as if tpprof had attached. */
static void add_described(struct schedule *schedule, s32 pid)
{
	if (schedule->has_started)
		return;
	schedule->is_attached = true;
	schedule->first_pid = schedule->first_pid ?: pid;
	schedule->has_many_targets |= pid != schedule->first_pid;
}

void schedule_add_record(struct schedule *schedule, const struct replay_record *record)
{
	const struct record *header = record->header;
	struct process_record process;
	struct task_record task;
	struct gap_record gap;

	schedule->has_started |= header->type == RECORD_STARTED;
	if (header->type == RECORD_GAP && gap_decode(header, &gap)) {
		add_gap(schedule, record->sample.id.time,
			MAX(gap.until, record->sample.id.time + 1));
	} else if (header->type == PERF_RECORD_FORK && task_decode(header, &task)) {
		schedule->is_attached |= !schedule->first_pid;
		schedule->first_pid = schedule->first_pid ?: task.pid;
		schedule->has_many_targets |=
			schedule->is_attached && task.existing && task.pid != schedule->first_pid;
		if (!task.existing && task.time) {
			struct life *parent = living(schedule, task.parent_pid, task.parent_tid);

			living(schedule, task.pid, task.tid)->parent = parent;
		}
	} else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
		schedule->first_pid = schedule->first_pid ?: record->sample.id.pid;
		follow_exec(schedule, &record->sample.id);
	} else if (header->type == RECORD_PROCESS && process_decode(header, &process) &&
		   !process.time) {
		add_described(schedule, process.pid);
	}
}

void schedule_end_thread(struct schedule *schedule, const struct thread_times *times)
{
	struct life *life = living(schedule, times->pid, times->tid);

	life->comm = times->comm;
	life->ended_process = times->ended_process;
	life->start = times->start;
	life->end = times->start + times->elapsed;
	note_run(schedule, life, life->end);
	schedule->last_ended = life;
}

s32 schedule_first_pid(const struct schedule *schedule)
{
	return schedule->first_pid;
}

size_t count_earlier(const void *items, size_t count, size_t size, size_t offset, u64 time)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (load_u64((const char *)items + middle * size + offset) < time)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

bool schedule_has_gap(const struct schedule *schedule, struct time_span span)
{
	size_t begun = count_before(&schedule->gaps, from, span.until);

	return begun && schedule->gaps.items[begun - 1].until > span.from;
}

static bool woke_anyone(const struct life *life, u64 from, u64 until)
{
	size_t earlier =
		count_earlier(life->wakings.items, life->wakings.count, sizeof(u64), 0, from);

	return earlier < life->wakings.count && life->wakings.items[earlier] < until;
}

/* Marks the run of like sleeps that starts at @first if it is polling. Returns where it ends. */
static struct wait *judge_sleeps(const struct schedule *schedule, struct life *life,
				 struct wait *first)
{
	const struct activity *model = activity_of(schedule, first->activity);
	struct wait *last = first;
	bool others_ran = false; /* during the last two sleeps: a poll stops for a reason */
	size_t sleeps = 1;

	if (model->waker_kind != WAKER_TIMER)
		return first;
	for (struct wait *next = first + 1; next <= &vec_last(&life->waits); next++) {
		const struct activity *activity = activity_of(schedule, next->activity);

		if (activity->state == STATE_PREEMPTED)
			continue;
		if (activity->waker_kind != WAKER_TIMER || activity->stack != model->stack ||
		    woke_anyone(life, last->end, next->start))
			break;
		others_ran = last->others_ran || next->others_ran;
		sleeps++;
		last = next;
	}
	for (; first <= last && sleeps >= POLLS_MIN && others_ran; first++)
		first->is_polling = activity_of(schedule, first->activity)->state == STATE_BLOCKED;
	return last;
}

static int by_time(const void *left, const void *right)
{
	return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

struct life *schedule_life(struct schedule *schedule, s32 tid, u64 time)
{
	struct life *life = map_get(&schedule->latest, (u32)tid);

	while (life && (!life->end || life->start > time))
		life = life->namesake;
	if (!life || life->is_settled)
		return life;
	life->is_settled = true;
	vec_sort(&life->wakings, by_time);
	vec_for_each(wait, &life->waits)
		wait = judge_sleeps(schedule, life, wait);
	return life;
}

/* The thread that ended the first process. Sets @span to the time of the whole process. */
static const struct life *find_ender(const struct schedule *schedule, struct time_span *span)
{
	const struct life *ender = NULL, *leader = NULL, *last = NULL;

	*span = (struct time_span){ UINT64_MAX, 0 };
	vec_for_each(each, &schedule->lives) {
		const struct life *life = *each;

		if (life->pid != schedule->first_pid || !life->end)
			continue;
		span->from = MIN(span->from, life->start);
		span->until = MAX(span->until, life->end);
		last = life->end == span->until ? life : last;
		leader = life->tid == life->pid ? life : leader;
		ender = ender ?: life->ended_process ? life : NULL;
	}
	if (ender)
		return ender;
	return leader && leader->end + KILL_TIME_MAX >= span->until ? leader : last;
}

struct error *schedule_find_end(struct schedule *schedule, s32 tid, struct path_end *end)
{
	struct time_span span = { 0 };
	const struct life *last =
		tid ? schedule_life(schedule, tid, UINT64_MAX) : find_ender(schedule, &span);

	if (last && tid)
		span = (struct time_span){ last->start, last->end };
	if (!last && tid)
		return error_remedy(error_usage("the recording has no thread %d", tid),
				    "'tpprof report --sort tid,comm' lists the threads");
	if (!last)
		return error_remedy(error_new("the recording does not show its first process"),
				    "name the thread to start from with --critical-path=TID");
	*end = (struct path_end){ last->pid, last->tid, span, !tid && !schedule->is_attached,
				  !tid && schedule->has_many_targets };
	return NULL;
}
