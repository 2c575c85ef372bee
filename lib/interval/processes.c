/*
 * Tracks the signals that processes get, and how each one ends. No one event tells an exit status.
 * It is the argument of exit_group, or a delivered signal whose default action kills, or else what
 * the recorder could read from /proc before the parent had waited for it.
 */
#include <signal.h>
#include <sys/wait.h>

#include "lib/interval/syscall_events.h"
#include "tpprof/abi/process.h"
#include "tpprof/syscall/copies.h"

struct living_process {
	struct map threads;
	struct process_end end;
	struct outbuf fatal; /* the siginfo behind a SIGKILL, which is shown if that ends it */
};

struct process_tracker {
	struct tracker tracker;
	struct map processes;
	const struct syscall *exit_group;
	u64 lost_events_at; /* when a process last gained privilege, which looks like an exit */
};

static struct process_tracker *own(struct tracker *tracker)
{
	return container_of(tracker, struct process_tracker, tracker);
}

static void prepare(struct recorded *recorded, u32 bit)
{
	recorded_for_each(state, recorded) {
		const struct syscall_tracepoint *call = &state->tracepoint;

		if (event_has_copies(state->desc) ||
		    (call->edge == EDGE_ENTER &&
		     event_covers(state, syscall_named("exit_group"))) ||
		    (format_field(state->format, "sa_handler") &&
		     !strcmp(state->format->name, "signal_deliver")))
			state->trackers |= bit;
	}
}

static bool start(struct tracker *tracker)
{
	own(tracker)->exit_group = syscall_named("exit_group");
	return tracker->engine->client->process_event;
}

static void process_free(struct living_process *process)
{
	if (!process)
		return;
	map_release(&process->threads);
	out_release(&process->fatal);
	free(process);
}

static void release(struct tracker *tracker)
{
	map_for_each(slot, &own(tracker)->processes)
		process_free(slot->pointer);
	map_release(&own(tracker)->processes);
}

static struct living_process *find_process(struct tracker *tracker, s32 pid)
{
	return map_get(&own(tracker)->processes, (u32)pid);
}

static void tell(struct tracker *tracker, const struct replay_record *record,
		 struct process_event event)
{
	struct engine_client *client = tracker->engine->client;

	event.time = record->sample.id.time;
	event.pid = record->sample.id.pid;
	event.tid = event.siginfo.size ? record->sample.id.tid : event.pid;
	event.comm = record->comm;
	client->process_event(client, &event);
}

/* The first cause counts: exit_group itself kills the other threads. */
static void note_end(struct tracker *tracker, s32 pid, struct process_end end)
{
	struct living_process *process = find_process(tracker, pid);

	if (process && !process->end.cause)
		process->end = end;
}

static bool kills_by_default(int signal)
{
	return signal != SIGCHLD && signal != SIGCONT && signal != SIGURG && signal != SIGWINCH &&
	       (signal < SIGSTOP || signal > SIGTTOU);
}

/*
 * The kernel delivers a signal that kills without a core dump as SIGKILL. So @delivered may not be
 * the signal in @siginfo, and without --args it says only that some signal did it.
 */
static void take_signal(struct tracker *tracker, const struct replay_record *record, int delivered,
			struct byte_span siginfo, bool has_handler)
{
	struct living_process *process = find_process(tracker, record->sample.id.pid);
	int signal = (int)load_u32(siginfo.data);
	bool is_known = delivered != SIGKILL || tracker->engine->recorded->copies;

	if (delivered != SIGKILL)
		tell(tracker, record, (struct process_event){ .siginfo = siginfo });
	else if (!process || process->end.cause)
		return;
	else if (signal != SIGKILL && kills_by_default(signal))
		out_bytes(&process->fatal, siginfo.data, siginfo.size);
	/* The first process of a pid namespace survives these, and then ends in some other way. */
	if (!has_handler && kills_by_default(signal))
		note_end(tracker, record->sample.id.pid,
			 (struct process_end){ END_KILLED, .code = is_known ? signal : 0 });
}

static void take_copied_signal(struct tracker *tracker, const struct replay_record *record)
{
	struct copy_header header;
	struct byte_span pieces;
	struct piece info;

	if (copy_decode(record->sample.raw, &header, &pieces) && header.kind == COPY_AT_SIGNAL &&
	    piece_find(pieces, (struct piece_key){ 0 }, &info) && info.head.size >= sizeof(u32))
		take_signal(tracker, record, header.call,
			    (struct byte_span){ info.data, info.head.size }, header.check);
}

static u64 integer_of(const struct event_state *state, const char *name, struct byte_span raw)
{
	const struct field *field = format_field(state->format, name);

	return field ? field_integer(field, raw) : 0;
}

static void take_sample(struct tracker *tracker, const struct event_state *state,
			const struct replay_record *record)
{
	const struct recorded *recorded = tracker->engine->recorded;
	struct byte_span raw = record->sample.raw;

	if (state == recorded->copies) {
		take_copied_signal(tracker, record);
	} else if (!state->tracepoint.edge) {
		const u32 info[] = { (u32)integer_of(state, "sig", raw), 0,
				     (u32)integer_of(state, "code", raw) };

		if (!recorded->copies)
			take_signal(tracker, record, (int)info[0],
				    (struct byte_span){ (const u8 *)info, sizeof(info) },
				    integer_of(state, "sa_handler", raw));
	} else if (syscall_of_payload(recorded, state, record->compat, raw) ==
		   own(tracker)->exit_group) {
		struct living_process *process = find_process(tracker, record->sample.id.pid);
		struct sample call = { .compat = record->compat };

		recorded_read_syscall(recorded, state, raw, &call);
		/* A process that gets this far has survived the signals before. */
		if (process && process->end.cause != END_EXITED)
			process->end = (struct process_end){ END_EXITED, .code = (u8)call.args[0] };
	}
}

static void add_thread(struct tracker *tracker, const struct sample_id *id, bool starts_afresh)
{
	struct map_slot *slot = map_insert(&own(tracker)->processes, (u32)id->pid);

	if (starts_afresh || !slot->pointer) {
		process_free(slot->pointer);
		slot->pointer = mem_new(struct living_process);
	}
	map_insert(&((struct living_process *)slot->pointer)->threads, (u32)id->tid);
}

static void remove_thread(struct tracker *tracker, const struct replay_record *record)
{
	const struct sample_id *id = &record->sample.id;
	struct living_process *process = find_process(tracker, id->pid);

	if (!process)
		return;
	map_remove(&process->threads, (u32)id->tid);
	if (map_next(&process->threads, NULL))
		return;
	if (process->fatal.size && process->end.cause == END_KILLED &&
	    process->end.code == (int)load_u32(process->fatal.data))
		tell(tracker, record,
		     (struct process_event){ .siginfo = { (const u8 *)process->fatal.data,
							  (u32)process->fatal.size } });
	if (id->time != own(tracker)->lost_events_at)
		tell(tracker, record, (struct process_event){ .end = process->end });
	process_free(process);
	map_remove(&own(tracker)->processes, (u32)id->pid);
}

static void take_record(struct tracker *tracker, const struct replay_record *record)
{
	const struct sample_id *id = &record->sample.id;
	const struct record *header = record->header;
	struct living_process *process;
	struct exit_status_record exit;

	if (header->type == PERF_RECORD_FORK && id->tid > 0) {
		add_thread(tracker, id, id->pid == id->tid);
	} else if (header->type == PERF_RECORD_COMM && id->tid > 0) {
		add_thread(tracker, id, header->misc & PERF_RECORD_MISC_COMM_EXEC);
	} else if (header->type == PERF_RECORD_EXIT) {
		remove_thread(tracker, record);
	} else if (header->type == RECORD_PRIVILEGED) {
		own(tracker)->lost_events_at = id->time;
	} else if (header->type == RECORD_EXIT_STATUS && exit_status_decode(header, &exit) &&
		   (process = find_process(tracker, exit.pid))) {
		process->end = WIFEXITED(exit.status)
				       ? (struct process_end){ END_EXITED,
							       .code = WEXITSTATUS(exit.status) }
				       : (struct process_end){ END_KILLED, WTERMSIG(exit.status),
							       WCOREDUMP(exit.status) };
	}
}

const struct tracker_ops process_tracker = {
	.size = sizeof(struct process_tracker),
	.prepare = prepare,
	.start = start,
	.release = release,
	.sample = take_sample,
	.record = take_record,
};
