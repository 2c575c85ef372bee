/* Address spaces against an array with a cell for each address. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/replay/space.h"
#include "tests/unit/dice.h"

#define ADDRESSES 400

struct model {
	struct space *space;
	u64 biases[ADDRESSES]; /* 0 where nothing is mapped */
};

static void check(const struct model *model)
{
	const struct mapping *previous = NULL;

	for (u64 address = 0; address < ADDRESSES; address++) {
		const struct mapping *mapping = space_find(model->space, address);

		assert_int_equal(mapping ? mapping->bias : 0, model->biases[address]);
		assert_ptr_equal(space_previous(model->space, address), previous);
		if (mapping && mapping->end == address + 1)
			previous = mapping;
	}
}

static void test_mappings_replace_what_they_overlap_in_their_own_process(UNUSED void **state)
{
	struct model models[2] = { 0 };
	struct dice dice = { 1 };

	for (u64 version = 1; version < 2000; version++) {
		struct model *model = &models[version % 2], *other = &models[!(version % 2)];
		u64 start = roll_below(&dice, ADDRESSES);
		u64 length = 1 + roll_below(&dice, version % 50 ? 3 : 200);
		u64 end = MIN(start + length, ADDRESSES);

		if (version % 301 == 0) {
			space_drop(model->space);
			*model = *other;
			space_share(model->space);
		}
		space_map(&model->space, (struct mapping){ start, end, version, NULL }, version);
		for (u64 address = start; address < end; address++)
			model->biases[address] = version;
		check(model);
		check(other);
	}
	space_drop(models[0].space);
	space_drop(models[1].space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_mappings_replace_what_they_overlap_in_their_own_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
