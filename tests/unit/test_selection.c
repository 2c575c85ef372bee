/* --where and the other ways to select, on four made-up calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/story.h"

/* Thread N makes the Nth. */
static void tell_calls(struct story *story, struct selection selection)
{
	story_open(story, WITH_CALLS | WITH(OPENAT_ENTER));
	story->selection = selection;
	tell_path(story, NSEC_PER_SEC - 1, 1, "/lib/a.so");
	tell_enter(story, NSEC_PER_SEC, 1, 257, (u32)-100);
	tell_exit(story, NSEC_PER_SEC + 500, 1, 257, -2);
	tell_path(story, 2 * NSEC_PER_SEC - 1, 2, "/etc/a b");
	tell_enter(story, 2 * NSEC_PER_SEC, 2, 257, 5);
	tell_exit(story, 2 * NSEC_PER_SEC + 2000, 2, 257, 3);
	tell_enter(story, 3 * NSEC_PER_SEC, 3, 0, 3);
	tell_exit(story, 3 * NSEC_PER_SEC + 3 * NSEC_PER_MSEC, 3, 0, 4096);
	tell_enter(story, 4 * NSEC_PER_SEC, 4, 231, 0);
}

static void expect_threads(struct selection selection, const char *expected)
{
	char found[8] = "", *end = found;
	struct story story;

	tell_calls(&story, selection);
	for (const char *line = story_items(&story); *line; line = strchr(line, '\n') + 1)
		*end++ = *line;
	if (strcmp(found, expected))
		fail_msg("%s gives '%s', not '%s'", selection.where ?: selection.time, found,
			 expected);
	story_close(&story);
}

static void test_where(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "errno == ENOENT", "1" },
		{ "ERRNO=enoent\r\n", "1" },
		{ "errno == 2", "1" },
		{ "errno", "1" },
		{ "errno == 0", "23" },
		{ "errno != ENOENT", "234" },
		{ "errno ~ EN*", "1" },
		{ "ret == -ENOENT", "1" },
		{ "ret < 0", "1" },
		{ "ret > -1", "23" },
		{ "ret >= 4K", "3" },
		{ "ret & 0x1000 && ret > 0", "3" },
		{ "dfd == -100", "1" },
		{ "arg0 == 3", "3" },
		{ "duration > 1us", "23" },
		{ "duration > 1 ms and syscall == read", "3" },
		{ "duration <= 0.002MS", "12" },
		{ "duration < 2000", "1" },
		{ "filename ~ \"*.so\"", "1" },
		{ "path == /lib/*", "1" },
		{ "path == '/etc/a b'", "2" },
		{ "path !~ '/[le]*'", "34" },
		{ "syscall == open*", "12" },
		{ "tid == 1 || tid == 2 && errno", "1" },
		{ "(tid == 1 || tid == 2) && !errno", "2" },
		{ "!(tid > 1 && tid < 4)", "14" },
		{ "not not tid == 3 or tid==4", "34" },
		{ "event == syscalls:*", "1234" },
		{ "event == syscalls:openat", "12" },
		{ "dfd == at_fdcwd", "1" },
		{ "arg0 == O_WRONLY|O_RDWR||tid == 1", "13" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_threads((struct selection){ .where = cases[i][0] }, cases[i][1]);
}

static void test_lists_and_times(UNUSED void **state)
{
	expect_threads((struct selection){ .tids = "1, 3-4" }, "134");
	expect_threads((struct selection){ .pids = "2", .comms = ":*" }, "2");
	expect_threads((struct selection){ .cpus = "1" }, "");
	expect_threads((struct selection){ .time = "2,3" }, "23");
	expect_threads((struct selection){ .time = "2500ms, " }, "34");
	expect_threads((struct selection){ .time = ",+1.5s" }, "12");
}

static void expect_refusal(struct selection selection, const char *words)
{
	struct story story;
	struct error *error;
	struct query *query;
	char *text;

	tell_calls(&story, selection);
	story_load(&story);
	error = query_new(story.session, &selection, &story.sink, &query);
	assert_non_null(error);
	assert_true(error->is_usage);
	text = mem_printf("%s; %s", error->cause, error->remedy ?: "");
	if (!strstr(text, words))
		fail_msg("'%s' does not say '%s'", text, words);
	free(text);
	error_free(error);
	story_close(&story);
}

static void test_refusals(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "", "expected a key" },
		{ "errno ==", "expected a value at the end" },
		{ "(errno", "expected ')'" },
		{ "errno ENOENT", "at 'ENOENT'" },
		{ "path == \"x", "closing quote" },
		{ "errno == ENOENTT", "did you mean ENOENT" },
		{ "syscall == opnat", "did you mean openat" },
		{ "state == asleep", "blocked" },
		{ "filenam == x", "did you mean filename" },
		{ "flags & O_RDONLY", "no bits" },
		{ "errno == ENOENT|EPERM", "at '|EPERM'" },
		{ "ret == many", "'many' is not one" },
		{ "duration > 3 parsecs", "parsecs" },
	};
	char deep[300] = "";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal((struct selection){ .where = cases[i][0] }, cases[i][1]);
	memset(deep, '(', sizeof(deep) - 1);
	expect_refusal((struct selection){ .where = deep }, "nest at most");
	expect_refusal((struct selection){ .time = "5" }, "FROM,TO");
	expect_refusal((struct selection){ .time = "5,4" }, "ends before");
	expect_refusal((struct selection){ .pids = "me" }, "--pid");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_where),
		cmocka_unit_test(test_lists_and_times),
		cmocka_unit_test(test_refusals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
