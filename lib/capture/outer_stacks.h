/*
 * Grows the copy for the threads that need it. A sample holds at most 64 KiB of stack, and an
 * event's size is fixed. So after each pass over the rings, the drain thread reads the rest of the
 * stack of every thread whose copy fell short. lib/replay/joins.h says when that is believed.
 */
#pragma once

#include "queue.h"
#include "tpprof/abi/sample.h"

#define STACK_TOPS 1024

struct stack_top {
	s32 tid;
	u64 address; /* where the thread's stack ends; or 0 */
	u64 asked;   /* when /proc last failed to tell that */

	/* Of this pass's samples that fell short. */
	u64 first_time; /* or 0 if there are none */
	u64 sp, lowest_missing;
};

/* Ready when zeroed. */
struct outer_stacks {
	struct stack_top by_tid[STACK_TOPS];
	struct stack_top *wanted[STACK_TOPS];
	u32 wanted_count;
	u64 next_ask;
	u64 allowance, allowance_time; /* how many bytes may be read, as of when */
};

/* For a sample whose copy is not known to hold its whole stack. */
void outer_stacks_note(struct outer_stacks *stacks, const struct sample_record *sample);
/* Queues what the samples noted since the last call lack. @watermark is the last published. */
void outer_stacks_read(struct outer_stacks *stacks, struct queue *queue, u64 watermark);
