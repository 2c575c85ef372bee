/* Following threads into and out of their waits, for the start of the next file. */
#include "sleepers.h"

#include "tpprof/base/units.h"
#include "tpprof/base/words.h"
#include "tpprof/tracepoint/format.h"

/* A call that is carried over shows in both files, which a brief one is not worth. */
#define CALL_AGE_MIN (10 * NSEC_PER_MSEC)

/* What an event says about calls. All NULL and false for most. */
struct call_event {
	const struct field *number;    /* of an enter */
	const struct field *arguments; /* one array, or @argument_count fields */
	u32 argument_count;
	bool leaves;
};

struct sleeper {
	struct blocked_record state; /* its time is the call's start; its chain is @chain */
	VEC(u64) chain;
	bool off_cpu;
};

struct sleepers {
	struct replay *replay;
	struct formats *formats;
	struct call_event *events;
	bool sees_exits, sees_switches;
	struct map by_tid;
};

static struct call_event call_event_of(const struct format *format)
{
	struct call_event event = { 0 };

	/* A sigreturn has no exit of its own. */
	if (!format || !ends_with(format->system, "syscalls") ||
	    ends_with(format->name, "sigreturn"))
		return event;
	event.leaves = starts_with(format->name, "sys_exit");
	if (event.leaves)
		return event;
	if (!strcmp(format->system, "raw_syscalls"))
		return (struct call_event){ .number = format_field(format, "id"),
					    .arguments = format_field(format, "args") };
	event.number = format_field(format, "__syscall_nr");
	event.argument_count = format_syscall_arguments(format, &event.arguments);
	return event;
}

struct sleepers *sleepers_new(const struct metadata *metadata, struct replay *replay)
{
	struct sleepers *sleepers = mem_new(struct sleepers);

	sleepers->replay = replay;
	sleepers->formats = formats_new(metadata, NULL);
	sleepers->events = mem_array(metadata->events.count, sizeof(*sleepers->events));
	vec_for_each(event, &metadata->events) {
		struct call_event *call = &sleepers->events[(*event)->index];

		if ((*event)->role != ROLE_SYSCALL_PATH)
			*call = call_event_of(formats_of_event(sleepers->formats, *event));
		sleepers->sees_exits |= call->leaves && !(*event)->filter;
		sleepers->sees_switches |= (*event)->role == ROLE_OFF_CPU;
	}
	if (sleepers->sees_exits || sleepers->sees_switches)
		return sleepers;
	sleepers_free(sleepers);
	return NULL;
}

static void sleeper_free(struct sleeper *sleeper)
{
	if (sleeper)
		vec_release(&sleeper->chain);
	free(sleeper);
}

static void forget_all(struct sleepers *sleepers)
{
	map_for_each(slot, &sleepers->by_tid)
		sleeper_free(slot->pointer);
	map_release(&sleepers->by_tid);
}

void sleepers_free(struct sleepers *sleepers)
{
	if (!sleepers)
		return;
	forget_all(sleepers);
	formats_free(sleepers->formats);
	free(sleepers->events);
	free(sleepers);
}

static struct sleeper *sleeper_of(struct sleepers *sleepers, const struct sample_id *id)
{
	struct map_slot *slot = map_insert(&sleepers->by_tid, (u32)id->tid);

	if (!slot->pointer)
		slot->pointer = mem_dup(
			&(struct sleeper){
				.state = { .pid = id->pid, .tid = id->tid, .syscall = -1 } },
			sizeof(struct sleeper));
	return slot->pointer;
}

static void keep_chain(struct sleepers *sleepers, struct sleeper *sleeper)
{
	struct callchain chain = replay_callchain(sleepers->replay);

	if (!chain.length || chain.length > BLOCKED_CHAIN_MAX)
		return;
	vec_resize(&sleeper->chain, chain.length);
	memcpy(sleeper->chain.items, chain.entries, chain.length * sizeof(u64));
}

static void enter(struct sleeper *sleeper, const struct call_event *event,
		  const struct replay_record *record)
{
	struct blocked_record *state = &sleeper->state;
	struct byte_span raw = record->sample.raw;

	state->time = record->sample.id.time;
	state->syscall = (s32)field_integer(event->number, raw);
	state->compat = record->compat;
	for (u32 i = 0; i < ARRAY_SIZE(state->args); i++)
		if (event->argument_count)
			state->args[i] = i < event->argument_count
						 ? field_integer(event->arguments + i, raw)
						 : 0;
		else
			state->args[i] =
				event->arguments ? field_item(event->arguments, raw, i) : 0;
}

static void follow_sample(struct sleepers *sleepers, const struct replay_record *record)
{
	const struct call_event *event = &sleepers->events[record->event->index];
	bool enters = event->number && sleepers->sees_exits;
	struct sleeper *sleeper;

	if (!enters && !event->leaves && record->event->role != ROLE_OFF_CPU)
		return;
	sleeper = sleeper_of(sleepers, &record->sample.id);
	if (enters)
		enter(sleeper, event, record);
	if (!event->leaves) {
		keep_chain(sleepers, sleeper);
		return;
	}
	sleeper->state.syscall = -1;
	sleeper->chain.count = 0;
}

static void follow_switch(struct sleepers *sleepers, const struct replay_record *record)
{
	struct sleeper *sleeper = sleeper_of(sleepers, &record->sample.id);
	u16 misc = record->header->misc;

	sleeper->off_cpu =
		misc & PERF_RECORD_MISC_SWITCH_OUT && !(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT) && !sleepers->sees_exits)
		sleeper->state.syscall = -1;
}

static void follow_blocked(struct sleepers *sleepers, const struct replay_record *record)
{
	struct blocked_record blocked;
	struct sleeper *sleeper;

	if (map_find(&sleepers->by_tid, (u32)record->sample.id.tid) ||
	    !blocked_decode(record->header, &blocked))
		return;
	sleeper = sleeper_of(sleepers, &record->sample.id);
	sleeper->state = blocked;
	sleeper->state.stack_size = 0;
	sleeper->off_cpu = true;
	keep_chain(sleepers, sleeper);
}

/* An execve from any thread returns in the leader's place, and no EXIT tells of the old thread. */
static void follow_exec(struct sleepers *sleepers, s32 pid)
{
	map_for_each(slot, &sleepers->by_tid) {
		struct sleeper *sleeper = slot->pointer;

		if (sleeper->state.pid == pid)
			sleeper->state.syscall = -1;
	}
}

void sleepers_follow(struct sleepers *sleepers, const struct replay_record *record)
{
	u32 type = record->header->type, tid = (u32)record->sample.id.tid;

	/* Any of them may have woken unseen. */
	if (type == PERF_RECORD_LOST)
		forget_all(sleepers);
	if (record->sample.id.tid <= 0)
		return;

	if (type == PERF_RECORD_EXIT || record->exited) {
		sleeper_free(map_get(&sleepers->by_tid, tid));
		map_remove(&sleepers->by_tid, tid);
	} else if (type == PERF_RECORD_SAMPLE) {
		follow_sample(sleepers, record);
	} else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
		follow_switch(sleepers, record);
	} else if (type == RECORD_BLOCKED) {
		follow_blocked(sleepers, record);
	} else if (type == PERF_RECORD_COMM && record->header->misc & PERF_RECORD_MISC_COMM_EXEC) {
		follow_exec(sleepers, record->sample.id.pid);
	}
}

static bool is_waiting(const struct sleepers *sleepers, const struct sleeper *sleeper, u64 time)
{
	if (sleepers->sees_switches)
		return sleeper->off_cpu;
	return sleeper->state.syscall >= 0 && sleeper->state.time + CALL_AGE_MIN <= time;
}

void sleepers_describe(struct sleepers *sleepers, u64 time, struct outbuf *out)
{
	map_for_each(slot, &sleepers->by_tid) {
		const struct sleeper *sleeper = slot->pointer;
		struct blocked_record blocked = sleeper->state;

		if (!is_waiting(sleepers, sleeper, time))
			continue;
		blocked.time = time;
		blocked.callchain = sleeper->chain.items;
		blocked.callchain_length = (u32)sleeper->chain.count;
		replay_note_blocked(sleepers->replay, &blocked);
		blocked_encode(out, &blocked);
	}
}
