/* A growable array, ready when zeroed. Growing it moves its items. */
#pragma once

#include "tpprof/base/mem.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

ALLOCATES void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, wanted)                                                                   \
	((void)((!(vec)->items || (wanted) > (vec)->capacity) &&                                   \
		((vec)->items =                                                                    \
			 vec_grow((vec)->items, &(vec)->capacity, (wanted), vec_item_size(vec)))))

/* Appends a value, which may be a compound literal and must not mention @vec. */
#define vec_push(vec, ...)                                                                         \
	(vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

/* Sets the count; any new items are zeroed. */
#define vec_resize(vec, wanted)                                                                    \
	do {                                                                                       \
		size_t vec_wanted = (wanted);                                                      \
		vec_reserve(vec, vec_wanted);                                                      \
		if (vec_wanted > (vec)->count)                                                     \
			memset((vec)->items + (vec)->count, 0,                                     \
			       (vec_wanted - (vec)->count) * vec_item_size(vec));                  \
		(vec)->count = vec_wanted;                                                         \
	} while (0)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

/* Declares @item as a pointer to each item in turn. */
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)

#define vec_release(vec)                                                                           \
	(free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))
