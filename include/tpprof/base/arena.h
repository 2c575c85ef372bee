/* Memory for many small objects that die together. Ready when zeroed. */
#pragma once

#include "tpprof/base/mem.h"

struct arena {
	struct arena_chunk *chunks;
	char *next;
	size_t left;
	size_t total; /* bytes taken from malloc */
};

/* Zeroed, aligned to 8, and never moved. */
ALLOCATES void *arena_alloc(struct arena *arena, size_t size);
/* A copy with a NUL after it. */
ALLOCATES void *arena_copy(struct arena *arena, const void *data, size_t size);
ALLOCATES char *arena_strdup(struct arena *arena, const char *text);
void arena_release(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
