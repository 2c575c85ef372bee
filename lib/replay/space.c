/* Address spaces, as sorted lists of chunks. A chunk never changes, so any number may share it. */
#include "lib/replay/space.h"

#define CHUNK_MAX 64
#define PIECES_MAX 3 /* a new mapping, and what it leaves of others on either side */

/* Never empty. */
struct mapping_chunk {
	u32 users, count;
	struct mapping items[];
};

struct mapping_position {
	size_t chunk, item;
};

static void chunk_drop(struct mapping_chunk *chunk)
{
	if (!--chunk->users)
		free(chunk);
}

static const struct mapping *last_of(const struct mapping_chunk *chunk)
{
	return &chunk->items[chunk->count - 1];
}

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
	vec_for_each(chunk, &space->chunks)
		chunk_drop(*chunk);
	vec_release(&space->chunks);
	free(space);
}

static struct space *own(struct space *shared)
{
	struct space *copy;

	if (shared && shared->users == 1)
		return shared;
	copy = mem_new(struct space);
	copy->users = 1;
	if (!shared)
		return copy;
	copy->has_jit_code = shared->has_jit_code;
	vec_for_each(chunk, &shared->chunks) {
		(*chunk)->users++;
		vec_push(&copy->chunks, *chunk);
	}
	space_drop(shared);
	return copy;
}

/* If no mapping ends after @address, the position's chunk is one past the last. */
static struct mapping_position first_ending_after(const struct space *space, u64 address)
{
	struct mapping_position low = { 0 };
	size_t high = space->chunks.count;
	const struct mapping_chunk *chunk;

	while (low.chunk < high) {
		size_t middle = (low.chunk + high) / 2;

		if (last_of(space->chunks.items[middle])->end > address)
			high = middle;
		else
			low.chunk = middle + 1;
	}
	if (low.chunk == space->chunks.count)
		return low;
	chunk = space->chunks.items[low.chunk];
	for (high = chunk->count - 1; low.item < high;) {
		size_t middle = (low.item + high) / 2;

		if (chunk->items[middle].end > address)
			high = middle;
		else
			low.item = middle + 1;
	}
	return low;
}

/* Puts @count @mappings, in new chunks, in the place of the chunks from @first up to @end. */
static void splice(struct space *space, size_t first, size_t end, const struct mapping *mappings,
		   size_t count)
{
	size_t added = (count + CHUNK_MAX - 1) / CHUNK_MAX, after = space->chunks.count - end;

	for (size_t i = first; i < end; i++)
		chunk_drop(space->chunks.items[i]);
	vec_reserve(&space->chunks, first + added + after + 1);
	memmove(space->chunks.items + first + added, space->chunks.items + end,
		after * sizeof(struct mapping_chunk *));
	space->chunks.count = first + added + after;
	for (size_t i = 0; i < added; i++) {
		size_t from = count * i / added, size = count * (i + 1) / added - from;
		struct mapping_chunk *chunk =
			mem_array(1, sizeof(*chunk) + size * sizeof(*mappings));

		chunk->users = 1;
		chunk->count = (u32)size;
		memcpy(chunk->items, mappings + from, size * sizeof(*mappings));
		space->chunks.items[first + i] = chunk;
	}
}

/* Removes what lies in the range of @mapping, and if @keep puts that there. */
static void replace(struct space *space, struct mapping mapping, bool keep)
{
	struct mapping kept[2 * CHUNK_MAX + PIECES_MAX];
	size_t first, last, count = 0;
	const struct mapping_chunk *chunk;

	if (!space->chunks.count) {
		splice(space, 0, 0, &mapping, keep);
		return;
	}
	first = MIN(first_ending_after(space, mapping.start).chunk, space->chunks.count - 1);
	last = MIN(first_ending_after(space, mapping.end).chunk, space->chunks.count - 1);
	chunk = space->chunks.items[first];
	for (u32 i = 0; i < chunk->count && chunk->items[i].start < mapping.start; i++) {
		kept[count] = chunk->items[i];
		kept[count++].end = MIN(chunk->items[i].end, mapping.start);
	}
	if (keep)
		kept[count++] = mapping;
	chunk = space->chunks.items[last];
	for (u32 i = 0; i < chunk->count; i++) {
		if (chunk->items[i].end <= mapping.end)
			continue;
		kept[count] = chunk->items[i];
		kept[count++].start = MAX(chunk->items[i].start, mapping.end);
	}
	splice(space, first, last + 1, kept, count);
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
	struct mapping_position next;

	if (!space)
		return NULL;
	next = first_ending_after(space, address);
	return next.chunk < space->chunks.count ? &space->chunks.items[next.chunk]->items[next.item]
						: NULL;
}

const struct mapping *space_previous(const struct space *space, u64 address)
{
	struct mapping_position next;

	if (!space)
		return NULL;
	next = first_ending_after(space, address);
	if (next.item)
		return &space->chunks.items[next.chunk]->items[next.item - 1];
	return next.chunk ? last_of(space->chunks.items[next.chunk - 1]) : NULL;
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	const struct mapping *next = space_next(space, address);

	return next && next->start <= address ? next : NULL;
}

bool space_overlaps(const struct space *space, struct mapping mapping)
{
	const struct mapping *next = space_next(space, mapping.start);

	return next && next->start < mapping.end;
}
