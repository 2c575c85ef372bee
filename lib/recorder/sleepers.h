/*
 * The threads that are in the middle of a wait or a syscall. A new file tells of them as a new
 * recording would, or a thread that hangs would be missing from every file but the first.
 */
#pragma once

#include "tpprof/replay/replay.h"

struct sleepers;

/* Borrows both. NULL if no event measures waits or calls. */
struct sleepers *sleepers_new(const struct metadata *metadata, struct replay *replay);
void sleepers_free(struct sleepers *sleepers);

/* For each sample and record of the replay. */
void sleepers_follow(struct sleepers *sleepers, const struct replay_record *record);
/* Appends a BLOCKED record for each, and notes the names of its stack. */
void sleepers_describe(struct sleepers *sleepers, u64 time, struct outbuf *out);
