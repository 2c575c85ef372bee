/* Which events of a recording are the enter and the exit of which syscalls. */
#include "lib/interval/syscall_events.h"

#include "tpprof/syscall/copies.h"

/* An event that skips hits would pair one call's enter with another's exit. */
static bool can_pair(const struct event_state *state, enum syscall_edge edge)
{
	const struct perf_event_attr *attr = &state->desc->attr;
	const u64 needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	return state->tracepoint.edge == edge && !state->partner && !attr->freq &&
	       (attr->sample_period == 1 || attr->sample_type & PERF_SAMPLE_PERIOD) &&
	       (attr->sample_type & needed) == needed;
}

/* With @stated, only as the recording says. Files of perf and of older versions do not say. */
static void find_partners(struct recorded *recorded, bool stated)
{
	recorded_for_each(enter, recorded) {
		if (!can_pair(enter, EDGE_ENTER) || (stated && !enter->desc->exit))
			continue;
		recorded_for_each(exit, recorded) {
			if (can_pair(exit, EDGE_EXIT) &&
			    exit->tracepoint.syscall == enter->tracepoint.syscall &&
			    (stated ? exit->desc->index + 1 == enter->desc->exit
				    : exit->desc->role == enter->desc->role)) {
				enter->partner = exit;
				exit->partner = enter;
				break;
			}
		}
	}
}

bool event_covers(const struct event_state *state, const struct syscall *syscall)
{
	if (state->tracepoint.syscall)
		return state->tracepoint.syscall == syscall;
	return !state->desc->syscalls || list_has_word(state->desc->syscalls, syscall->name);
}

/* The first enter event of @use that fires for @syscall, or NULL. */
static const struct event_state *find_enter(const struct recorded *recorded, enum call_use use,
					    const struct syscall *syscall)
{
	recorded_for_each(state, recorded)
		if (state->call_use == use && state->tracepoint.edge == EDGE_ENTER &&
		    event_covers(state, syscall))
			return state;
	return NULL;
}

static void use_pair(struct recorded *recorded, struct event_state *enter, enum call_use use)
{
	enter->call_use = recorded->events[enter->partner->desc->index].call_use = use;
	if (use == CALL_SHOWN)
		recorded_offer(recorded, &call_type, SYSCALL_PREFIX "*", enter,
			       enter->desc->role == ROLE_PLAIN);
}

/* The first raw pair that the user asked for, or with !@asked the first that tpprof added. */
static struct event_state *find_raw_pair(const struct recorded *recorded, bool asked)
{
	recorded_for_each(state, recorded)
		if (state->tracepoint.edge == EDGE_ENTER && state->partner &&
		    !state->tracepoint.syscall && (state->desc->role == ROLE_PLAIN) == asked)
			return state;
	return NULL;
}

void prepare_syscall_events(struct recorded *recorded, u32 bit)
{
	struct event_state *raw, *added;
	bool has_pairs;

	find_partners(recorded, true);
	find_partners(recorded, false);
	raw = find_raw_pair(recorded, true);
	has_pairs = raw;
	if (raw)
		use_pair(recorded, raw, CALL_SHOWN);
	recorded_for_each(state, recorded) {
		const struct syscall *syscall = state->tracepoint.syscall;

		if (state->tracepoint.edge != EDGE_ENTER || !syscall)
			continue;
		if (state->desc->role != ROLE_PLAIN || (raw && event_covers(raw, syscall))) {
			state->call_use = CALL_STRINGS;
		} else if (state->partner && !find_enter(recorded, CALL_SHOWN, syscall)) {
			use_pair(recorded, state, CALL_SHOWN);
			has_pairs = true;
		}
	}
	/* The pair that labels waits can stand in where the user recorded no calls. */
	added = find_raw_pair(recorded, false);
	if (added)
		use_pair(recorded, added,
			 has_pairs || added->desc->syscalls ? CALL_CONTEXT : CALL_SHOWN);
	recorded_for_each(state, recorded) {
		if (event_has_copies(state->desc))
			recorded->copies = state;
		state->trackers |= state->call_use || state == recorded->copies ? bit : 0;
		state->is_part |= state->partner || state->desc->role == ROLE_SYSCALL_PATH;
	}
}

const struct call_source *recorded_call(struct recorded *recorded, const struct syscall *syscall)
{
	u32 index = syscall_index(syscall);
	struct call_source *source;

	if (unlikely(index >= recorded->calls.count))
		vec_resize(&recorded->calls, index + 1);
	source = &recorded->calls.items[index];
	if (likely(source->is_known))
		return source;
	source->is_known = true;
	source->shown = find_enter(recorded, CALL_SHOWN, syscall);
	source->context = find_enter(recorded, CALL_CONTEXT, syscall);
	source->has_strings = find_enter(recorded, CALL_STRINGS, syscall);
	source->is_named = !recorded->chosen || syscall_selected(recorded->chosen, syscall);
	source->is_chosen = source->is_named && source->shown;
	source->is_complete = source->shown && !is_filtered(source->shown);
	return source;
}

void recorded_read_syscall(const struct recorded *recorded, const struct event_state *state,
			   struct byte_span raw, struct sample *sample)
{
	const struct syscall_tracepoint *tracepoint = &state->tracepoint;

	sample->syscall = syscall_of_payload(recorded, state, sample->compat, raw);
	if (tracepoint->edge == EDGE_EXIT) {
		sample->ret = (s64)field_integer(tracepoint->ret, raw);
		if (sample->compat && syscall_errno((s32)sample->ret))
			sample->ret = (s32)sample->ret;
		sample->errnum = syscall_errno(sample->ret);
		sample->has_ret = true;
		return;
	}
	sample->has_args = true;
	if (!tracepoint->syscall)
		field_items(tracepoint->args, raw, sample->args, SYSCALL_ARGS_MAX);
	for (u32 i = 0; i < tracepoint->arg_count; i++)
		sample->args[i] = field_integer(tracepoint->args + i, raw);
}
