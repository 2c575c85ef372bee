/* Formats, their fields and their printing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "tpprof/base/words.h"
#include "tpprof/tracepoint/print.h"

#define FIELD(declaration, offset, size, is_signed)                                                \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define HEAD "name: test\nID: 7\nformat:\n" FIELD("unsigned short common_type", 0, 2, 0) "\n"

static const char fields[] = HEAD FIELD("int number", 4, 4, 1) FIELD("u64 wide", 8, 8, 0)
	FIELD("char comm[4]", 16, 4, 0) FIELD("__data_loc char[] far", 20, 4, 0)
		FIELD("__rel_loc char[] near", 24, 4, 0) FIELD("u8 address[4]", 28, 4, 0);

struct payload {
	u32 type;
	s32 number;
	u64 wide;
	char comm[4];
	u32 far, near;
	u8 address[4];
	char strings[8];
};

/* The name fills its array, and has no NUL. */
static const struct payload usual = {
	7,
	-6,
	0x100000005,
	{ 'n', 'a', 'm', 'e' },
	4 << 16 | 32,
	4 << 16 | 8,
	{ 10, 0, 0, 1 },
	"far\0rel",
};

static struct format *parse(const char *declarations, const char *print)
{
	char *text = mem_printf("%s\nprint fmt: %s\n", declarations, print);
	struct format *format;

	assert_null(format_parse("system", text, &format));
	free(text);
	return format;
}

static void check_bytes(const char *print, const void *payload, u32 size, const char *expected)
{
	struct byte_span raw = { mem_dup(payload, size), size };
	struct format *format = parse(fields, print);
	struct outbuf out = { 0 };

	format_print(format, raw, &out, NULL);
	assert_string_equal(out_cstr(&out), expected);
	out_release(&out);
	format_free(format);
	free((void *)raw.data);
}

static void check(const char *print, const char *expected)
{
	check_bytes(print, &usual, sizeof(usual), expected);
}

static void check_json(const struct format *format, struct byte_span raw, const char *expected)
{
	struct outbuf out = { 0 };

	format_print_json(format, raw, &out);
	assert_string_equal(out_cstr(&out), expected);
	out_release(&out);
}

static void test_numbers_are_as_printf_has_them(void **state UNUSED)
{
	static const char *const conversions[] = {
		"%d",   "%u",    "%x",  "%X",  "%o",   "%5d",    "%-5d|", "%05d", "%+d",  "% d",
		"%.3d", "%8.3x", "%#x", "%#o", "%#8x", "%#010X", "%hd",   "%hhu", "%hhd", "%.0d",
	};
	static const s32 values[] = { 0, 1, -1, 42, -300, 70000, INT32_MAX, INT32_MIN };
	struct payload payload = usual;

	for (size_t i = 0; i < ARRAY_SIZE(conversions); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(values); j++) {
			char *print = mem_printf("\"%s\", REC->number", conversions[i]);
			char *expected = mem_printf(conversions[i], values[j]);

			payload.number = values[j];
			check_bytes(print, &payload, sizeof(payload), expected);
			free(print);
			free(expected);
		}
	}
}

static void test_expressions_follow_c(void **state UNUSED)
{
	check("\"%d %d %d\", 1 + 2 * 3 - 4, REC->number / 4, REC->number % 4", "3 -1 -2");
	check("\"%d %u\", REC->number >> 1, (unsigned int)REC->number >> 28", "-3 15");
	check("\"%d %d\", REC->number < 0, REC->number < 0U", "1 0");
	check("\"%llx %x\", REC->wide & ~1ULL, (u8)REC->wide | 1 << 4", "100000004 15");
	check("\"%s\", REC->number > 0 ? \"up\" : REC->number ? \"down\" : \"level\"", "down");
	check("\"%u %u\", REC->address[3], REC->address[4]", "1 0");
	check("\"%d\", 1 / (REC->number + 6)", "0");
}

static void test_helpers(void **state UNUSED)
{
	check("\"%s\", __print_flags(REC->wide, \"|\", { 1, \"A\" }, { 2, \"B\" }, { 4, \"C\" })",
	      "A|C|0x100000000");
	check("\"%s\", __print_symbolic(REC->address[0], { 10, \"ten\" })", "ten");
	check("\"%s\", __print_symbolic(REC->address[1], { SOME_ENUM, \"guess\" })", "0x0");
	check("\"%s\", __print_hex(REC->address, 1000)", "0a 00 00 01");
	check("\"%*phC\", 2, REC->address", "0a:00");
	check("\"%pI4 %*pbl\", REC->address, 32, REC->address", "10.0.0.1 1,3,24");
}

static void test_strings_wherever_they_lie(void **state UNUSED)
{
	check("\"%s %s %s\", REC->comm, __get_str(far), __get_rel_str(near)", "name far rel");
	check("\"[%-6s][%6s][%.2s]\", REC->comm, REC->comm, REC->comm", "[name  ][  name][na]");
}

static void test_strings_are_escaped(void **state UNUSED)
{
	struct payload payload = usual;

	memcpy(payload.comm, "\033\n\377a", sizeof(payload.comm));
	check_bytes("\"%s\\n\", REC->comm", &payload, sizeof(payload), "\\x1b\\n\\xffa");
}

static void test_what_only_the_kernel_knows(void **state UNUSED)
{
	check("\"%d age=%lu\", REC->number, jiffies - REC->wide", "-6 age=? wide=4294967301");
	check("\"%s\", ({ statements; })", "number=-6 wide=4294967301 comm=name far=far near=rel "
					   "address={0xa,0x0,0x0,0x1}");
}

static void test_location_outside_the_payload(void **state UNUSED)
{
	struct payload payload = usual;

	payload.far = 9 << 16 | 32;
	payload.near = 1 << 16 | 0xffff;
	check_bytes("\"%s\", __get_str(far)", &payload, sizeof(payload),
		    "number=-6 wide=4294967301 comm=name far=(unreadable) near=(unreadable) "
		    "address={0xa,0x0,0x0,0x1}");
}

static void test_short_payload(void **state UNUSED)
{
	struct format *format = parse(fields, "\"\"");

	check_json(
		format, (struct byte_span){ (const u8 *)&usual, 15 },
		"{\"number\": -6, \"wide\": null, \"comm\": null, \"far\": null, \"near\": null, "
		"\"address\": null}");
	format_free(format);
}

/* It reads 16 bytes for %pI6 wherever it is pointed. */
static void test_library_gets_no_field_that_is_too_small(void **state UNUSED)
{
	check("\"%pI6c %pISpc\", REC->address, REC->address", "0a000001 0a000001");
}

static void test_long_relative_string(void **state UNUSED)
{
	struct {
		struct payload head;
		char path[4001];
	} payload = { .head = usual };

	memset(payload.path, 'p', sizeof(payload.path) - 1);
	payload.head.near = sizeof(payload.path) << 16 | (sizeof(usual) - 28);
	check_bytes("\"%s\", __get_rel_str(near)", &payload, sizeof(payload), payload.path);
}

static void test_other_byte_order(void **state UNUSED)
{
	struct metadata *metadata = metadata_new();
	struct payload payload = usual;
	struct formats *formats;

	payload.number = (s32)__builtin_bswap32((u32)usual.number);
	payload.wide = __builtin_bswap64(usual.wide);
	payload.far = __builtin_bswap32(usual.far);
	payload.near = __builtin_bswap32(usual.near);
	metadata->big_endian = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
	metadata_add_format(metadata, "system", fields);
	formats = formats_new(metadata, NULL);
	assert_null(formats_get(formats, 8));
	check_json(formats_get(formats, 7),
		   (struct byte_span){ (const u8 *)&payload, sizeof(payload) },
		   "{\"number\": -6, \"wide\": 4294967301, \"comm\": \"name\", \"far\": \"far\", "
		   "\"near\": \"rel\", \"address\": [10, 0, 0, 1]}");
	formats_free(formats);
	metadata_free(metadata);
}

static void check_refused(const char *text, const char *reason)
{
	struct format *format;
	struct error *error = format_parse("system", text, &format);

	assert_non_null(error);
	assert_non_null(strstr(error->cause, reason));
	assert_null(format);
	error_free(error);
}

static void test_refused_formats(void **state UNUSED)
{
	struct outbuf many = { 0 };

	check_refused("", "no name");
	check_refused("name: a\nID: 1\n", "no fields");
	check_refused(HEAD FIELD("int a", 65536, 4, 1), "malformed field");
	check_refused(HEAD FIELD("[", 0, 4, 1), "malformed field");
	out_str(&many, HEAD);
	for (int i = 0; i < FORMAT_FIELDS_MAX; i++)
		out_str(&many, FIELD("int a", 0, 4, 1));
	check_refused(out_cstr(&many), "more than 1024 fields");
	out_repeat(&many, ' ', FORMAT_TEXT_MAX);
	check_refused(out_cstr(&many), "longer than 256 KiB");
	out_release(&many);
}

static void test_endless_nesting(void **state UNUSED)
{
	struct outbuf print = { 0 };

	out_str(&print, "\"%d %d\", REC->number, ");
	out_repeat(&print, '(', 100000);
	out_char(&print, '1');
	out_repeat(&print, ')', 100000);
	check(out_cstr(&print), "-6 ?");
	out_release(&print);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_are_as_printf_has_them),
		cmocka_unit_test(test_expressions_follow_c),
		cmocka_unit_test(test_helpers),
		cmocka_unit_test(test_strings_wherever_they_lie),
		cmocka_unit_test(test_strings_are_escaped),
		cmocka_unit_test(test_what_only_the_kernel_knows),
		cmocka_unit_test(test_location_outside_the_payload),
		cmocka_unit_test(test_short_payload),
		cmocka_unit_test(test_library_gets_no_field_that_is_too_small),
		cmocka_unit_test(test_long_relative_string),
		cmocka_unit_test(test_other_byte_order),
		cmocka_unit_test(test_refused_formats),
		cmocka_unit_test(test_endless_nesting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
