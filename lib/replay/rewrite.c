/*
 * The stage between unwinding and the table of stacks. Each rewriter may remove, replace or insert
 * frames. It runs once for each distinct callchain, not for each sample.
 */
#include "lib/replay/internal.h"
#include "tpprof/base/words.h"
#include "tpprof/symbol/binary.h"

static const struct location *location_at(const struct replay *replay,
					  const struct draft_stack *draft, size_t index)
{
	return stacks_location(replay->setup.stacks, draft->locations.items[index]);
}

static void remove_innermost(struct draft_stack *draft, size_t count)
{
	size_t left = draft->locations.count - count;

	memmove(draft->locations.items, draft->locations.items + count, left * sizeof(u32));
	memmove(draft->addresses.items, draft->addresses.items + count, left * sizeof(u64));
	draft->locations.count = draft->addresses.count = left;
}

/* Linux 5.10, and arm64, give the origin of a tracepoint or a switch twice, as if it recursed. */
static void remove_repeated_origin(struct replay *replay, struct draft_stack *draft)
{
	if (draft->locations.count >= 2 && draft->addresses.items[0] == draft->addresses.items[1] &&
	    location_at(replay, draft, 1)->kernel)
		remove_innermost(draft, 1);
}

/*
 * A tracepoint that has a second listener, such as ftrace or BPF, calls them from a loop of its
 * own, as every tracepoint does on arm64. That frame would hide the function that fired.
 */
static void remove_dispatcher(struct replay *replay, struct draft_stack *draft)
{
	const struct location *first;
	struct symbol symbol;

	if (!is_tracepoint_hit(&replay->current) || draft->locations.count < 2 ||
	    !location_at(replay, draft, 1)->kernel)
		return;
	first = location_at(replay, draft, 0);
	if (first->binary && binary_symbol_quietly(first->binary, first->offset, &symbol) &&
	    starts_with(symbol.name, "__traceiter_"))
		remove_innermost(draft, 1);
}

/* --user-frames. A stack that has no other frames, such as a kernel thread's, becomes one label. */
static void remove_kernel_frames(struct replay *replay, struct draft_stack *draft)
{
	size_t count = 0;

	while (replay->setup.user_frames && count < draft->locations.count &&
	       location_at(replay, draft, count)->kernel)
		count++;
	if (count && count == draft->locations.count)
		draft->locations.items[--count] = stacks_label(replay->setup.stacks, "[kernel]");
	if (count)
		remove_innermost(draft, count);
}

static void (*const rewriters[])(struct replay *replay, struct draft_stack *draft) = {
	remove_repeated_origin,
	remove_dispatcher,
	remove_kernel_frames,
};

void rewrite_stack(struct replay *replay, struct draft_stack *draft)
{
	for (size_t i = 0; i < ARRAY_SIZE(rewriters); i++)
		rewriters[i](replay, draft);
}
