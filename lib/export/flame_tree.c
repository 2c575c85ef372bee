/*
 * Once the stacks are sorted, every box is a run of them, and running sums give its weight. So the
 * work after sorting follows the boxes kept, and not the far larger tree that they are cut from.
 */
#include "flame_tree.h"

struct sorted_stack {
	struct id_list names;
	u32 id;
};

/* The stacks from @first up to @end share their first @depth names. */
struct flame_run {
	size_t first, end;
	u32 depth;
	u64 start;
	u32 name;
};

struct builder {
	const struct named_stacks *named;
	u32 *ranks; /* of each name, in the order of their texts */
	VEC(struct sorted_stack) stacks;
	struct amount *sums; /* of all the stacks before each */
	VEC(struct flame_run) pending;
};

static int by_text(const void *left, const void *right, void *names)
{
	const struct stack_name *a = (const struct stack_name *)names + *(const u32 *)left;
	const struct stack_name *b = (const struct stack_name *)names + *(const u32 *)right;

	return strcmp(a->text, b->text) ?: COMPARE(a->kind, b->kind);
}

static u32 *rank_names(const struct named_stacks *named)
{
	u32 count = (u32)named->names.count;
	u32 *order = mem_array(count, sizeof(u32)), *ranks = mem_array(count, sizeof(u32));

	for (u32 i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(u32), by_text, named->names.items);
	for (u32 i = 0; i < count; i++)
		ranks[order[i]] = i;
	free(order);
	return ranks;
}

/* A stack comes after those that continue it, which puts a box's own weight on its right. */
static int by_names(const void *left, const void *right, void *context)
{
	struct id_list a = ((const struct sorted_stack *)left)->names;
	struct id_list b = ((const struct sorted_stack *)right)->names;
	const u32 *ranks = context;

	for (u32 i = 0; i < a.count && i < b.count; i++)
		if (a.ids[i] != b.ids[i])
			return COMPARE(ranks[a.ids[i]], ranks[b.ids[i]]);
	return COMPARE(b.count, a.count);
}

static void add_amounts(struct amount *sum, const struct amount *more)
{
	for (enum side side = 0; side < SIDES; side++)
		amount_add(sum, side, more->weights[side], more->counts[side]);
}

static void sort_stacks(struct builder *builder)
{
	const struct named_stacks *named = builder->named;

	builder->ranks = rank_names(named);
	vec_reserve(&builder->stacks, named->amounts.count);
	for (u32 id = 0; id < named->amounts.count; id++)
		vec_push(&builder->stacks, (struct sorted_stack){ named_stack(named, id), id });
	qsort_r(builder->stacks.items, builder->stacks.count, sizeof(struct sorted_stack), by_names,
		builder->ranks);

	builder->sums = mem_array(builder->stacks.count + 1, sizeof(struct amount));
	for (size_t i = 0; i < builder->stacks.count; i++) {
		builder->sums[i + 1] = builder->sums[i];
		add_amounts(&builder->sums[i + 1],
			    &named->amounts.items[builder->stacks.items[i].id]);
	}
}

static struct amount amount_of(const struct builder *builder, size_t first, size_t end)
{
	const struct amount *before = &builder->sums[first];
	struct amount amount = builder->sums[end];

	for (enum side side = 0; side < SIDES; side++)
		amount_add(&amount, side, -before->weights[side], -before->counts[side]);
	return amount;
}

/* BOX_ROOT for a stack that has ended by then. */
static u32 name_at(const struct builder *builder, size_t stack, u32 depth)
{
	struct id_list names = builder->stacks.items[stack].names;

	return depth < names.count ? names.ids[depth] : BOX_ROOT;
}

/* The start of the last child among the stacks from @first up to @end. */
static size_t last_child_start(const struct builder *builder, size_t first, size_t end, u32 depth)
{
	u32 name = name_at(builder, --end, depth);

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (name_at(builder, middle, depth) == name)
			end = middle;
		else
			first = middle + 1;
	}
	return first;
}

/* Queues the children that are wide enough, with the first on top, and boxes up the others. */
static void split_run(struct builder *builder, struct flame_tree *tree, const struct flame_run *run)
{
	struct flame_box rest = { BOX_LEFT_OUT, run->depth + 1, .start = run->start };
	size_t queued = builder->pending.count;
	u64 start;

	for (size_t end = run->end, first; end > run->first; end = first) {
		u32 name = name_at(builder, end - 1, run->depth);
		struct amount amount;

		first = last_child_start(builder, run->first, end, run->depth);
		amount = amount_of(builder, first, end);
		if (name == BOX_ROOT)
			continue;
		if (width_of(&amount) < tree->narrowest)
			add_amounts(&rest.amount, &amount);
		else
			vec_push(&builder->pending,
				 (struct flame_run){ first, end, run->depth + 1, .name = name });
	}
	if (width_of(&rest.amount))
		vec_push(&tree->boxes, rest);
	tree->left_out += width_of(&rest.amount);

	start = run->start + width_of(&rest.amount);
	for (size_t i = builder->pending.count; i-- > queued;) {
		struct flame_run *child = &builder->pending.items[i];
		struct amount amount = amount_of(builder, child->first, child->end);

		child->start = start;
		start += width_of(&amount);
	}
}

static bool try_to_fit(struct builder *builder, struct flame_tree *tree, u64 boxes_max)
{
	tree->boxes.count = builder->pending.count = 0;
	tree->left_out = 0;
	vec_push(&builder->pending,
		 (struct flame_run){ .end = builder->stacks.count, .name = BOX_ROOT });
	while (builder->pending.count) {
		struct flame_run run = builder->pending.items[--builder->pending.count];

		vec_push(&tree->boxes,
			 (struct flame_box){ run.name, run.depth, run.start,
					     amount_of(builder, run.first, run.end) });
		split_run(builder, tree, &run);
		if (boxes_max && tree->boxes.count + builder->pending.count > boxes_max)
			return false;
	}
	return true;
}

void flame_tree_build(struct flame_tree *tree, const struct named_stacks *stacks, u64 boxes_max)
{
	struct builder builder = { .named = stacks };

	*tree = (struct flame_tree){ .narrowest = 1 };
	sort_stacks(&builder);
	while (!try_to_fit(&builder, tree, boxes_max) && tree->narrowest < UINT64_MAX / 2)
		tree->narrowest += tree->narrowest / 2 + 1;

	free(builder.ranks);
	free(builder.sums);
	vec_release(&builder.stacks);
	vec_release(&builder.pending);
}
