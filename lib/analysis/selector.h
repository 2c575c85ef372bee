/* A struct selection, ready to test items against. */
#pragma once

#include "lib/analysis/where.h"
#include "tpprof/analysis/scan.h"

struct number_range {
	u64 first, last;
};

struct number_set {
	struct number_range *items; /* none means all */
	size_t count, capacity;
};

struct time_bound {
	u64 time;
	bool relative;
};

struct selector {
	struct dataset *dataset;
	bool selects_all;
	struct number_set pids, tids, cpus;
	struct time_bound from, to;
	struct where *conditions; /* a list, all of which must hold */
};

/* Release @selector even after an error. */
MUST_CHECK struct error *selector_init(struct selector *selector, struct dataset *dataset,
				       const struct selection *selection);
void selector_release(struct selector *selector);
/* Relative times count from @start. */
bool selector_takes(struct selector *selector, const struct item *item, u64 start);
/* Adds a notice if the conditions ask of a syscall's enter what only its exit knows. */
void selector_explain_no_match(const struct selector *selector);
