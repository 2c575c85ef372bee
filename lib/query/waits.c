/*
 * Follows each thread on and off the CPU. A wait runs from a switch out to the next switch in. A
 * CPU sample weighs the time that its thread has run since the one before, and not the timer's
 * period, so no nanosecond counts twice. What neither covers is the thread's remainder.
 */
#include "lib/query/waits.h"

enum whereabouts {
	THREAD_UNSEEN,
	THREAD_ON_CPU,
	THREAD_OFF_CPU,
};

struct waiter {
	struct sample wait; /* while off the CPU; from the sample, just before that */
	bool sampled;
	enum whereabouts whereabouts;
	u64 born;
	u64 running_since;
	u64 unsampled; /* time run before that, and since the last CPU sample */
	struct thread_times times;
};

void waits_release(struct waits *waits)
{
	map_for_each(slot, &waits->threads)
		free(slot->pointer);
	map_for_each(slot, &waits->labels)
		free(slot->pointer);
	map_release(&waits->threads);
	map_release(&waits->followers);
	map_release(&waits->labels);
}

/* A thread that is new to us has been there since @born. */
static struct waiter *waiter_of(struct waits *waits, const struct replay_record *record, u64 born)
{
	struct map_slot *slot = map_insert(&waits->threads, (u32)record->sample.id.tid);
	struct waiter *waiter = slot->pointer;

	if (!waiter) {
		slot->pointer = waiter = mem_new(struct waiter);
		waiter->born = born ?: record->sample.id.time;
		waiter->times.pid = record->sample.id.pid;
		waiter->times.tid = waiter->wait.tid = record->sample.id.tid;
		if (waiter->times.tid != waiter->times.pid)
			map_insert(&waits->followers, (u32)waiter->times.pid)->number++;
	}
	waiter->times.comm = record->comm;
	return waiter;
}

static const char *label_of(struct waits *waits, const struct sample *wait)
{
	struct map_slot *slot;

	if (wait->state == STATE_PREEMPTED)
		return "[preempted]";
	if (!wait->syscall)
		return "[blocked]";
	slot = map_insert(&waits->labels, (uintptr_t)wait->syscall);
	if (!slot->pointer)
		slot->pointer = mem_printf("[blocked in %s]", wait->syscall->name);
	return slot->pointer;
}

static void add_label(struct waits *waits, struct sample *wait)
{
	if (waits->pass->wants_stacks)
		wait->stack = stacks_add_label(waits->pass->session->stacks, wait->stack,
					       label_of(waits, wait));
}

static void emit_as(struct pass *pass, struct sample *sample, u32 event)
{
	sample->event = event;
	if (event != NO_EVENT)
		pass_emit(pass, sample);
}

static void end_wait(struct waits *waits, struct waiter *waiter, u64 time, bool unfinished)
{
	struct sample *wait = &waiter->wait;
	struct pass *pass = waits->pass;

	waiter->whereabouts = THREAD_UNSEEN;
	if (pass_lost_since(pass, wait->time)) {
		pass->quality->unpaired++;
		return;
	}
	if (unfinished) {
		wait->extent = wait->extent ? EXTENT_THROUGHOUT : EXTENT_UNFINISHED;
		pass->quality->unpaired++;
		pass->quality->unfinished++;
	}
	wait->duration = time - MIN(wait->time, time);
	*(wait->state == STATE_BLOCKED ? &waiter->times.blocked : &waiter->times.preempted) +=
		wait->duration;
	add_label(waits, wait);
	emit_as(pass, wait, pass->input->off_cpu_event);
	emit_as(pass, wait, pass->input->wall_event);
}

/* The thread is running at @time: adds up for how long that is known to have been so. */
static void note_running(struct waits *waits, struct waiter *waiter, u64 time)
{
	if (waiter->whereabouts == THREAD_OFF_CPU) {
		/* Its switch in was lost. */
		waits->pass->quality->unpaired++;
		waiter->running_since = time;
	}
	waiter->running_since = waiter->running_since ?: waiter->born;
	if (!pass_lost_since(waits->pass, waiter->running_since))
		waiter->unsampled += time - MIN(waiter->running_since, time);
	waiter->running_since = time;
	waiter->whereabouts = THREAD_ON_CPU;
}

static void begin_wait(struct waits *waits, struct waiter *waiter,
		       const struct replay_record *record, enum thread_state state)
{
	const struct sample *call = calls_current(waits->calls, record->sample.id.tid);
	u32 stack = waiter->sampled ? waiter->wait.stack : STACK_EMPTY;
	struct sample *wait = &waiter->wait;

	pass_begin_sample(waits->pass, record, &wait_type, NO_EVENT, wait);
	wait->stack = stack;
	wait->state = state;
	if (call) {
		wait->syscall = call->syscall;
		wait->has_args = call->has_args;
		memcpy(wait->args, call->args, sizeof(wait->args));
	}
	waiter->sampled = false;
	waiter->whereabouts = THREAD_OFF_CPU;
}

void waits_sample(struct waits *waits, const struct route *route,
		  const struct replay_record *record)
{
	struct pass *pass = waits->pass;
	struct waiter *waiter;
	struct sample sample;

	if (record->sample.id.tid <= 0 || record->exited)
		return;
	waiter = waiter_of(waits, record, pass->started);
	note_running(waits, waiter, record->sample.id.time);
	if (route->desc->role == ROLE_OFF_CPU) {
		waiter->wait.stack = pass_stack(pass);
		waiter->sampled = true;
		return;
	}
	if (pass->input->wall_event == NO_EVENT)
		return;
	pass_begin_sample(pass, record, &sample_type, pass->input->wall_event, &sample);
	sample.stack = pass_stack(pass);
	sample.duration = waiter->unsampled;
	sample.replay = pass->replay;
	sample.record = record;
	waiter->times.running += waiter->unsampled;
	waiter->unsampled = 0;
	pass_emit(pass, &sample);
}

static void switch_thread(struct waits *waits, const struct replay_record *record)
{
	struct waiter *waiter = waiter_of(waits, record, waits->pass->started);
	u64 time = record->sample.id.time;
	u16 misc = record->header->misc;

	if (misc & PERF_RECORD_MISC_SWITCH_OUT) {
		note_running(waits, waiter, time);
		begin_wait(waits, waiter, record,
			   misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_PREEMPTED
								      : STATE_BLOCKED);
		return;
	}
	if (waiter->whereabouts == THREAD_OFF_CPU)
		end_wait(waits, waiter, time, false);
	waiter->whereabouts = THREAD_ON_CPU;
	waiter->running_since = time;
}

static void begin_blocked(struct waits *waits, const struct replay_record *record)
{
	struct waiter *waiter = waiter_of(waits, record, waits->pass->started);
	struct sample *wait = &waiter->wait;
	struct blocked_record blocked;

	if (waiter->whereabouts != THREAD_UNSEEN || !blocked_decode(record->header, &blocked))
		return;
	begin_wait(waits, waiter, record, STATE_BLOCKED);
	wait->extent = EXTENT_LATE_START;
	wait->time = waiter->born;
	wait->stack = pass_stack(waits->pass);
	if (blocked.syscall < 0)
		return;
	wait->syscall =
		syscall_by_number(waits->pass->input->catalog, blocked.compat, blocked.syscall);
	wait->has_args = true;
	memcpy(wait->args, blocked.args, sizeof(wait->args));
}

static void end_thread(struct waits *waits, s32 tid, u64 time)
{
	struct waiter *waiter = map_get(&waits->threads, (u32)tid);

	if (!waiter)
		return;
	if (waiter->whereabouts == THREAD_OFF_CPU)
		end_wait(waits, waiter, time, true);
	waiter->times.elapsed = time - MIN(waiter->born, time);
	if (waits->pass->input->wall_event != NO_EVENT && waits->summary)
		vec_push(&waits->summary->threads, waiter->times);
	if (tid != waiter->times.pid &&
	    !--map_insert(&waits->followers, (u32)waiter->times.pid)->number)
		map_remove(&waits->followers, (u32)waiter->times.pid);
	map_remove(&waits->threads, (u32)tid);
	free(waiter);
}

/* A thread that execs goes on under its leader's number, and no EXIT comes for its own. */
static void end_followers(struct waits *waits, s32 pid, u64 time)
{
	VEC(s32) tids = { 0 };

	if (!map_find(&waits->followers, (u32)pid))
		return;
	map_for_each(slot, &waits->threads) {
		const struct waiter *waiter = slot->pointer;

		if (waiter->times.pid == pid && waiter->times.tid != pid)
			vec_push(&tids, waiter->times.tid);
	}
	vec_for_each(tid, &tids)
		end_thread(waits, *tid, time);
	vec_release(&tids);
}

/* From its fork until it first runs, a thread waits for a CPU. */
static void begin_thread(struct waits *waits, const struct replay_record *record)
{
	struct task_record task;

	if (!task_decode(record->header, &task) || task.existing || !task.time)
		return;
	end_thread(waits, task.tid, task.time);
	begin_wait(waits, waiter_of(waits, record, 0), record, STATE_PREEMPTED);
}

void waits_record(struct waits *waits, const struct replay_record *record)
{
	if (record->sample.id.tid <= 0)
		return;
	switch (record->header->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		/* A CPU's events also see a dead thread's last switch out. */
		if (!record->exited)
			switch_thread(waits, record);
		break;
	case RECORD_BLOCKED:
		begin_blocked(waits, record);
		break;
	case PERF_RECORD_FORK:
		begin_thread(waits, record);
		break;
	case PERF_RECORD_COMM:
		if (!(record->header->misc & PERF_RECORD_MISC_COMM_EXEC))
			break;
		end_followers(waits, record->sample.id.pid, record->sample.id.time);
		/* A command is followed from its exec. */
		waiter_of(waits, record, 0);
		break;
	case PERF_RECORD_EXIT:
		end_thread(waits, record->sample.id.tid, record->sample.id.time);
		break;
	default:
		break;
	}
}

void waits_stop(struct waits *waits, u64 time)
{
	VEC(struct waiter *) alive = { 0 };

	map_for_each(slot, &waits->threads)
		vec_push(&alive, slot->pointer);
	vec_sort(&alive, compare_item_starts);
	vec_for_each(waiter, &alive)
		end_thread(waits, (*waiter)->times.tid, time);
	vec_release(&alive);
}

void waits_show_ongoing(struct waits *waits)
{
	map_for_each(slot, &waits->threads) {
		const struct waiter *waiter = slot->pointer;
		struct sample wait = waiter->wait;

		if (waiter->whereabouts != THREAD_OFF_CPU)
			continue;
		add_label(waits, &wait);
		wait.event = waits->pass->input->off_cpu_event;
		pass_emit_ongoing(waits->pass, wait);
		wait.event = waits->pass->input->wall_event;
		pass_emit_ongoing(waits->pass, wait);
	}
}

void waits_carry_stacks(struct waits *waits)
{
	map_for_each(slot, &waits->threads) {
		struct waiter *waiter = slot->pointer;

		if (waiter->sampled || waiter->whereabouts == THREAD_OFF_CPU)
			waiter->wait.stack =
				stacks_carry(waits->pass->session->stacks, waiter->wait.stack);
	}
}
