/* Syscall pairing. A thread is in one call at a time, so an exit can only be its last enter's. */
#include "lib/query/calls.h"

struct caller {
	struct sample call;
	const struct route *route; /* by which @call entered; NULL between calls */
	bool wanted, has_strings, announced;
	struct kept_bytes bytes;

	/* A sys_enter_NAME that came before the raw enter of its call. */
	const struct route *early_route;
	u64 early_time;
	struct kept_bytes early_bytes;
};

static void caller_free(struct caller *caller)
{
	vec_release(&caller->bytes);
	vec_release(&caller->early_bytes);
	free(caller);
}

void calls_release(struct calls *calls)
{
	map_for_each(slot, &calls->threads)
		caller_free(slot->pointer);
	map_release(&calls->threads);
	map_release(&calls->execs);
}

static struct caller *caller_of(struct calls *calls, s32 tid)
{
	struct map_slot *slot;

	if (likely(calls->recent && calls->recent_tid == tid))
		return calls->recent;
	slot = map_insert(&calls->threads, (u32)tid);
	if (!slot->pointer)
		slot->pointer = mem_new(struct caller);
	calls->recent = slot->pointer;
	calls->recent_tid = tid;
	return calls->recent;
}

static bool is_exec(const struct syscall *syscall)
{
	return syscall->classes & CLASS_PROCESS && starts_with(syscall->name, "execve");
}

static bool is_sigreturn(const struct syscall *syscall)
{
	return syscall->classes & CLASS_SIGNAL && ends_with(syscall->name, "sigreturn");
}

static bool makes_child(const struct syscall *syscall)
{
	return starts_with(syscall->name, "clone") || ends_with(syscall->name, "fork");
}

static bool is_wanted(struct calls *calls, const struct syscall *syscall)
{
	return calls->event != NO_EVENT &&
	       input_wants_syscall(calls->pass->session, calls->pass->input, syscall);
}

static void announce(struct calls *calls, struct caller *caller)
{
	struct sink *sink = calls->pass->sink;

	if (sink->call_started && caller->wanted && !caller->announced)
		sink->call_started(sink, &caller->call);
	caller->announced = true;
}

/* Ends the open call, whose exit has not come, as @extent at @time. */
static void abandon(struct calls *calls, struct caller *caller, enum extent extent, u64 time)
{
	struct quality *quality = calls->pass->quality;
	const struct route *route = caller->route;
	struct sample *call = &caller->call;

	if (!route || !caller->wanted) {
		caller->route = NULL;
		return;
	}
	announce(calls, caller);
	caller->route = NULL;
	if (route->other_half->desc->filter) {
		quality->filtered++;
		return;
	}
	if (extent == EXTENT_UNFINISHED && pass_lost_since(calls->pass, call->time))
		extent = EXTENT_END_LOST;
	if (extent == EXTENT_UNFINISHED) {
		call->duration = time - MIN(call->time, time);
		quality->unfinished++;
		if (call->extent == EXTENT_LATE_START)
			extent = EXTENT_THROUGHOUT;
	}
	call->extent = extent;
	quality->unpaired++;
	quality->unpaired_expected += extent == EXTENT_NO_RETURN;
	pass_emit(calls->pass, call);
}

static bool has_strings_event(const struct session_input *input, const struct syscall *syscall)
{
	input_for_each_route(route, input)
		if (route->call_use == CALL_STRINGS && route->syscall == syscall)
			return true;
	return false;
}

static void adopt_early_strings(struct calls *calls, struct caller *caller)
{
	struct kept_bytes *early = &caller->early_bytes;

	if (caller->early_route->syscall == caller->call.syscall &&
	    !pass_lost_since(calls->pass, caller->early_time)) {
		caller->call.start =
			keep_payload(&caller->bytes, caller->early_route->format,
				     (struct byte_span){ early->items, (u32)early->count });
		caller->has_strings = true;
	}
	caller->early_route = NULL;
}

static void enter(struct calls *calls, const struct route *route,
		  const struct replay_record *record)
{
	struct caller *caller = caller_of(calls, record->sample.id.tid);
	struct sample *call = &caller->call;
	struct pass *pass = calls->pass;

	if (unlikely(caller->route))
		abandon(calls, caller, EXTENT_END_LOST, 0);
	pass_begin_sample(pass, record, &call_type, calls->event, call);
	route_read_syscall(pass->input, route, record->sample.raw, call);
	caller->route = route;
	caller->wanted = is_wanted(calls, call->syscall);
	caller->has_strings = route->syscall;
	caller->announced = false;
	if (caller->wanted) {
		call->stack = pass_stack(pass);
		call->start = keep_payload(&caller->bytes, route->format, record->sample.raw);
	}
	if (caller->early_route)
		adopt_early_strings(calls, caller);
	if (pass->sink->call_started &&
	    (caller->has_strings || !has_strings_event(pass->input, call->syscall)))
		announce(calls, caller);

	if (unlikely(is_exec(call->syscall)))
		map_insert(&calls->execs, (u32)call->pid)->number = (u32)call->tid;
	/* A sigreturn exits as number -1, which has no tracepoint of its own. */
	if (unlikely(call->syscall->result == VALUE_NONE ||
		     (route->syscall && is_sigreturn(call->syscall))))
		abandon(calls, caller, EXTENT_NO_RETURN, 0);
}

/* The kernel fires the two enter events of a call in the order in which they were first opened. */
static void add_strings(struct calls *calls, const struct route *route,
			const struct replay_record *record)
{
	struct caller *caller = caller_of(calls, record->sample.id.tid);
	struct sample *call = &caller->call;

	/* Where enters are filtered, any early strings may have been those of a dropped call. */
	if (caller->route && call->syscall == route->syscall && call->extent == EXTENT_WHOLE &&
	    (!caller->has_strings || caller->route->desc->filter) &&
	    !pass_lost_since(calls->pass, call->time)) {
		call->start = keep_payload(&caller->bytes, route->format, record->sample.raw);
		caller->has_strings = true;
		announce(calls, caller);
		return;
	}
	keep_payload(&caller->early_bytes, route->format, record->sample.raw);
	caller->early_bytes.count = record->sample.raw.size;
	caller->early_route = route;
	caller->early_time = record->sample.id.time;
}

static void leave_alone(struct calls *calls, const struct route *route,
			const struct replay_record *record)
{
	struct pass *pass = calls->pass;
	struct sample end;

	pass_begin_sample(pass, record, &call_type, calls->event, &end);
	route_read_syscall(pass->input, route, record->sample.raw, &end);
	if (!is_wanted(calls, end.syscall))
		return;
	if (route->other_half->desc->filter) {
		pass->quality->filtered++;
		return;
	}
	pass->quality->unpaired++;
	pass->quality->unpaired_expected +=
		!end.ret && (is_exec(end.syscall) || makes_child(end.syscall));
	end.extent = EXTENT_END_ONLY;
	end.end = (struct payload){ route->format, record->sample.raw };
	if (pass->sink->wants_lone_ends)
		pass_emit(pass, &end);
}

static void leave(struct calls *calls, const struct route *route,
		  const struct replay_record *record)
{
	struct caller *caller = caller_of(calls, record->sample.id.tid);
	const struct syscall *entered = caller->call.syscall;
	struct sample *call = &caller->call;
	struct pass *pass = calls->pass;
	bool matches = caller->route && !pass_lost_since(pass, call->time);

	if (likely(matches)) {
		route_read_syscall(pass->input, route, record->sample.raw, call);
		/* These two return into other code, which may have other numbers. */
		matches = call->syscall == entered ||
			  (!route->syscall &&
			   (is_sigreturn(entered) || (is_exec(entered) && !call->ret)));
		call->syscall = entered;
	}
	if (unlikely(!matches)) {
		call->has_ret = false;
		call->ret = call->errnum = 0;
		abandon(calls, caller, EXTENT_END_LOST, 0);
		leave_alone(calls, route, record);
		return;
	}
	caller->route = NULL;
	if (!caller->wanted)
		return;
	if (unlikely(call->extent == EXTENT_LATE_START)) {
		pass->quality->unpaired++;
		pass->quality->begun_earlier++;
	}
	call->duration = record->sample.id.time - MIN(call->time, record->sample.id.time);
	call->end = (struct payload){ route->format, record->sample.raw };
	announce(calls, caller);
	pass_emit(pass, call);
}

void calls_sample(struct calls *calls, const struct route *route,
		  const struct replay_record *record)
{
	if (route->call_use == CALL_STRINGS)
		add_strings(calls, route, record);
	else if (route->half == HALF_ENTER)
		enter(calls, route, record);
	else
		leave(calls, route, record);
}

static const struct route *route_of_blocked(const struct calls *calls,
					    const struct syscall *syscall)
{
	const struct session_input *input = calls->pass->input;

	input_for_each_route(route, input)
		if (calls->event == NO_EVENT && route->labels_waits && route->half == HALF_ENTER)
			return route;
	return input_enter_route(input, syscall);
}

static void enter_blocked(struct calls *calls, const struct replay_record *record)
{
	struct pass *pass = calls->pass;
	struct blocked_record blocked;
	const struct syscall *syscall;
	const struct route *route;
	struct caller *caller;

	if (!blocked_decode(record->header, &blocked) || blocked.syscall < 0)
		return;
	syscall = syscall_by_number(pass->input->catalog, blocked.compat, blocked.syscall);
	route = route_of_blocked(calls, syscall);
	caller = caller_of(calls, blocked.tid);
	/* No exit would come, or the filter might have dropped its enter. */
	if (!route || caller->route || (route->syscall && blocked.compat) || route->desc->filter)
		return;
	pass_begin_sample(pass, record, &call_type, calls->event, &caller->call);
	caller->call.extent = EXTENT_LATE_START;
	caller->call.time = pass->started ?: blocked.time;
	caller->call.syscall = syscall;
	caller->call.compat = blocked.compat;
	caller->call.has_args = true;
	memcpy(caller->call.args, blocked.args, sizeof(blocked.args));
	if (route->desc->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		caller->call.stack = pass_stack(pass);
	caller->route = route;
	caller->wanted = is_wanted(calls, syscall);
	caller->announced = false;
	announce(calls, caller);
}

static void end_thread(struct calls *calls, s32 tid, u64 time)
{
	struct caller *caller = map_get(&calls->threads, (u32)tid);

	if (!caller)
		return;
	abandon(calls, caller, EXTENT_UNFINISHED, time);
	map_remove(&calls->threads, (u32)tid);
	calls->recent = NULL;
	caller_free(caller);
}

/* An execve from any thread returns in the leader's place. */
static void follow_exec(struct calls *calls, s32 pid, u64 time)
{
	struct map_slot *exec = map_find(&calls->execs, (u32)pid);
	struct caller *caller = exec ? map_get(&calls->threads, exec->number) : NULL;

	map_remove(&calls->execs, (u32)pid);
	if (!caller || !caller->route || caller->call.tid == pid || !is_exec(caller->call.syscall))
		return;
	end_thread(calls, pid, time);
	map_remove(&calls->threads, (u32)caller->call.tid);
	map_insert(&calls->threads, (u32)pid)->pointer = caller;
	calls->recent = NULL;
}

void calls_record(struct calls *calls, const struct replay_record *record)
{
	const struct sample_id *id = &record->sample.id;

	if (record->header->type == RECORD_BLOCKED)
		enter_blocked(calls, record);
	else if (record->header->type == PERF_RECORD_EXIT)
		end_thread(calls, id->tid, id->time);
	else if (record->header->type == PERF_RECORD_COMM &&
		 record->header->misc & PERF_RECORD_MISC_COMM_EXEC)
		follow_exec(calls, id->pid, id->time);
}

void calls_stop(struct calls *calls, u64 time)
{
	VEC(struct caller *) open = { 0 };

	map_for_each(slot, &calls->threads)
		vec_push(&open, slot->pointer);
	vec_sort(&open, compare_item_starts);
	vec_for_each(caller, &open)
		abandon(calls, *caller, EXTENT_UNFINISHED, time);
	vec_release(&open);
}

const struct sample *calls_current(struct calls *calls, s32 tid)
{
	const struct caller *caller = map_get(&calls->threads, (u32)tid);

	if (!caller || !caller->route || caller->route->other_half->desc->filter ||
	    pass_lost_since(calls->pass, caller->call.time))
		return NULL;
	return &caller->call;
}

void calls_show_ongoing(struct calls *calls)
{
	map_for_each(slot, &calls->threads) {
		const struct caller *caller = slot->pointer;

		if (caller->route && caller->wanted && !caller->route->other_half->desc->filter)
			pass_emit_ongoing(calls->pass, caller->call);
	}
}

void calls_carry_stacks(struct calls *calls)
{
	map_for_each(slot, &calls->threads) {
		struct caller *caller = slot->pointer;

		if (caller->route)
			caller->call.stack =
				stacks_carry(calls->pass->session->stacks, caller->call.stack);
	}
}
