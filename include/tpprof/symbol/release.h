/*
 * Lets go of binaries during a live run, so that deleted files free their disk space and memory
 * does not grow with the programs that have come and gone. It works in rounds, as a garbage
 * collector does: the caller marks each binary that a process maps and each place that a stack
 * holds, and then releases the rest. A binary that only stacks hold gets its places named and its
 * files closed. One that nothing holds is freed, with its strings.
 */
#pragma once

#include "tpprof/symbol/binary.h"

/* Whether so much has been opened since the last round that the next should not wait. */
bool binaries_need_release(const struct binaries *binaries);

/* For one who keeps @binary or its strings outside any stack: no round ever releases it. */
void binary_pin(struct binary *binary);

void binary_mark_mapped(struct binary *binary);
/* After all of those. */
void binary_mark_place(struct binary *binary, u64 offset);

struct release_round {
	u64 replayed;    /* no record up to this time is still to come */
	bool with_lines; /* marked places will be asked for binary_source() too */
	/* Called before the files of @binary are closed, and before it is freed. */
	void (*closing)(void *context, struct binary *binary);
	void *context;
};

/* Ends the round. A binary with names that are not yet written is left for the next. */
void binaries_release(struct binaries *binaries, const struct release_round *round);
