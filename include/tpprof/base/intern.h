/*
 * Gives each distinct byte string a dense id, counting from 0 in order of arrival. With a vector
 * indexed by that id, it is the hash table for keys of any shape. Ready when zeroed.
 */
#pragma once

#include "tpprof/base/arena.h"
#include "tpprof/base/vec.h"

struct interned {
	const void *data; /* aligned to 8, followed by a NUL, and never moved */
	u32 size;
};

struct intern_table {
	VEC(struct interned) keys;
	struct intern_slot *slots;
	size_t capacity;
	struct arena bytes;
};

#define INTERN_NONE UINT32_MAX

/* A key is new if its id equals the count before the call. Structs must have no padding. */
u32 intern(struct intern_table *table, const void *data, size_t size);
/* The id, or INTERN_NONE. */
u32 intern_find(const struct intern_table *table, const void *data, size_t size);
/* The table's own copy of @text: equal strings give equal pointers. */
const char *intern_string(struct intern_table *table, const char *text);
void intern_release(struct intern_table *table);

static inline u32 intern_count(const struct intern_table *table)
{
	return (u32)table->keys.count;
}

static inline const void *intern_data(const struct intern_table *table, u32 id)
{
	return table->keys.items[id].data;
}

static inline u32 intern_size(const struct intern_table *table, u32 id)
{
	return table->keys.items[id].size;
}
