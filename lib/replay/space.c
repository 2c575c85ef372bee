/* Address spaces, as sorted arrays that are copied on write. */
#include "lib/replay/space.h"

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
	vec_release(&space->mappings);
	free(space);
}

static struct space *own(struct space *shared)
{
	struct space *copy;

	if (shared && shared->users == 1)
		return shared;
	copy = mem_new(struct space);
	copy->users = 1;
	for (size_t i = 0; shared && i < shared->mappings.count; i++)
		vec_push(&copy->mappings, shared->mappings.items[i]);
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

void space_map(struct space **space_pointer, struct mapping mapping, u64 version)
{
	struct space *space = *space_pointer = own(*space_pointer);
	size_t first = first_ending_after(space, mapping.start), last = first, count = 0;
	struct mapping pieces[3], *items;

	vec_reserve(&space->mappings, space->mappings.count + 2);
	items = space->mappings.items;
	while (last < space->mappings.count && items[last].start < mapping.end)
		last++;

	if (first < last && items[first].start < mapping.start) {
		pieces[count] = items[first];
		pieces[count++].end = mapping.start;
	}
	pieces[count++] = mapping;
	if (first < last && items[last - 1].end > mapping.end) {
		pieces[count] = items[last - 1];
		pieces[count++].start = mapping.end;
	}

	memmove(items + first + count, items + last,
		(space->mappings.count - last) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	space->mappings.count += count - (last - first);
	space->version = version;
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	size_t index = space ? first_ending_after(space, address) : 0;

	if (!space || index == space->mappings.count ||
	    space->mappings.items[index].start > address)
		return NULL;
	return &space->mappings.items[index];
}
