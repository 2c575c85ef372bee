/* Gives each futex call its word, and the variable that holds it. Its waits get them from it. */
#include "tpprof/interval/locks.h"

#include "lib/interval/syscall_events.h"
#include "tpprof/symbol/variables.h"

bool takes_futex_word(const struct syscall *syscall)
{
	return syscall && starts_with(syscall->name, "futex") &&
	       list_has_word("futex,futex_time64,futex_wait,futex_wake", syscall->name);
}

static bool start(struct tracker *tracker)
{
	return tracker->engine->client->wants_files;
}

static void call_started(struct tracker *tracker, struct interval *call)
{
	struct sample *sample = &call->sample;
	struct location location;
	struct symbol variable;

	if (!sample->has_args || !takes_futex_word(sample->syscall))
		return;
	sample->lock.address = sample->args[0];
	if (replay_locate_data(tracker->engine->replay, sample->pid, sample->args[0], &location) &&
	    binary_variable(location.binary, location.offset, &variable)) {
		sample->lock.variable = variable.name;
		sample->lock.offset = location.offset - variable.start;
	}
}

void locks_note_name(const struct recorded *recorded, struct replay *replay,
		     const struct replay_record *record)
{
	struct sample call = { .compat = record->compat };
	struct blocked_record blocked;
	struct location location;

	if (record->kind == REPLAY_SAMPLE) {
		const struct event_state *state = &recorded->events[record->event->index];

		if (state->tracepoint.edge != EDGE_ENTER ||
		    !takes_futex_word(
			    syscall_of_payload(recorded, state, call.compat, record->sample.raw)))
			return;
		recorded_read_syscall(recorded, state, record->sample.raw, &call);
	} else if (blocked_decode(record->header, &blocked) && blocked.syscall >= 0) {
		sample_set_blocked(&call, recorded, &blocked);
	}
	if (takes_futex_word(call.syscall) &&
	    replay_locate_data(replay, record->sample.id.pid, call.args[0], &location))
		binary_note_variable(location.binary, location.offset);
}

void lock_write_name(struct outbuf *out, const struct futex_word *lock)
{
	if (!lock->variable)
		out_printf(out, "0x%llx", lock->address);
	else if (lock->offset)
		out_printf(out, "%s+0x%llx", lock->variable, lock->offset);
	else
		out_str(out, lock->variable);
}

const struct tracker_ops lock_tracker = {
	.size = sizeof(struct tracker),
	.start = start,
	.call_started = call_started,
};
