/* Text in and out: numbers against printf, escaping on random bytes, units and word lists. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/dice.h"
#include "tpprof/base/escape.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "tpprof/base/words.h"

#define assert_writes(function, expected, ...)                                                     \
	do {                                                                                       \
		struct outbuf written = { 0 };                                                     \
		function(&written, __VA_ARGS__);                                                   \
		assert_string_equal(out_cstr(&written), expected);                                 \
		out_release(&written);                                                             \
	} while (0)

static void test_numbers_equal_printf(UNUSED void **state)
{
	const u64 edges[] = { 0, 9, 10, INT64_MAX, 1ULL << 63, UINT64_MAX };
	struct outbuf ours = { 0 }, theirs = { 0 };
	struct dice dice = { 1 };

	for (size_t i = 0; i < 5000; i++) {
		u64 value = i < ARRAY_SIZE(edges) ? edges[i] : roll_any_size(&dice);
		int width = (int)roll_below(&dice, 30);

		out_u64(&ours, value);
		out_s64(&ours, (s64)-value);
		out_hex(&ours, value);
		out_padded(&ours, value, 8, width, '0');
		out_padded(&ours, value, 10, width, ' ');
		out_printf(&theirs, "%llu%lld%llx%0*llo%*llu", value, (s64)-value, value, width,
			   value, width, value);
	}
	assert_string_equal(out_cstr(&ours), out_cstr(&theirs));
	out_release(&ours);
	out_release(&theirs);
}

static void test_descriptor_gets_every_byte(UNUSED void **state)
{
	int fd = memfd_create("output", 0);
	struct outbuf out, copy = { 0 };
	struct dice dice = { 2 };
	struct error *error;
	char *written;

	out_to_fd(&out, fd);
	for (int i = 0; i < 100; i++) {
		int width = (int)roll_below(&dice, 1U << roll_below(&dice, 18));

		out_printf(&out, "%*d", width, i);
		out_printf(&copy, "%*d", width, i);
	}
	assert_null(out_flush(&out));
	lseek(fd, 0, SEEK_SET);
	assert_null(read_fd(fd, copy.size, &written, NULL));
	assert_string_equal(written, out_cstr(&copy));
	free(written);
	lseek(fd, 0, SEEK_SET);
	error = read_fd(fd, copy.size - 1, &written, NULL);
	assert_int_equal(error->errnum, EFBIG);
	error_free(error);
	close(fd);
	out_release(&out);
	out_release(&copy);
}

static void test_failed_write_is_remembered(UNUSED void **state)
{
	struct error *error;
	struct outbuf out;

	out_to_fd(&out, open("/dev/full", O_WRONLY));
	for (int i = 0; i < 1000; i++)
		out_repeat(&out, 'x', 1000);
	assert_in_range(out.capacity, 1, 128 * KIB);
	error = out_flush(&out);
	assert_int_equal(error->errnum, ENOSPC);
	error_free(error);
	close(out.fd);
	out_release(&out);
}

static void test_escapes(UNUSED void **state)
{
	assert_writes(out_text, "\\x1b[2J\\n\\t\\x7f", "\033[2J\n\t\177");
	assert_writes(out_text, "é漢😀", "é漢😀");
	/* A C1 control, a line separator, an overlong slash, a surrogate and a cut character. */
	assert_writes(out_text, "\\xc2\\x9b\\xe2\\x80\\xa8\\xc0\\xaf\\xed\\xa0\\x80\\xe6\\xbc",
		      "\xc2\x9b\xe2\x80\xa8\xc0\xaf\xed\xa0\x80\xe6\xbc");
	assert_writes(out_json, "\"\\u003c/script>\\\"\\\\\\n\\u0001\\\\xff\"",
		      "</script>\"\\\n\1\xff");
	assert_writes(out_json, "null", NULL);
	assert_writes(out_markup, "&lt;a b=&quot;&#39;&gt;&amp;\\n", "<a b=\"'>&\n");
	assert_writes(out_csv, "a;b", "a;b", ",");
	assert_writes(out_csv, "\"a,\"\"b\"", "a,\"b", ",");
	assert_writes(out_text_column, "漢\\n  ", "漢\n", 6);
	assert_writes(out_text_column, "   e\xcc\x81", "e\xcc\x81", -4);
}

static void test_any_bytes_become_plain_text(UNUSED void **state)
{
	struct dice dice = { 3 };

	for (int i = 0; i < 20000; i++) {
		struct outbuf out = { 0 };
		char text[12] = { 0 };
		const char *at;

		roll_bytes(&dice, text, roll_below(&dice, sizeof(text)));
		out_text(&out, text);
		assert_int_equal(text_width(text), text_width(out_cstr(&out)));
		out_json(&out, text);
		out_markup(&out, text);
		for (at = out_cstr(&out); *at; at += glyph_at(at, strlen(at)).bytes)
			assert_true(glyph_at(at, strlen(at)).printable);
		assert_ptr_equal(at, out.data + out.size);
		out_release(&out);
	}
}

static void assert_refused(struct error *error, const char *cause)
{
	assert_non_null(error);
	assert_true(error->is_usage);
	assert_non_null(strstr(error->cause, cause));
	error_free(error);
}

static void test_durations(UNUSED void **state)
{
	const char *const spellings[] = { "1.5s",      "1500ms",      " 1500 MS\r\n",
					  "1500000µs", "0.025min",    ".025m",
					  "1500",      "1.5 seconds", "1500000000ns" };
	u64 time;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_null(parse_duration(spellings[i], NSEC_PER_MSEC, &time));
		assert_int_equal(time, 1500 * NSEC_PER_MSEC);
	}
	assert_null(parse_duration("0", 0, &time));
	assert_null(parse_duration("18446744073.709551615s", 0, &time));
	assert_int_equal(time, UINT64_MAX);
	assert_refused(parse_duration("18446744073.709551616s", 0, &time), "too long");
	assert_refused(parse_duration("5", 0, &time), "no unit");
	assert_refused(parse_duration("-1s", 0, &time), "not a time");
	assert_refused(parse_duration("1,5s", 0, &time), "not a time");
	assert_refused(parse_duration("1s 2", 0, &time), "not a time");
	assert_refused(parse_duration("", 1, &time), "not a time");
}

static void test_numbers_and_sizes(UNUSED void **state)
{
	u64 value;

	assert_null(parse_u64(" 010 ", &value));
	assert_int_equal(value, 10);
	assert_null(parse_u64("0XfF", &value));
	assert_int_equal(value, 255);
	assert_refused(parse_u64("-1", &value), "not a whole number");
	assert_refused(parse_u64("0x", &value), "not a whole number");
	assert_refused(parse_u64("18446744073709551616", &value), "too large");
	assert_null(parse_size("1.5 MiB", &value));
	assert_int_equal(value, 1536 * KIB);
	assert_refused(parse_size("16777216T", &value), "too large");
	assert_refused(parse_size("1x", &value), "not a size");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(format_count(999).text, "999");
	assert_string_equal(format_size(1536 * KIB).text, "1.5 MiB");
}

static void test_printed_duration_reads_back(UNUSED void **state)
{
	struct dice dice = { 4 };

	for (int i = 0; i < 20000; i++) {
		u64 time = roll_any_size(&dice) / 2, parsed;
		struct short_text printed = format_duration(time);

		assert_in_range(strlen(printed.text), 4, 8);
		assert_null(parse_duration(printed.text, 0, &parsed));
		assert_in_range(parsed, time - time / 199, time + time / 199);
	}
}

static void test_word_lists(UNUSED void **state)
{
	struct words words = { 0 };
	char *joined;

	words_split(&words, " a, b c ,,d\r\n;", ",;");
	joined = words_join(&words, "|");
	assert_string_equal(joined, "a|b c|d");
	assert_false(words_contain(&words, "b"));
	free(joined);
	words_release(&words);
}

static void test_suggestions(UNUSED void **state)
{
	const char *const known[] = {
		"sched", "signal", "open", "openat", "opens", "sched_switch"
	};
	const char *const cases[][2] = {
		{ "shed", "sched" },          { "SINGAL", "signal" },
		{ "switch", "sched_switch" }, { "opena", "open, openat or opens" },
		{ "zzz", "nothing" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct nearest nearest = { .wanted = cases[i][0] };
		char *guess;

		for (size_t j = 0; j < ARRAY_SIZE(known); j++)
			nearest_offer(&nearest, known[j]);
		guess = nearest_finish(&nearest);
		assert_string_equal(guess ?: "nothing", cases[i][1]);
		free(guess);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_equal_printf),
		cmocka_unit_test(test_descriptor_gets_every_byte),
		cmocka_unit_test(test_failed_write_is_remembered),
		cmocka_unit_test(test_escapes),
		cmocka_unit_test(test_any_bytes_become_plain_text),
		cmocka_unit_test(test_durations),
		cmocka_unit_test(test_numbers_and_sizes),
		cmocka_unit_test(test_printed_duration_reads_back),
		cmocka_unit_test(test_word_lists),
		cmocka_unit_test(test_suggestions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
