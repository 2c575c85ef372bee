/* The part of the syscall tracker that looks at a recording's events. */
#pragma once

#include "lib/interval/tracker.h"

void prepare_syscall_events(struct recorded *recorded, u32 bit);

/* Whether a kernel filter narrows either event of the pair that @state is in. */
static inline bool is_filtered(const struct event_state *state)
{
	return state->desc->filter || state->partner->desc->filter;
}

static inline const struct syscall *syscall_of_payload(const struct recorded *recorded,
						       const struct event_state *state, bool compat,
						       struct byte_span raw)
{
	return state->tracepoint.syscall
		       ?: syscall_by_number(recorded->catalog, compat,
					    (s32)field_integer(state->tracepoint.number, raw));
}
