/* The containers, each against a plain array that does the same job slowly. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/unit/dice.h"
#include "tpprof/base/cursor.h"
#include "tpprof/base/error.h"
#include "tpprof/base/intern.h"
#include "tpprof/base/map.h"

#define KEYS 200

static void check_map(const struct map *map, const u64 *keys, const u64 *values)
{
	u64 expected_sum = 0, sum = 0;
	size_t count = 0;

	for (size_t i = 0; i < KEYS; i++) {
		const struct map_slot *slot = map_find(map, keys[i]);

		assert_int_equal(slot ? slot->number : 0, values[i]);
		count += !!values[i];
		expected_sum += values[i] ? keys[i] ^ values[i] : 0;
	}
	map_for_each(slot, map)
		sum += slot->key ^ slot->number;
	assert_int_equal(map->count, count);
	assert_int_equal(sum, expected_sum);
}

static void test_map_follows_insertions_and_removals(UNUSED void **state)
{
	u64 keys[KEYS] = { 0, UINT64_MAX }, values[KEYS] = { 0 };
	struct dice dice = { 1 };
	struct map map = { 0 };

	for (u64 i = 2; i < KEYS; i++)
		keys[i] = i << roll_below(&dice, 5) * 12;
	for (int step = 0; step < 4000; step++) {
		size_t i = roll_below(&dice, KEYS);
		bool filling = step / 1000 % 2 == 0;

		if (roll_below(&dice, 4) ? filling : !filling) {
			struct map_slot *slot = map_insert(&map, keys[i]);

			assert_int_equal(slot->number, values[i]);
			slot->number = values[i] = roll(&dice) | 1;
		} else {
			map_remove(&map, keys[i]);
			values[i] = 0;
		}
		check_map(&map, keys, values);
	}
	map_release(&map);
	assert_null(map_next(&map, NULL));
}

static void test_interning_gives_dense_and_lasting_ids(UNUSED void **state)
{
	struct {
		u8 bytes[6];
		size_t size;
		const void *stored;
	} seen[1100], key;
	struct intern_table table = { 0 };
	struct dice dice = { 2 };
	u32 count = 0;

	for (int step = 0; step < 5000; step++) {
		u32 id = 0;

		/* Of three byte values, so that keys repeat and are prefixes of each other. */
		key.size = roll_below(&dice, sizeof(key.bytes) + 1);
		for (size_t i = 0; i < key.size; i++)
			key.bytes[i] = (u8)roll_below(&dice, 3);
		while (id < count && (seen[id].size != key.size ||
				      memcmp(seen[id].bytes, key.bytes, key.size) != 0))
			id++;
		assert_int_equal(intern_find(&table, key.bytes, key.size),
				 id < count ? id : INTERN_NONE);
		assert_int_equal(intern(&table, key.bytes, key.size), id);
		key.stored = intern_data(&table, id);
		if (id == count)
			seen[count++] = key;
		assert_ptr_equal(key.stored, seen[id].stored);
		assert_int_equal((uintptr_t)key.stored % 8, 0);
		assert_int_equal(((const u8 *)key.stored)[key.size], 0);
	}
	assert_int_equal(intern_count(&table), count);
	assert_ptr_equal(intern_string(&table, "main"), intern_string(&table, (char[]){ "main" }));
	intern_release(&table);
}

static void test_arena_objects_are_zeroed_and_apart(UNUSED void **state)
{
	struct arena arena = { 0 };
	struct dice dice = { 3 };
	size_t sizes[250];
	u8 *objects[250];

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		sizes[i] = roll_below(&dice, 1U << roll_below(&dice, 16));
		objects[i] = arena_alloc(&arena, sizes[i]);
		assert_int_equal((uintptr_t)objects[i] % 8, 0);
		for (size_t at = 0; at < sizes[i]; at++)
			assert_int_equal(objects[i][at], 0);
		memset(objects[i], (int)i + 1, sizes[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		for (size_t at = 0; at < sizes[i]; at++)
			assert_int_equal(objects[i][at], i + 1);
	arena_release(&arena);
}

static int descending(const void *a, const void *b)
{
	return COMPARE(*(const int *)b, *(const int *)a);
}

static void test_vector(UNUSED void **state)
{
	VEC(int) numbers = { 0 };
	int expected = 1000;

	vec_sort(&numbers, descending);
	for (int i = 1; i <= 1000; i++)
		vec_push(&numbers, i);
	vec_sort(&numbers, descending);
	vec_for_each(number, &numbers)
		assert_int_equal(*number, expected--);
	assert_int_equal(expected, 0);
	vec_resize(&numbers, 1);
	vec_resize(&numbers, 2);
	assert_memory_equal(numbers.items, ((int[]){ 1000, 0 }), 2 * sizeof(int));
	vec_release(&numbers);
}

static void test_cursor_reads_either_byte_order(UNUSED void **state)
{
	const u8 bytes[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 'a', 0 };
	struct cursor big = cursor_over(bytes, sizeof(bytes)), little = big;

	big.swap = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
	little.swap = !big.swap;
	assert_int_equal(cursor_u16(&big), 0x0102);
	assert_int_equal(cursor_u32(&big), 0x03040506);
	assert_int_equal(cursor_u64(&big), 0x0708090a0b0c0d0e);
	assert_string_equal(cursor_string(&big), "a");
	assert_false(big.overrun);
	assert_int_equal(cursor_u32(&little), 0x04030201);
}

static void test_cursor_overruns_for_good(UNUSED void **state)
{
	const struct cursor whole = cursor_over("abcdefg", 7);
	struct cursor cursor = whole;

	assert_int_equal(cursor_u64(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.overrun && cursor_part(&cursor, 0).overrun);
	cursor = whole;
	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.overrun);
	cursor = whole;
	assert_null(cursor_array(&cursor, 1ULL << 61, 8));
	cursor = whole;
	assert_int_equal(cursor_part(&cursor, 8).left, 0);
}

static void test_errors_gather_context(UNUSED void **state)
{
	struct error *error = error_context(error_errno(2, "cannot open %s", "x"), "step %d", 1);
	struct notices notices = { 0 };

	assert_int_equal(error->errnum, 2);
	assert_null(error_remedy(error_context(NULL, "a"), "b"));
	notices_add_error(&notices, error_remedy(error, "make it"));
	assert_string_equal(notices_take(&notices),
			    "step 1: cannot open x: No such file or directory; make it");
	assert_null(notices_take(&notices));
	notices_release(&notices);
}

static void test_notices_are_distinct_and_bounded(UNUSED void **state)
{
	struct notices notices = { 0 };

	for (int i = 0; i < 2 * NOTICES_MAX; i++)
		notices_add(&notices, "%d", i / 2);
	assert_int_equal(notices.omitted, 0);
	notices_add(&notices, "one too many");
	assert_int_equal(notices.lines.count, NOTICES_MAX);
	assert_int_equal(notices.omitted, 1);
	notices_release(&notices);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_map_follows_insertions_and_removals),
		cmocka_unit_test(test_interning_gives_dense_and_lasting_ids),
		cmocka_unit_test(test_arena_objects_are_zeroed_and_apart),
		cmocka_unit_test(test_vector),
		cmocka_unit_test(test_cursor_reads_either_byte_order),
		cmocka_unit_test(test_cursor_overruns_for_good),
		cmocka_unit_test(test_errors_gather_context),
		cmocka_unit_test(test_notices_are_distinct_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
