/*
 * Deferred user callchains. Such a sample ends in a cookie, and its user frames follow in a record
 * of their own when the thread leaves the kernel. Until then the sample waits here, and so do the
 * thread's later samples and switches, to keep their order.
 */
#pragma once

#include "lib/replay/order.h"
#include "tpprof/abi/sample.h"

struct waiting_record;

struct waiting_list {
	struct waiting_record *items;
	size_t count, capacity;
};

/* Ready when zeroed. */
struct deferred {
	struct map by_thread;
	size_t bytes;
	struct waiting_list ready;
	size_t given;
};

static inline bool sample_is_deferred(const struct sample_record *sample)
{
	return sample->callchain_length >= 2 &&
	       sample->callchain[sample->callchain_length - 2] == CONTEXT_USER_DEFERRED;
}

static inline bool deferred_holds(const struct deferred *deferred, s32 tid)
{
	return map_find(&deferred->by_thread, (u32)tid);
}

static inline bool deferred_is_idle(const struct deferred *deferred)
{
	return !deferred->by_thread.count && !deferred->ready.count;
}

void deferred_hold(struct deferred *deferred, s32 tid, const struct ordered *record);
/* Lets the records of @tid go. @chain is its RECORD_CALLCHAIN_DEFERRED, or NULL for none. */
void deferred_resolve(struct deferred *deferred, s32 tid, const struct record *chain);
void deferred_give_up(struct deferred *deferred);
/* The next record that was let go, with its chain merged, good until the next call; or NULL. */
const struct ordered *deferred_pop(struct deferred *deferred);
void deferred_release(struct deferred *deferred);
