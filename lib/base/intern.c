/* Interning of byte strings. */
#include "tpprof/base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The hash beside the id settles nearly every mismatch without touching the key. */
struct intern_slot {
	u32 hash;
	u32 id_plus_one;
};

static struct intern_slot *probe(const struct intern_table *table, u32 hash, const void *data,
				 size_t size)
{
	size_t mask = table->capacity - 1;

	for (size_t i = hash & mask;; i = (i + 1) & mask) {
		struct intern_slot *slot = &table->slots[i];
		const struct interned *key;

		if (!slot->id_plus_one)
			return slot;
		if (slot->hash != hash)
			continue;
		key = &table->keys.items[slot->id_plus_one - 1];
		if (key->size == size && (!size || !memcmp(key->data, data, size)))
			return slot;
	}
}

static void grow(struct intern_table *table)
{
	size_t capacity = MAX(16, table->capacity * 2);
	struct intern_slot *slots = mem_array(capacity, sizeof(*slots));

	for (size_t from = 0; from < table->capacity; from++) {
		size_t to = table->slots[from].hash & (capacity - 1);

		if (!table->slots[from].id_plus_one)
			continue;
		while (slots[to].id_plus_one)
			to = (to + 1) & (capacity - 1);
		slots[to] = table->slots[from];
	}
	free(table->slots);
	table->slots = slots;
	table->capacity = capacity;
}

u32 intern(struct intern_table *table, const void *data, size_t size)
{
	u32 hash = (u32)XXH3_64bits(data, size);
	struct intern_slot *slot;

	if (table->keys.count >= table->capacity / 2)
		grow(table);
	slot = probe(table, hash, data, size);
	if (!slot->id_plus_one) {
		if (size > UINT32_MAX || table->keys.count == INTERN_NONE - 1)
			out_of_memory();
		vec_push(&table->keys,
			 (struct interned){ arena_copy(&table->bytes, data, size), (u32)size });
		*slot = (struct intern_slot){ hash, intern_count(table) };
	}
	return slot->id_plus_one - 1;
}

u32 intern_find(const struct intern_table *table, const void *data, size_t size)
{
	if (!table->capacity)
		return INTERN_NONE;
	return probe(table, (u32)XXH3_64bits(data, size), data, size)->id_plus_one - 1;
}

const char *intern_string(struct intern_table *table, const char *text)
{
	return intern_data(table, intern(table, text, strlen(text)));
}

void intern_release(struct intern_table *table)
{
	vec_release(&table->keys);
	free(table->slots);
	arena_release(&table->bytes);
	*table = (struct intern_table){ 0 };
}
