/* The text of -e and --filter, against a fake sysfs. */
#include <linux/hw_breakpoint.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "fake_machine.h"

static int set_up(void **state)
{
	*state = fake_machine_new(2);
	return 0;
}

static int tear_down(void **state)
{
	fake_machine_free(*state);
	return 0;
}

static struct event_list *list_of(void **state)
{
	return &((struct fake_machine *)*state)->list;
}

static const struct event_spec *parse(void **state, const char *text, size_t count)
{
	struct event_list *list = list_of(state);
	struct error *error;

	event_list_release(list);
	error = event_list_parse(list, text);
	if (error)
		fail_msg("%s: %s", text, error->cause);
	assert_int_equal(list->count, count);
	return list->items;
}

static void assert_error_has(struct error *error, const char *input, const char *words)
{
	if (!error)
		fail_msg("%s is accepted", input);
	else if (!strstr(error->cause, words) && !strstr(error->remedy ?: "", words))
		fail_msg("%s: %s; %s", input, error->cause, error->remedy);
	error_free(error);
}

static void names_give_the_abi_s_numbers(void **state)
{
	static const struct {
		const char *text;
		u32 type;
		u64 config;
	} cases[] = {
		{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
		{ "Branch-Instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
		{ " cs ,", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
		{ "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000 },
		{ "LLC-stores", PERF_TYPE_HW_CACHE, 0x102 },
		{ "dtlb-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10203 },
		{ "r01c2", PERF_TYPE_RAW, 0x1c2 },
		{ "cpu/event=0x3c,umask=2/", PERF_TYPE_RAW, 0x23c },
		{ "cpu/event=0x1c2/", PERF_TYPE_RAW, 0x1000000c2 },
		{ "cpu/config=0x77/", PERF_TYPE_RAW, 0x77 },
		{ "mem-loads", PERF_TYPE_RAW, 0x1cd },
		{ "cpu/umask=4,mem-loads/", PERF_TYPE_RAW, 0x4cd },
		{ "cpu/open-ended,umask=5/", PERF_TYPE_RAW, 0x501 },
		{ "imc/reads/", 12, 4 },
		{ "intel_pt/psb_period=3/u", FAKE_PT_TYPE, 0x3000400 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct event_spec *spec = parse(state, cases[i].text, 1);

		if (spec->attr.type != cases[i].type || spec->attr.config != cases[i].config)
			fail_msg("%s is %u, %#llx", cases[i].text, spec->attr.type,
				 spec->attr.config);
	}
}

static void an_alias_brings_its_unit_and_other_words(void **state)
{
	const struct event_spec *specs = parse(state, "uncore_imc_0/reads/,cpu/mem-loads/", 2);

	assert_string_equal(specs[0].unit, "MiB");
	assert_true(specs[0].scale == 0.5 && specs[0].pmu->per_cpu_only);
	assert_int_equal(specs[1].attr.config1, 3);
}

static void modifiers_and_terms(void **state)
{
	const struct event_spec *specs = parse(
		state, "cycles:u, cycles:ukpp, cs/period=10, max-stack=32/k, cs/name='a,b'/", 4);

	assert_string_equal(specs[0].name, "cycles:u");
	assert_true(specs[0].attr.exclude_kernel && !specs[0].attr.exclude_user);
	assert_true(!specs[1].attr.exclude_kernel && specs[1].attr.exclude_hv);
	assert_int_equal(specs[1].attr.precise_ip, 2);
	assert_int_equal(specs[2].attr.sample_period, 10);
	assert_int_equal(specs[2].attr.sample_max_stack, 32);
	assert_int_equal(specs[2].given, GIVEN_PERIOD | GIVEN_MAX_STACK | GIVEN_PRIVILEGE);
	assert_string_equal(specs[3].name, "a,b");
}

static void groups_share_a_leader_and_modifiers(void **state)
{
	const struct event_spec *specs = parse(state, "cs,{cycles,syscalls:read}:uD,faults", 5);
	const u32 leaders[] = { 0, 1, 1, 1, 4 };

	for (size_t i = 0; i < ARRAY_SIZE(leaders); i++) {
		assert_int_equal(specs[i].leader, leaders[i]);
		assert_int_equal(specs[i].attr.exclude_kernel, leaders[i] == 1);
		assert_int_equal(specs[i].attr.pinned, i == 1);
	}
}

static void breakpoints(void **state)
{
	const struct event_spec *specs = parse(state, "mem:0x1000/8:w:u,mem:4096,mem:0x10:x", 3);

	assert_int_equal(specs[0].attr.bp_addr, 0x1000);
	assert_int_equal(specs[0].attr.bp_len, 8);
	assert_int_equal(specs[0].attr.bp_type, HW_BREAKPOINT_W);
	assert_true(specs[0].attr.exclude_kernel);
	assert_int_equal(specs[1].attr.bp_type, HW_BREAKPOINT_RW);
	assert_int_equal(specs[2].attr.bp_len, sizeof(long));
}

static void a_syscall_is_a_pair_and_its_tracepoint_is_not(void **state)
{
	const struct event_spec *specs = parse(state, "SYSCALLS:Read,syscalls:sys_exit_read", 3);

	assert_string_equal(specs[0].name, "syscalls:sys_enter_read");
	assert_string_equal(specs[1].syscall, "read");
	assert_true(specs[0].half == PAIR_ENTER && specs[1].half == PAIR_EXIT && !specs[2].half);
	assert_int_equal(specs[1].attr.config, specs[2].attr.config);

	assert_true(parse(state, "syscalls:get*id", 8)->from_pattern);
	assert_false(list_of(state)->all_syscalls);
	parse(state, "raw_*:*", 2);
	parse(state, "syscalls:*", 40);
	assert_true(list_of(state)->all_syscalls);
}

static void bad_events_are_explained_and_change_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "cs,cycels", "did you mean cycles" },
		{ "sycalls:read", "did you mean syscalls:read" },
		{ "opnat", "did you mean openat" },
		{ "syscalls:x*", "no event matches" },
		{ "cs faults", "commas" },
		{ "{cs,faults", "closing brace" },
		{ "{cs,{faults}}", "another group" },
		{ "cs/period=1", "closing slash" },
		{ "cs/perod=1/", "did you mean period" },
		{ "cs/period=0/", "from 1" },
		{ "cs/period=1,freq=2/", "one period" },
		{ "cycles:pppp", "ppp" },
		{ "cycles:z", "modifiers" },
		{ "cpu", "is a PMU" },
		{ "cpu/umask=256/", "8 bits" },
		{ "cpu/open-ended/", "umask=VALUE" },
		{ "mem:0x10/9", "1 to 8 bytes" },
		{ "mem:0x10:wx", "both code and data" },
		{ "syscalls:read/period=5/", "every enter" },
	};

	parse(state, "faults", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_error_has(event_list_parse(list_of(state), cases[i][0]), cases[i][0],
				 cases[i][1]);
		assert_int_equal(list_of(state)->count, 1);
	}
}

static void filters_go_to_the_halves_with_their_fields(void **state)
{
	const struct event_spec *pair = parse(state, "syscalls:read", 2);

	assert_null(event_list_set_filter(list_of(state), "FD == 3 || !(fd & 0x10)"));
	assert_string_equal(pair[0].filter, "fd == 3 || !(fd & 0x10)");
	assert_null(pair[1].filter);
	assert_null(event_list_set_filter(list_of(state), "ret < 0"));
	assert_null(event_list_set_filter(list_of(state), "comm ~ \"a)*\""));
	assert_string_equal(pair[1].filter, "(ret < 0) && (comm ~ \"a)*\")");
}

static void a_filter_is_for_the_latest_events_alone(void **state)
{
	struct event_list *list = list_of(state);

	parse(state, "syscalls:read", 2);
	assert_null(event_list_parse(list, "syscalls:write"));
	assert_null(event_list_set_filter(list, "fd == 1"));
	assert_true(!list->items[0].filter && list->items[2].filter);
	assert_null(event_list_parse(list, "cs"));
	assert_error_has(event_list_set_filter(list, "fd == 1"), "cs", "has a tracepoint");
}

static void bad_filters_are_explained_and_change_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "", "a field's name" },
		{ "fd = 3", "write ==" },
		{ "fd == 3 and fd == 4", "write &&" },
		{ "(fd == 3", "closing parenthesis" },
		{ "fd == 3)", "no opening" },
		{ "fd ==", "a value" },
		{ "comm == \"x", "closing quote" },
		{ "comm == ls", "needs quotes" },
		{ "comm < \"a\"", "is a string" },
		{ "fd ~ 3", "~ is for strings" },
		{ "fd == -100", "fd == 0xffffff9c" },
		{ "ret == -ENOENT", "ret == -2" },
		{ "ret == 99999999999999999999", "64 bits" },
		{ "rte < 0", "did you mean ret" },
		{ "fd == 3 && ret < 0", "only on entry" },
	};
	const struct event_spec *pair = parse(state, "syscalls:read", 2);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_error_has(event_list_set_filter(list_of(state), cases[i][0]), cases[i][0],
				 cases[i][1]);
		assert_true(!pair[0].filter && !pair[1].filter);
	}
	parse(state, "syscalls:openat", 2);
	assert_error_has(event_list_set_filter(list_of(state), "filename == \"a\""), "filename",
			 "filename.ustring");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_give_the_abi_s_numbers),
		cmocka_unit_test(an_alias_brings_its_unit_and_other_words),
		cmocka_unit_test(modifiers_and_terms),
		cmocka_unit_test(groups_share_a_leader_and_modifiers),
		cmocka_unit_test(breakpoints),
		cmocka_unit_test(a_syscall_is_a_pair_and_its_tracepoint_is_not),
		cmocka_unit_test(bad_events_are_explained_and_change_nothing),
		cmocka_unit_test(filters_go_to_the_halves_with_their_fields),
		cmocka_unit_test(a_filter_is_for_the_latest_events_alone),
		cmocka_unit_test(bad_filters_are_explained_and_change_nothing),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
