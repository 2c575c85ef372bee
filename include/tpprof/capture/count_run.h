/* One run of stat: open the counters, start the command, wait for the end, and add up. */
#pragma once

#include "tpprof/capture/tally.h"

struct count_run {
	struct counters_options counters; /* all but its command */
	struct tally *tally;
	struct notices *notices;

	u64 interval;        /* in nanoseconds; or 0 */
	u64 interval_limit;  /* stop after so many; or 0 */
	bool sums_intervals; /* leave the whole run in @tally at the end */
	/* Called after each interval, also the last partial one, which is all that @tally holds. */
	struct error *(*report)(void *context, u64 since_start);
	void *context;

	/* Results. */
	int status; /* the command's; 0 without one, or if its time was up */
	bool interrupted;
};

/*
 * SIGINT, SIGTERM and SIGHUP end the run and are passed to the command. They are left blocked, so
 * that none can come between a run and its report.
 */
MUST_CHECK struct error *count_run(struct count_run *run);
