/*
 * A jitdump: jit-PID.dump, where a runtime writes a binary record, with its time, for each function
 * that it loads or moves and for its source lines. The runtime maps the file as executable, so that
 * a profiler learns where it is.
 */
#pragma once

#include "jit_file.h"
#include "tpprof/base/intern.h"
#include "tpprof/base/map.h"

/* Ready when zeroed, once file.fd is -1. */
struct jitdump {
	struct jit_file file;
	const char *path;
	u64 inode;
	bool same_clock;  /* the samples were timed by CLOCK_MONOTONIC */
	s64 clock_offset; /* of the process's time namespace */
	u64 earliest;     /* the process began after this; or 0 */

	u64 position; /* of the next record; 0 before the header */
	bool swap, from_v8, counts_cycles;
	struct map by_index; /* from the runtime's number for a function to ours, plus 1 */
	struct map pending;  /* from an address to the lines of the function that is loaded next */
};

/* Adds the records that are new since the last look. File names go into @strings. */
MUST_CHECK struct error *jitdump_read(struct jitdump *dump, const struct jit_look *look,
				      struct intern_table *strings);
void jitdump_release(struct jitdump *dump);
