/*
 * Call trees over distinct stacks. A node's children are worked out when first asked for, so a
 * view pays for what it shows. A stack is on one path only: no share exceeds its parent's.
 */
#pragma once

#include "tpprof/profile/slice.h"

struct tree;

enum tree_direction {
	TOWARDS_CALLEES, /* top-down */
	TOWARDS_CALLERS, /* bottom-up */
};

/* Never moves. */
struct tree_node {
	u32 function; /* NO_FUNCTION for a root that stands for whole stacks */
	u32 depth;
	u64 weight, count;
	u64 self; /* of the stacks that end here */
	bool has_children;
	struct tree_node *parent;

	struct tree_node *children; /* after tree_expand(); heaviest first */
	u32 child_count;

	u32 first_walk, walk_count; /* the tree's own */
};

/* Whole stacks, from their outermost or innermost frames. */
struct tree *tree_of_slice(const struct slice *slice, enum tree_direction direction);
/* The callers or callees of @function, which is the root. */
struct tree *tree_of_function(const struct slice *slice, u32 function,
			      enum tree_direction direction);
void tree_free(struct tree *tree);

struct tree_node *tree_root(struct tree *tree);
void tree_expand(struct tree *tree, struct tree_node *node);
/* The weight of the stacks under @node that go on to a function with @marked[function] set. */
u64 tree_weight_towards(const struct tree *tree, const struct tree_node *node, const bool *marked);

/* For other ways to choose stacks: add them all, then use the tree. */
struct tree *tree_new(struct stacks *stacks, u32 root_function, enum tree_direction direction);
/* The root's children take the frame at @position of the stack, which may be past either end. */
void tree_add(struct tree *tree, const struct slice_entry *member, long position);
void tree_add_whole(struct tree *tree, const struct slice_entry *member);
/* From the root's function on; not at all if the stack lacks it. */
void tree_add_from_root(struct tree *tree, const struct slice_entry *member);
