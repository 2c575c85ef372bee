/*
 * Functions and static probes as events. -e keeps func:, kfunc: and usdt: as they were written,
 * because their meaning depends on the target. This turns them into ordinary tracepoints, which it
 * defines in tracefs.
 *
 * A user function is never given a uretprobe. That replaces its return address, which breaks C++
 * exceptions, Go and coroutines. Its code is decoded instead, and each way out of it is probed.
 */
#pragma once

#include "tpprof/event/event.h"
#include "tpprof/kernel/process.h"

#define PROBED_FUNCTIONS_MAX 256
#define PROBE_SITES_MAX 4096

/* Where to look for a name that comes without its binary. Both may be empty. */
struct probe_scope {
	const char *program; /* the file of the command */
	struct pid_list pids;
};

struct probe_options {
	struct probe_scope scope;
	bool only_counts; /* entries will do, without their arguments */
	bool inherits;    /* the events will follow tasks that start later */
};

/* Replaces each PROBE_UNPLACED of @events. Call it before starting threads. */
MUST_CHECK struct error *probes_place(struct event_list *events,
				      const struct probe_options *options, struct notices *notices);

/* Appends, sorted and as -e takes them, the events that @text matches. It needs no privileges. */
MUST_CHECK struct error *probes_list(struct kernel *kernel, const char *text, struct words *names);
