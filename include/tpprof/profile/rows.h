/* A slice grouped by sort keys. */
#pragma once

#include "tpprof/profile/tree.h"

struct row {
	const struct datum *values; /* one for each key */
	u64 self, self_count;       /* with this row's frame innermost */
	u64 total, total_count;     /* with it anywhere, each stack once; else the same as self */
	u32 function;               /* if sym is a key, else NO_FUNCTION */
	const struct hist_entry *example; /* one of its entries */
	u32 id, member_count;             /* for rows_tree() */
};

struct rows {
	struct row *items; /* heaviest total first; reorder them freely */
	size_t count, capacity;
	struct key_list keys;
	struct rows_index *index;
};

/* The profile has every one of @keys. With @children, callers get rows and totals too. */
struct rows *rows_new(const struct slice *slice, const struct key_list *keys, bool children);
/* The same, but functions of one name share a row whatever their binary. Not for rows_tree(). */
struct rows *rows_by_name(const struct slice *slice, const struct key_list *keys, bool children);
void rows_free(struct rows *rows);
DEFINE_AUTO_POINTER(struct rows, rows_free)

/*
 * The stacks of @row. If sym is a key, its callers, or with @children its callees; otherwise its
 * whole stacks, in either direction.
 */
struct tree *rows_tree(const struct rows *rows, const struct row *row,
		       enum tree_direction direction);
