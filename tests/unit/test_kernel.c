/* The kernel layer and counting, on hardware counters that are made up. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmocka.h>

#include "tpprof/capture/tally.h"
#include "tpprof/kernel/explain.h"

/* It counts cycles and instructions, two to a group, with a precision of 1 at most. */
struct hardware {
	struct event_list events;
	struct notices notices;
	struct count reading;
	int opens, group_size;
};

static int hardware_open(void *context, struct perf_event_attr *attr, struct slot slot UNUSED,
			 int group_fd)
{
	struct hardware *hardware = context;

	hardware->opens++;
	hardware->group_size = group_fd < 0 ? 1 : hardware->group_size + 1;
	if (attr->type == PERF_TYPE_HARDWARE && attr->config > PERF_COUNT_HW_INSTRUCTIONS)
		errno = ENOENT;
	else if (attr->precise_ip > 1)
		errno = EOPNOTSUPP;
	else if (hardware->group_size > 2)
		errno = EINVAL;
	else
		return eventfd(0, EFD_CLOEXEC);
	return -1;
}

static ssize_t hardware_read(void *context, int fd UNUSED, void *data, size_t size)
{
	memcpy(data, &((struct hardware *)context)->reading, size);
	return (ssize_t)size;
}

static int set_up(void **state)
{
	static const struct kernel_ops ops = { .open = hardware_open, .read = hardware_read };
	struct hardware *hardware = mem_new(struct hardware);

	hardware->events.kernel = kernel_new(&(struct kernel_options){ &ops, hardware, NULL });
	*state = hardware;
	return 0;
}

static int tear_down(void **state)
{
	struct hardware *hardware = *state;

	event_list_release(&hardware->events);
	kernel_free(hardware->events.kernel);
	notices_release(&hardware->notices);
	free(hardware);
	return 0;
}

/* One run of @events; gives the cell of the last of them. */
static struct error *count(struct hardware *hardware, const char *events, struct tally_cell *last)
{
	const struct target target = { .argv = (char *[]){ "true", NULL } };
	struct tally tally = { .events = &hardware->events };
	struct counters *counters;
	struct error *error;

	event_list_release(&hardware->events);
	assert_null(event_list_parse(&hardware->events, events));
	error = counters_new(&(struct counters_options){ &hardware->events, &target, .command = 1 },
			     &hardware->notices, &counters);
	if (error)
		return error;
	tally_prepare(&tally, counters);
	assert_null(counters_read(counters));
	tally_add(&tally, counters, 1);
	*last = tally.places.items->cells[hardware->events.count - 1];
	tally_release(&tally);
	counters_free(counters);
	return NULL;
}

static void a_shared_counter_is_scaled_up(void **state)
{
	struct hardware *hardware = *state;
	struct tally_cell cell = { 0 };

	hardware->reading = (struct count){ .value = 1000, .enabled = 400, .running = 100 };
	assert_null(count(hardware, "cycles", &cell));
	assert_int_equal(cell.value.sum, 4000);
	assert_null(count(hardware, "page-faults", &cell));
	assert_int_equal(cell.value.sum, 1000);
}

static void absent_and_starved_counters_are_not_zeros(void **state)
{
	struct hardware *hardware = *state;
	struct tally_cell cell = { 0 };

	hardware->reading = (struct count){ .enabled = 400 };
	assert_null(count(hardware, "cycles", &cell));
	assert_int_equal(cell.status, TALLY_NOT_COUNTED);
	assert_null(count(hardware, "cycles,branches", &cell));
	assert_int_equal(cell.status, TALLY_UNSUPPORTED);
}

static void only_a_weak_group_splits(void **state)
{
	struct hardware *hardware = *state;
	struct tally_cell cell = { 0 };
	struct error *error = count(hardware, "{cycles,cycles:u,instructions}", &cell);

	assert_non_null(strstr(error ? error->remedy : "", ":W"));
	error_free(error);
	assert_null(count(hardware, "{cycles,cycles:u,instructions}:W", &cell));
	assert_int_equal(cell.status, TALLY_COUNTED);
}

static void the_highest_precision_is_found(void **state)
{
	struct hardware *hardware = *state;
	struct tally_cell cell;

	assert_null(count(hardware, "cycles:P", &cell));
	assert_int_equal(hardware->events.items->attr.precise_ip, 1);
}

static void a_feature_is_probed_once(void **state)
{
	struct hardware *hardware = *state;

	assert_true(kernel_has(hardware->events.kernel, FEATURE_CYCLES));
	assert_true(kernel_has(hardware->events.kernel, FEATURE_CYCLES));
	assert_int_equal(hardware->opens, 1);
}

static void one_descriptor_of_a_tracepoint_is_kept_for_later(void **state)
{
	struct kernel *kernel = ((struct hardware *)*state)->events.kernel;
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = 7 };
	int fds[3], still_open = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = kernel_open(kernel, &attr, (struct slot){ 0 }, -1);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		kernel_close(kernel, fds[i]);
		still_open += fcntl(fds[i], F_GETFD) >= 0;
	}
	assert_int_equal(still_open, 1);
}

static void every_refusal_names_the_event_and_a_remedy(void **state)
{
	struct kernel *kernel = ((struct hardware *)*state)->events.kernel;
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE };

	for (int errnum = 1; errnum <= EOPNOTSUPP; errnum++) {
		struct error *error = explain_open(kernel, errnum, "cs", &attr, (struct slot){ 0 });

		assert_int_equal(error->errnum, errnum);
		assert_non_null(strstr(error->cause, "cannot open cs"));
		assert_non_null(error->remedy);
		error_free(error);
	}
}

static void cpu_lists_are_sorted_and_merged(void **state UNUSED)
{
	static const char *const bad[] = { "", "3-1", "1-", "-1", "a", "1-2-3", "65536" };
	struct cpu_list cpus = { 0 };
	char *text;

	assert_null(cpu_list_parse(&cpus, "8, 1-3,2"));
	assert_null(cpu_list_parse(&cpus, "0"));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct error *error = cpu_list_parse(&cpus, bad[i]);

		assert_non_null(error);
		error_free(error);
	}
	text = cpu_list_format(&cpus);
	assert_string_equal(text, "0-3,8");
	free(text);
	vec_release(&cpus);
}

static void the_first_stack_begins_with_the_arguments(void **state)
{
	char **argv = *state;
	u64 address, first_argument;

	process_stack_start(getpid(), &address, &first_argument);
	assert_int_equal(address, (uintptr_t)(argv - 1));
	assert_int_equal(first_argument, (uintptr_t)argv[0]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc UNUSED, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_shared_counter_is_scaled_up),
		TEST(absent_and_starved_counters_are_not_zeros),
		TEST(only_a_weak_group_splits),
		TEST(the_highest_precision_is_found),
		TEST(a_feature_is_probed_once),
		TEST(one_descriptor_of_a_tracepoint_is_kept_for_later),
		TEST(every_refusal_names_the_event_and_a_remedy),
		cmocka_unit_test(cpu_lists_are_sorted_and_merged),
		cmocka_unit_test_prestate(the_first_stack_begins_with_the_arguments, argv),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
