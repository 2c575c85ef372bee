/* The JSON writer's commas, also across a flush and for text that is written ahead. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <math.h>
#include <unistd.h>

#include "tpprof/base/json.h"

static void test_commas_and_lines(void **state UNUSED)
{
	AUTO(out_release) struct outbuf out = { 0 }, members = { 0 };

	json_string(&members, "text", "ends in [");
	json_null(&members, "none");
	json_open(&out, NULL, '{');
	json_splice(&out, members.data, members.size);
	json_open(&out, "list", '[');
	for (int i = -1; i < 1; i++) {
		json_wrap(&out, 1);
		json_s64(&out, NULL, i);
	}
	json_close(&out, ']');
	json_double(&out, "ratio", "%.2f", INFINITY);
	json_finish(&out, '}');
	json_address(&out, NULL, 255);
	assert_string_equal(out_cstr(&out), "{\"text\": \"ends in [\", \"none\": null, "
					    "\"list\": [-1,\n 0], \"ratio\": null}\n\"0xff\"");
}

static void test_a_flush_keeps_the_comma(void **state UNUSED)
{
	AUTO(out_release) struct outbuf out = { 0 };
	char text[32] = "";
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	out_to_fd(&out, ends[1]);
	out.compact_json = true;
	json_open(&out, NULL, '{');
	assert_null(out_flush(&out));
	json_u64(&out, "a", 1);
	assert_null(out_flush(&out));
	json_bool(&out, "b", true);
	assert_null(out_flush(&out));
	assert_true(read(ends[0], text, sizeof(text) - 1) > 0);
	assert_string_equal(text, "{\"a\":1,\"b\":true");
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_commas_and_lines),
		cmocka_unit_test(test_a_flush_keeps_the_comma),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
