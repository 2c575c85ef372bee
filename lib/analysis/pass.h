/* What a scan lends to the pairings while it reads one input. */
#pragma once

#include "lib/analysis/input.h"
#include "tpprof/analysis/scan.h"

struct pass {
	struct scan *scan;
	struct dataset *dataset;
	struct input *input;
	struct replay *replay;
	struct sink *sink;
	struct quality *quality;
	const char *host;
	bool wants_stacks;
	u64 started;   /* when the events were enabled, or 0 if the recording does not say */
	u64 gap_until; /* the end of the latest loss that has begun */
};

/* Hands @item to the sink, if it is selected. */
void pass_emit(struct pass *pass, const struct item *item);
/* The same for an interval that is still open, with its time so far. */
void pass_emit_ongoing(struct pass *pass, struct item item);

/* Whether samples may be missing between @time and the step being replayed. */
static inline bool pass_lost_since(const struct pass *pass, u64 time)
{
	return unlikely(time < pass->gap_until);
}

/* Who, where and when; the rest is zero. */
static inline void pass_begin_item(const struct pass *pass, const struct step *step,
				   enum item_kind kind, u32 topic, struct item *item)
{
	*item = (struct item){
		.kind = kind,
		.topic = topic,
		.time = step->sample.id.time,
		.period = 1,
		.pid = step->sample.id.pid,
		.tid = step->sample.id.tid,
		.cpu = step->sample.id.cpu,
		.comm = step->comm,
		.host = pass->host,
		.compat = step->compat,
	};
}

/* Of the step being replayed. */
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

/* For qsort(), on pointers to things that start with a struct item. */
static inline int compare_item_starts(const void *left, const void *right)
{
	const struct item *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->tid, b->tid);
}
