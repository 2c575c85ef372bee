/* A slice of intervals by syscall: how many, how many failed and why, and how long they took. */
#pragma once

#include "tpprof/profile/slice.h"

struct errno_count {
	int errnum;
	u64 count;
};

struct call_row {
	const struct syscall *syscall; /* NULL for spans, and for waits outside a known call */
	const char *name;
	u64 calls, errors, unfinished;
	u64 time; /* the sum of @durations, less any decay */
	/* Of a probed function: */
	u64 self_time, left_early, ended_in_jump, negative_results;
	struct histogram durations;
	VEC(struct errno_count) errnos; /* commonest first */
};

struct call_table {
	struct call_row *items; /* longest total first */
	size_t count, capacity;
	struct call_row total; /* of the counts and times */
};

/* Empty for an event of samples. */
struct call_table *call_table_new(const struct slice *slice);
void call_table_free(struct call_table *table);
