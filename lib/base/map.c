/* Open addressing with linear probing, at most half full. */
#include "tpprof/base/map.h"

#include "tpprof/base/mem.h"

static struct map_slot *free_slot(const struct map *map, u64 key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(8, old.capacity * 2);
	map->slots = mem_array(map->capacity + 1, sizeof(*map->slots));
	map_for_each(slot, &old)
		*(slot->key ? free_slot(map, slot->key) : &map->slots[map->capacity]) = *slot;
	free(old.slots);
}

struct map_slot *map_insert(struct map *map, u64 key)
{
	struct map_slot *slot = map_find(map, key);

	if (slot)
		return slot;
	if (map->count >= map->capacity / 2)
		grow(map);
	map->count++;
	map->has_zero |= !key;
	slot = key ? free_slot(map, key) : &map->slots[map->capacity];
	*slot = (struct map_slot){ .key = key };
	return slot;
}

void map_remove(struct map *map, u64 key)
{
	struct map_slot *slot = map_find(map, key);
	size_t mask = map->capacity - 1, hole;

	if (!slot)
		return;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return;
	}
	/* Move back each later key whose search would otherwise stop at the hole. */
	hole = (size_t)(slot - map->slots);
	for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].key = 0;
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
	size_t i = slot ? (size_t)(slot - map->slots) + 1 : 0;

	for (; i < map->capacity; i++)
		if (map->slots[i].key)
			return &map->slots[i];
	return i == map->capacity && map->has_zero ? &map->slots[i] : NULL;
}

void map_release(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
