/*
 * Completes a stack that is deeper than its copy.
 *
 * The frames beyond the copy are unwound from the thread's memory, but that is read milliseconds
 * after the sample, when they may be others. So they count only if an earlier stack of the thread
 * has the very same: return addresses, stack pointers and saved registers. What was there before
 * the sample and after it is taken to have been there in between. The earlier stack is a sample's,
 * or what an earlier reading found.
 *
 * Where a reading tells nothing, the earlier stack alone will do, if it has the outermost frame
 * of the copy. A frame that has been seen under two different lists of callers is never joined.
 */
#pragma once

#include "lib/replay/outer_pieces.h"
#include "tpprof/unwind/unwind.h"

/* Of one thread, from its first stack that was cut. */
struct stack_history;

void stack_history_free(struct stack_history *history);

/* A whole stack, outermost frame first. */
struct known_stack {
	VEC(struct frame_mark) frames;
	u64 time; /* when the thread was seen to have it */
};

/* Ready when zeroed. */
struct joins {
	struct outer_pieces pieces;
	struct map ambiguous; /* hashes of frames, with their thread */
	VEC(struct frame_mark) marks;
	VEC(u64) ips;
	struct known_stack draft;
};

void joins_release(struct joins *joins);

/* The user frames of one sample. */
struct join {
	struct unwinder *unwinder;
	struct unwind_input *input;
	struct stack_history **history;
	s32 tid;
	u64 time;

	u64 *ips; /* these three are as from unwind(), and are changed by a join */
	u32 count;
	enum stack_cut cut;
};

/* Call it before the sample is unwound. */
void joins_prepare(struct joins *joins, const struct join *join);
/* Learns from a whole stack, or tries to complete a cut one. Returns whether it did that. */
bool joins_apply(struct joins *joins, struct join *join);
