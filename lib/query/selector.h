/* A struct selection, ready to test samples against. */
#pragma once

#include "lib/query/where.h"
#include "tpprof/query/query.h"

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
	struct session *session;
	bool selects_all;
	struct number_set pids, tids, cpus;
	struct time_bound from, to;
	struct where *conditions; /* a list, all of which must hold */
};

/* Release @selector even after an error. */
MUST_CHECK struct error *selector_init(struct selector *selector, struct session *session,
				       const struct selection *selection);
void selector_release(struct selector *selector);
/* Relative times count from @start. */
bool selector_takes(struct selector *selector, const struct sample *sample, u64 start);
/* Adds a notice if the conditions ask of a syscall's enter what only its exit knows. */
void selector_explain_no_match(const struct selector *selector);
