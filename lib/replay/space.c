/* Address spaces, as sorted arrays that are copied on write. */
#include "lib/replay/space.h"

#define PIECES_MAX 3 /* a new mapping, and what it leaves of others on either side */

struct space *space_share(struct space *space)
{
	if (space)
		space->users++;
	return space;
}

void space_drop(struct space *space)
{
	if (!space || --space->users)
		return;
	free(space->storage);
	free(space);
}

/* Moves the mappings of @from to the middle of new storage for @space. */
static void rehouse(struct space *space, const struct space *from)
{
	size_t count = from ? from->mappings.count : 0, margin = count / 2 + PIECES_MAX;
	struct mapping *storage = mem_array(count + 2 * margin, sizeof(*storage));

	if (count)
		memcpy(storage + margin, from->mappings.items, count * sizeof(*storage));
	free(space->storage);
	space->storage = storage;
	space->storage_end = storage + count + 2 * margin;
	space->mappings.items = storage + margin;
	space->mappings.count = count;
}

static struct space *own(struct space *shared)
{
	struct space *copy;

	if (shared && shared->users == 1)
		return shared;
	copy = mem_new(struct space);
	copy->users = 1;
	copy->has_jit_code = shared && shared->has_jit_code;
	rehouse(copy, shared);
	space_drop(shared);
	return copy;
}

/* The index of the first mapping that ends after @address. */
static size_t first_ending_after(const struct space *space, u64 address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (space->mappings.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Puts @count @pieces in the place of the mappings from @first up to @last. */
static void splice(struct space *space, size_t first, size_t last, const struct mapping *pieces,
		   size_t count)
{
	size_t after = space->mappings.count - last;
	ptrdiff_t growth = (ptrdiff_t)count - (ptrdiff_t)(last - first);
	struct mapping *items = space->mappings.items;

	if (items - space->storage < growth ||
	    space->storage_end - (items + space->mappings.count) < growth) {
		rehouse(space, space);
		items = space->mappings.items;
	}
	if (first < after)
		space->mappings.items = memmove(items - growth, items, first * sizeof(*items));
	else
		memmove(items + first + count, items + last, after * sizeof(*items));
	memcpy(space->mappings.items + first, pieces, count * sizeof(*items));
	space->mappings.count = first + count + after;
}

/* Removes what lies in the range of @mapping, and if @keep puts that there. */
static void replace(struct space *space, struct mapping mapping, bool keep)
{
	size_t first = first_ending_after(space, mapping.start), last = first, count = 0;
	const struct mapping *items = space->mappings.items;
	struct mapping pieces[PIECES_MAX];

	while (last < space->mappings.count && items[last].start < mapping.end)
		last++;

	if (first < last && items[first].start < mapping.start) {
		pieces[count] = items[first];
		pieces[count++].end = mapping.start;
	}
	if (keep)
		pieces[count++] = mapping;
	if (first < last && items[last - 1].end > mapping.end) {
		pieces[count] = items[last - 1];
		pieces[count++].start = mapping.end;
	}
	splice(space, first, last, pieces, count);
}

void space_map(struct space **space, struct mapping mapping, u64 version)
{
	*space = own(*space);
	replace(*space, mapping, true);
	(*space)->version = version;
}

void space_unmap(struct space **space, u64 start, u64 end)
{
	*space = own(*space);
	replace(*space, (struct mapping){ .start = start, .end = end }, false);
}

const struct mapping *space_next(const struct space *space, u64 address)
{
	size_t index = space ? first_ending_after(space, address) : 0;

	return space && index < space->mappings.count ? &space->mappings.items[index] : NULL;
}

const struct mapping *space_previous(const struct space *space, u64 address)
{
	size_t index = space ? first_ending_after(space, address) : 0;

	return index ? &space->mappings.items[index - 1] : NULL;
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	const struct mapping *next = space_next(space, address);

	return next && next->start <= address ? next : NULL;
}

bool space_overlaps(const struct space *space, struct mapping mapping)
{
	size_t index = space ? first_ending_after(space, mapping.start) : 0;

	return space && index < space->mappings.count &&
	       space->mappings.items[index].start < mapping.end;
}
