/* The latest reading of each piece of the threads' outer stacks. */
#pragma once

#include "tpprof/abi/outer_stack.h"
#include "tpprof/base/map.h"
#include "tpprof/base/vec.h"

/* Ready when zeroed. */
struct outer_pieces {
	VEC(struct outer_stack_record *) all;
	struct map by_place;
	size_t next_reused;
};

void outer_pieces_release(struct outer_pieces *pieces);
void outer_pieces_add(struct outer_pieces *pieces, const struct outer_stack_record *record);
/* The one around @address, if it was read after @time; else NULL. */
const struct outer_stack_record *outer_pieces_find(const struct outer_pieces *pieces, s32 tid,
						   u64 address, u64 time);
