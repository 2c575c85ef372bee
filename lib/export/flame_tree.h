/*
 * The boxes of a flame graph. Stacks that start with the same names share a box, whose width is
 * their weight. If there would be too many boxes, the narrowest are left out.
 */
#pragma once

#include "tpprof/profile/named_stacks.h"

#define BOX_ROOT UINT32_MAX
/* Stands for those children of a box that are too narrow to keep. */
#define BOX_LEFT_OUT (UINT32_MAX - 1)

struct flame_box {
	u32 name; /* in the named stacks, or one of those two */
	u32 depth;
	u64 start; /* the width to its left */
	struct amount amount;
};

/* The caller releases @boxes. */
struct flame_tree {
	VEC(struct flame_box) boxes; /* the root first; each before its children, those by name */
	u64 narrowest;               /* children below this width were left out */
	u64 left_out;                /* the width of the BOX_LEFT_OUT boxes */
};

/* Both sides add up, so that what has gone is as visible as what has come. */
static inline u64 width_of(const struct amount *amount)
{
	return amount->weights[SIDE_OLD] + amount->weights[SIDE_NEW];
}

/* Keeps the widest boxes: at most @boxes_max, which is 0 for no limit and otherwise at least 2. */
void flame_tree_build(struct flame_tree *tree, const struct named_stacks *stacks, u64 boxes_max);
