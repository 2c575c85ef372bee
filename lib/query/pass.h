/* What a query lends to the pairings while it reads one input. */
#pragma once

#include "lib/query/input.h"
#include "tpprof/query/query.h"

struct pass {
	struct query *query;
	struct session *session;
	struct session_input *input;
	struct replay *replay;
	struct sink *sink;
	struct quality *quality;
	const char *host;
	bool wants_stacks;
	u64 started;   /* when the events were enabled, or 0 if the recording does not say */
	u64 gap_until; /* the end of the latest loss that has begun */
};

/* Hands @sample to the sink, if it is selected. */
void pass_emit(struct pass *pass, const struct sample *sample);
/* The same for an interval that is still open, with its time so far. */
void pass_emit_ongoing(struct pass *pass, struct sample sample);

/* Whether samples may be missing between @time and the record being replayed. */
static inline bool pass_lost_since(const struct pass *pass, u64 time)
{
	return unlikely(time < pass->gap_until);
}

/* Who, where and when; the rest is zero. */
static inline void pass_begin_sample(const struct pass *pass, const struct replay_record *record,
				     const struct event_type *type, u32 event,
				     struct sample *sample)
{
	*sample = (struct sample){
		.type = type,
		.event = event,
		.time = record->sample.id.time,
		.period = 1,
		.pid = record->sample.id.pid,
		.tid = record->sample.id.tid,
		.cpu = record->sample.id.cpu,
		.comm = record->comm,
		.host = pass->host,
		.compat = record->compat,
	};
}

/* Of the record being replayed. */
static inline u32 pass_stack(const struct pass *pass)
{
	return pass->wants_stacks ? replay_stack(pass->replay)->stack : STACK_EMPTY;
}

/* A payload that outlives its record. Ready when zeroed. */
struct kept_bytes {
	u8 *items;
	size_t count, capacity;
};

static inline struct payload keep_payload(struct kept_bytes *kept, const struct format *format,
					  struct byte_span raw)
{
	vec_reserve(kept, raw.size);
	if (raw.size)
		memcpy(kept->items, raw.data, raw.size);
	return (struct payload){ format, { kept->items, raw.size } };
}

/* For qsort(), on pointers to things that start with a struct sample. */
static inline int compare_item_starts(const void *left, const void *right)
{
	const struct sample *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->tid, b->tid);
}
