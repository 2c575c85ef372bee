/*
 * A piece of a thread's stack beyond what its samples copied, read from its memory soon after them.
 * It passes from the drain thread to the replay, and never into a file.
 */
#pragma once

#include "tpprof/abi/records.h"

#define RECORD_OUTER_STACK (RECORD_PRIVATE_FIRST + 0xff00)

/* Pieces lie at multiples of the size, and overlap so that one holds all that a frame has saved. */
#define OUTER_PIECE_SIZE (32 * KIB)
#define OUTER_PIECE_OVERLAP 512

struct outer_stack_record {
	struct record header;
	u64 time; /* just before the samples that it is for, so that it is replayed first */
	u64 read_at;
	u64 piece; /* its address divided by OUTER_PIECE_SIZE */
	u64 start; /* of @bytes */
	s32 tid;
	u32 size;
	u8 bytes[];
} __attribute__((packed, may_alias));
