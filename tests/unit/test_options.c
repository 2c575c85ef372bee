/* The option parser, on a table with one option of each kind. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "cmd/options.h"

enum style {
	STYLE_NONE,
	STYLE_JSON,
	STYLE_FOLDED
};

struct inner {
	u64 count;
	bool all;
};

struct settings {
	bool verbose, children, per_cpu;
	const char *output;
	u64 interval, size;
	double limit;
	enum style style, order;
	struct words keys, inputs;
	int calls;
	struct inner inner;
};

static struct error *count_call(void *field, const char *value)
{
	++*(int *)field;
	return strcmp(value, "bad") ? NULL : error_usage("refused");
}

static const char *const orders[] = { "", "caller", "callee", NULL };

static const struct option inner_options[] = {
	{ 'c', "count", "N", "a count", OPTION_NUMBER(struct inner, count), .min = 1, .max = 99 },
	{ 'v', "all", NULL, "loses its letter", OPTION_FLAG(struct inner, all) },
	{ 0 },
};

static const struct option options[] = {
	{ 'v', "verbose", NULL, "", OPTION_FLAG(struct settings, verbose) },
	{ 0, "children", NULL, "", OPTION_FLAG(struct settings, children), .negatable = true },
	{ 'A', "no-aggr", NULL, "", OPTION_FLAG(struct settings, per_cpu) },
	{ 'o', "output", "FILE", "write there", OPTION_STRING(struct settings, output) },
	{ 'I', "interval", "MS", "", OPTION_DURATION(struct settings, interval),
	  .unit = NSEC_PER_MSEC },
	{ 0, "aux", "BYTES", "", OPTION_SIZE(struct settings, size), .implied = "4K" },
	{ 0, "limit", "P", "", OPTION_PERCENT(struct settings, limit), .max = 100 },
	{ 0, "json", NULL, "", OPTION_CONSTANT(struct settings, style, STYLE_JSON) },
	{ 0, "folded", NULL, "", OPTION_CONSTANT(struct settings, style, STYLE_FOLDED) },
	{ 'g', NULL, "ORDER", "", OPTION_CHOICE(struct settings, order, orders),
	  .implied = "caller" },
	{ 's', "sort", "KEYS", "", OPTION_LIST(struct settings, keys) },
	{ 'i', "input", "FILE", "", OPTION_REPEATED(struct settings, inputs) },
	{ 'e', "event", "EVENT", "", OPTION_CALLBACK(struct settings, calls, count_call) },
	{ .help = "Inner", OPTION_GROUP(struct settings, inner, inner_options) },
	{ 0 },
};

struct fixture {
	struct option_set set;
	struct parse_request request;
	struct settings settings;
	struct words words;
	char *argv[32];
	struct error *error;
};

static void reset(struct fixture *fixture)
{
	options_release(&fixture->set, &fixture->settings);
	fixture->settings = (struct settings){ 0 };
	words_release(&fixture->words);
	error_free(fixture->error);
	fixture->error = NULL;
}

static int set_up(void **state)
{
	struct fixture *fixture = mem_new(struct fixture);

	fixture->request.command = "record";
	option_set_add(&fixture->set, options);
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	reset(fixture);
	vec_release(&fixture->set);
	free(fixture);
	return 0;
}

/* In @line, | separates words. */
static void try_parse(struct fixture *fixture, const char *line)
{
	reset(fixture);
	words_split(&fixture->words, line, "|");
	memcpy(fixture->argv, fixture->words.items, fixture->words.count * sizeof(char *));
	fixture->argv[fixture->words.count] = NULL;
	fixture->error =
		options_parse(&fixture->set, &fixture->request, fixture->argv, &fixture->settings);
}

static const struct settings *parse(struct fixture *fixture, const char *line)
{
	try_parse(fixture, line);
	if (fixture->error)
		fail_msg("%s: %s", line, fixture->error->cause);
	return &fixture->settings;
}

static void assert_operands(struct fixture *fixture, const char *expected)
{
	struct words operands = { .items = fixture->argv };
	char *text;

	while (fixture->argv[operands.count])
		operands.count++;
	text = words_join(&operands, "|");
	assert_string_equal(text, expected);
	free(text);
}

static void test_spellings_of_a_value(void **state)
{
	static const char *const lines[] = { "-ox",     "-o|x",  "--output=x", "--output|x",
					     "--out=x", "-vAox", "-vo|x",      "-oy|-ox" };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_string_equal(parse(*state, lines[i])->output, "x");
	assert_string_equal(parse(*state, "-o|-")->output, "-");
	assert_string_equal(parse(*state, "--output=a=b")->output, "a=b");
	assert_string_equal(parse(*state, "--output=--json")->output, "--json");
}

static void test_negation(void **state)
{
	assert_true(parse(*state, "--no-children|--children")->children);
	assert_false(parse(*state, "--children|--no-child")->children);
	assert_false(parse(*state, "-v|--no-verbose")->verbose);
	assert_true(parse(*state, "--no-aggr")->per_cpu);
	assert_false(parse(*state, "-A|--aggr")->per_cpu);
}

static void test_optional_values(void **state)
{
	assert_int_equal(parse(*state, "--aux|16")->size, 4096);
	assert_operands(*state, "16");
	assert_int_equal(parse(*state, "--aux=0")->size, 0);
	assert_int_equal(parse(*state, "-g")->order, 1);
	assert_int_equal(parse(*state, "-g|CALLEE")->order, 2);
	assert_int_equal(parse(*state, "-gcallee")->order, 2);
	assert_int_equal(parse(*state, "-g|calle")->order, 1);
	assert_operands(*state, "calle");
}

static void test_quantities(void **state)
{
	assert_int_equal(parse(*state, "-I|250")->interval, 250 * NSEC_PER_MSEC);
	assert_int_equal(parse(*state, "-I1.5s")->interval, 1500 * NSEC_PER_MSEC);
	assert_true(parse(*state, "--limit|.5 %")->limit == 0.5);
	assert_true(parse(*state, "--limit|100")->limit == 100);
}

static void test_lists_and_callbacks(void **state)
{
	const struct settings *settings = parse(*state, "-s|a, b|-sc|-i|a,b|-ex|-ey|--json|--json");

	assert_int_equal(settings->keys.count, 3);
	assert_string_equal(settings->keys.items[1], "b");
	assert_string_equal(settings->inputs.items[0], "a,b");
	assert_int_equal(settings->calls, 2);
	assert_int_equal(settings->style, STYLE_JSON);
}

static void test_groups(void **state)
{
	const struct settings *settings = parse(*state, "-vc7");

	assert_true(settings->verbose && !settings->inner.all);
	assert_int_equal(settings->inner.count, 7);
	assert_true(parse(*state, "--all")->inner.all);
}

static void test_where_options_end(void **state)
{
	struct fixture *fixture = *state;

	assert_true(parse(fixture, "old|-v|-|--|-A|--")->verbose);
	assert_operands(fixture, "old|-|-A|--");
	fixture->request.stop_at_operand = true;
	assert_false(parse(fixture, "-A|ls|-v|--help|--")->verbose);
	assert_operands(fixture, "ls|-v|--help|--");
	assert_false(fixture->request.wants_help);
	parse(fixture, "-vh|--nonsense");
	assert_true(fixture->request.wants_help);
}

static void test_mistakes(void **state)
{
	static const struct {
		const char *line, *cause, *remedy;
	} cases[] = {
		{ "--ouptut=x", "record has no option --ouptut", "did you mean --output?" },
		{ "-Y", "record has no option -Y", "--help" },
		{ "--no-output", "has no option", "" },
		{ "--=x", "", "" },
		{ "--in=x", "--in is ambiguous", "--interval, --input" },
		{ "-sort|x", "-sort has one dash", "--sort" },
		{ "-o", "-o needs a value", "FILE: write there" },
		{ "-o|--json", "-o needs a value", "" },
		{ "-e|--|ls", "-e needs a value", "" },
		{ "--verbose=1", "--verbose takes no value", "=1" },
		{ "--json|--folded", "--json and --folded exclude each other", "" },
		{ "-c0", "-c: 0 is too small", "1" },
		{ "-c100", "-c: 100 is too large", "99" },
		{ "-c|-1", "not a whole number", "" },
		{ "--limit=nan", "not a percentage", "" },
		{ "--limit=-1", "not a percentage", "" },
		{ "--limit=100.5", "too large", "100%" },
		{ "-gcaler", "'caler' is not one of", "did you mean caller?" },
		{ "-s,", "the list is empty", "KEYS" },
		{ "--event|bad", "--event: refused", NULL },
		{ "-vr", "-r is a perf option that tpprof record lacks", "leave it out" },
		{ "--group", "is a perf option", "{a,b}" },
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct error *error;

		try_parse(fixture, cases[i].line);
		error = fixture->error;
		if (!error || !error->is_usage || !strstr(error->cause, cases[i].cause) ||
		    (cases[i].remedy && !strstr(error->remedy, cases[i].remedy)))
			fail_msg("%s gave: %s", cases[i].line, error ? error->cause : "no error");
	}
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_spellings_of_a_value), TEST(test_negation),
		TEST(test_optional_values),      TEST(test_quantities),
		TEST(test_lists_and_callbacks),  TEST(test_groups),
		TEST(test_where_options_end),    TEST(test_mistakes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
