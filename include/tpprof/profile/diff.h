/* What changed between two recordings. Things are matched by name, never by address. */
#pragma once

#include "tpprof/profile/named_stacks.h"

/* An event of both recordings, as an index into the events of each. */
struct event_match {
	u32 events[SIDES];
};

struct event_matches {
	struct event_match *items;
	size_t count, capacity;
};

/* Paired syscalls match whichever calls were recorded. What has no match goes to @notices. */
MUST_CHECK struct error *diff_match_events(struct session *const sessions[SIDES],
					   struct notices *notices, struct event_matches *matches);

enum diff_grouping {
	DIFF_SELF,     /* by the keys, with the innermost frame */
	DIFF_CHILDREN, /* by the keys, with every frame */
	DIFF_STACKS,   /* by the keys and the whole stack */
};

struct diff_row {
	const struct datum *values; /* one for each key */
	u32 stack;                  /* for DIFF_STACKS: in diff.stacks, innermost first */
	u32 arrival;
	struct amount amount;
};

struct diff {
	struct key_list keys;
	enum diff_grouping grouping;
	struct amount total;
	VEC(struct diff_row) rows; /* the largest change first, up or down */
	struct named_stacks stacks;

	struct intern_table row_ids;
	struct arena values;
};

struct diff *diff_new(const struct key_list *keys, enum diff_grouping grouping);
/* The old side, then the new. The profile has all the keys, and only its session need last. */
void diff_add(struct diff *diff, const struct slice *slice, enum side side);
void diff_free(struct diff *diff);

static inline bool amount_grew(const struct amount *amount)
{
	return amount->weights[SIDE_NEW] > amount->weights[SIDE_OLD];
}

/* How far the weight moved, up or down. */
u64 amount_distance(const struct amount *amount);
/* The change in percent of the old weight: infinite if that was 0 and the new one is not. */
double amount_growth(const struct amount *amount);
