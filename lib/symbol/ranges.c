/* A sorted array of ranges, in which each points back to the one that encloses its start. */
#include "ranges.h"

void ranges_add(struct ranges *ranges, u64 start, u64 end, u32 value)
{
	if (start < end)
		vec_push(&ranges->sorted, (struct range){ start, end, .value = value });
}

static int compare_starts(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

static bool additions_are_in_order(const struct ranges *ranges)
{
	const struct range *items = ranges->sorted.items;

	for (size_t i = MAX(ranges->indexed, 1); i < ranges->sorted.count; i++)
		if (items[i].start < items[i - 1].start)
			return false;
	return true;
}

/* Sorts the additions in among the rest. Returns the first position that changed. */
static size_t merge_additions(struct ranges *ranges)
{
	size_t old = ranges->indexed, added = ranges->sorted.count - old;
	struct range *items = ranges->sorted.items, *additions;

	qsort(items + old, added, sizeof(*items), compare_starts);
	if (!old)
		return 0;
	additions = mem_dup(items + old, added * sizeof(*items));
	while (added) {
		struct range *to = &items[old + added - 1];

		if (old && items[old - 1].start > additions[added - 1].start)
			*to = items[--old];
		else
			*to = additions[--added];
	}
	free(additions);
	return old;
}

static void index_additions(struct ranges *ranges)
{
	size_t first = additions_are_in_order(ranges) ? ranges->indexed : merge_additions(ranges);
	struct range *items = ranges->sorted.items;

	for (size_t i = first; i < ranges->sorted.count; i++) {
		u32 open = i ? (u32)i - 1 : RANGE_NONE;

		while (open != RANGE_NONE && items[open].end <= items[i].start)
			open = items[open].enclosing;
		items[i].enclosing = open;
		items[i].reach = MAX(items[i].end, open == RANGE_NONE ? 0 : items[open].reach);
	}
	ranges->indexed = ranges->sorted.count;
}

const struct range *ranges_floor(struct ranges *ranges, u64 address)
{
	size_t low = 0, high = ranges->sorted.count;

	if (ranges->indexed < high)
		index_additions(ranges);
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->sorted.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &ranges->sorted.items[low - 1] : NULL;
}

static const struct range *enclosing(const struct ranges *ranges, const struct range *range)
{
	return range->enclosing == RANGE_NONE ? NULL : &ranges->sorted.items[range->enclosing];
}

const struct range *ranges_next(struct ranges *ranges, u64 address, const struct range *previous)
{
	const struct range *range =
		previous ? enclosing(ranges, previous) : ranges_floor(ranges, address);

	for (; range && range->reach > address; range = enclosing(ranges, range))
		if (range->end > address)
			return range;
	return NULL;
}

u32 ranges_highest(struct ranges *ranges, u64 address)
{
	const struct range *range = NULL;
	u32 highest = RANGE_NONE;

	while ((range = ranges_next(ranges, address, range)))
		if (highest == RANGE_NONE || range->value > highest)
			highest = range->value;
	return highest;
}

void ranges_release(struct ranges *ranges)
{
	vec_release(&ranges->sorted);
	ranges->indexed = 0;
}
