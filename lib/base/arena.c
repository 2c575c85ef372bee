/* Bump allocation from chunks that grow with the arena. */
#include "tpprof/base/arena.h"

#define CHUNK_MIN (1 * KIB)
#define CHUNK_MAX (1 * MIB)

struct arena_chunk {
	struct arena_chunk *older;
	u64 bytes[];
};

static void *add_chunk(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = mem_array(1, sizeof(*chunk) + size);

	chunk->older = arena->chunks;
	arena->chunks = chunk;
	arena->total += size;
	return chunk->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	void *object;

	if (size > SIZE_MAX / 2)
		out_of_memory();
	size = ALIGN_UP(MAX(size, 1), sizeof(u64));
	if (size > arena->left) {
		size_t chunk_size = MIN(MAX(arena->total, CHUNK_MIN), CHUNK_MAX);

		/* A large object would waste the rest of the current chunk. */
		if (size > chunk_size / 4)
			return add_chunk(arena, size);
		arena->next = add_chunk(arena, chunk_size);
		arena->left = chunk_size;
	}
	object = arena->next;
	arena->next += size;
	arena->left -= size;
	return object;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

void arena_release(struct arena *arena)
{
	while (arena->chunks) {
		struct arena_chunk *chunk = arena->chunks;

		arena->chunks = chunk->older;
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}
