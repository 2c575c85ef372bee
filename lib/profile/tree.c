/*
 * Each stack is a walk along its frames. A node owns a range of the walks, and expanding it
 * divides that range among its children.
 */
#include "tpprof/profile/tree.h"

#include "tpprof/base/arena.h"

/* Walks to look ahead: their frames are all over memory. */
#define PREFETCH_DISTANCE 16

struct tree_walk {
	const u32 *frame; /* the one that a child of the root takes */
	u32 length;       /* the frames from there to the end that the tree faces */
	u32 child;        /* while its node is being expanded */
	u64 weight, count;
};

struct tree {
	struct stacks *stacks;
	long step;
	struct tree_node root;
	VEC(struct tree_walk) walks, sorted;
	VEC(struct tree_node) children;
	VEC(u32) child_of_function; /* plus 1; all zero between expansions */
	VEC(u32) places;
	struct arena nodes;
};

struct tree *tree_new(struct stacks *stacks, u32 root_function, enum tree_direction direction)
{
	struct tree *tree = mem_new(struct tree);

	tree->stacks = stacks;
	tree->step = direction == TOWARDS_CALLERS ? 1 : -1;
	tree->root.function = root_function;
	return tree;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	vec_release(&tree->walks);
	vec_release(&tree->sorted);
	vec_release(&tree->children);
	vec_release(&tree->child_of_function);
	vec_release(&tree->places);
	arena_release(&tree->nodes);
	free(tree);
}

static void node_add(struct tree_node *node, const struct tree_walk *walk)
{
	bool goes_on = walk->length > node->depth;

	node->weight += walk->weight;
	node->count += walk->count;
	node->self += goes_on ? 0 : walk->weight;
	node->has_children |= goes_on;
	node->walk_count++;
}

void tree_add(struct tree *tree, const struct slice_entry *member, long position)
{
	struct id_list frames = stack_shown_frames(tree->stacks, member->entry->key.stack);
	struct tree_walk walk = { .weight = member->weight, .count = member->count };

	if (position >= 0 && position < frames.count) {
		walk.frame = frames.ids + position;
		walk.length = (u32)(tree->step > 0 ? frames.count - position : position + 1);
	}
	vec_push(&tree->walks, walk);
	node_add(&tree->root, &walk);
}

void tree_add_whole(struct tree *tree, const struct slice_entry *member)
{
	long count = stack_shown_frames(tree->stacks, member->entry->key.stack).count;

	tree_add(tree, member, tree->step > 0 ? 0 : count - 1);
}

struct tree *tree_of_slice(const struct slice *slice, enum tree_direction direction)
{
	struct tree *tree = tree_new(slice->stacks, NO_FUNCTION, direction);

	vec_for_each(member, &slice->members)
		tree_add_whole(tree, member);
	return tree;
}

/* Under recursion, the first call on the way, so that the tree shows the others. */
void tree_add_from_root(struct tree *tree, const struct slice_entry *member)
{
	struct id_list frames = stack_shown_frames(tree->stacks, member->entry->key.stack);

	for (long i = tree->step > 0 ? 0 : (long)frames.count - 1; i >= 0 && i < frames.count;
	     i += tree->step) {
		if (stacks_frame(tree->stacks, frames.ids[i])->function == tree->root.function) {
			tree_add(tree, member, i + tree->step);
			return;
		}
	}
}

struct tree *tree_of_function(const struct slice *slice, u32 function,
			      enum tree_direction direction)
{
	struct tree *tree = tree_new(slice->stacks, function, direction);

	vec_for_each(member, &slice->members)
		tree_add_from_root(tree, member);
	return tree;
}

struct tree_node *tree_root(struct tree *tree)
{
	return &tree->root;
}

static u32 function_at(const struct tree *tree, const struct tree_walk *walk, u32 depth)
{
	return stacks_frame(tree->stacks, walk->frame[tree->step * depth])->function;
}

/* What a later walk will read at @depth, or NULL. */
static const u32 *frame_ahead(const struct tree *tree, const struct tree_walk *walk, u32 depth)
{
	size_t ahead = (size_t)(walk - tree->walks.items) + PREFETCH_DISTANCE;

	if (ahead >= tree->walks.count || tree->walks.items[ahead].length <= depth)
		return NULL;
	return tree->walks.items[ahead].frame + tree->step * depth;
}

/* Fills tree.children, and tells each walk its child, plus 1; or 0 if it ends at @node. */
static void gather_children(struct tree *tree, struct tree_node *node)
{
	struct tree_walk *walks = tree->walks.items + node->first_walk;

	tree->children.count = 0;
	vec_resize(&tree->child_of_function, stacks_function_count(tree->stacks));
	for (struct tree_walk *walk = walks; walk < walks + node->walk_count; walk++) {
		u32 function, *child;

		__builtin_prefetch(frame_ahead(tree, walk, node->depth));
		walk->child = 0;
		if (walk->length <= node->depth)
			continue;
		function = function_at(tree, walk, node->depth);
		child = &tree->child_of_function.items[function];
		if (!*child) {
			vec_push(&tree->children, (struct tree_node){ .function = function,
								      .depth = node->depth + 1,
								      .parent = node });
			*child = (u32)tree->children.count;
		}
		walk->child = *child;
		node_add(&tree->children.items[*child - 1], walk);
	}
}

/* Gives each child its own range, at the end of @node's. */
static void divide_walks(struct tree *tree, struct tree_node *node)
{
	struct tree_walk *walks = tree->walks.items + node->first_walk;
	u32 end = node->walk_count;

	vec_resize(&tree->places, tree->children.count + 1);
	tree->places.items[0] = 0;
	for (size_t i = tree->children.count; i > 0; i--) {
		struct tree_node *child = &tree->children.items[i - 1];

		tree->child_of_function.items[child->function] = 0;
		tree->places.items[i] = end -= child->walk_count;
		child->first_walk = node->first_walk + end;
	}
	if (tree->children.count == 1 && !end)
		return;
	vec_reserve(&tree->sorted, node->walk_count);
	for (u32 i = 0; i < node->walk_count; i++)
		tree->sorted.items[tree->places.items[walks[i].child]++] = walks[i];
	memcpy(walks, tree->sorted.items, node->walk_count * sizeof(*walks));
}

static int compare_nodes(const void *left, const void *right)
{
	const struct tree_node *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->first_walk, b->first_walk);
}

void tree_expand(struct tree *tree, struct tree_node *node)
{
	if (node->children || !node->has_children)
		return;
	gather_children(tree, node);
	divide_walks(tree, node);
	vec_sort(&tree->children, compare_nodes);
	node->child_count = (u32)tree->children.count;
	node->children = arena_copy(&tree->nodes, tree->children.items,
				    tree->children.count * sizeof(*node));
}

u64 tree_weight_towards(const struct tree *tree, const struct tree_node *node, const bool *marked)
{
	u64 weight = 0;

	for (u32 i = 0; i < node->walk_count; i++) {
		const struct tree_walk *walk = &tree->walks.items[node->first_walk + i];
		u32 depth = node->depth;

		__builtin_prefetch(frame_ahead(tree, walk, node->depth));
		while (depth < walk->length && !marked[function_at(tree, walk, depth)])
			depth++;
		weight += depth < walk->length ? walk->weight : 0;
	}
	return weight;
}
