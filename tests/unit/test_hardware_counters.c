/* Counting and sampling on the PMUs that users have: hybrid Intel, AMD, Apple and big.LITTLE. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "fake_machine.h"
#include "tpprof/event/catalog.h"
#include "ui/count_notes.h"

/* The command's nanoseconds on each kind of core. */
#define ON_BIG 300ULL
#define ON_LITTLE 700ULL
#define CYCLES (ON_BIG * FAKE_CYCLES_BIG + ON_LITTLE * FAKE_CYCLES_LITTLE)
#define OTHERS (ON_BIG * FAKE_OTHERS_BIG + ON_LITTLE * FAKE_OTHERS_LITTLE)

static const enum fake_cpu hybrids[] = { FAKE_HYBRID_INTEL, FAKE_APPLE, FAKE_OLD_BIG_LITTLE };

struct bench {
	struct fake_machine *machine;
	struct tally tally;
};

static void clear(struct bench *bench)
{
	tally_release(&bench->tally);
	if (bench->machine)
		fake_machine_free(bench->machine);
}

static struct fake_machine *boot(struct bench *bench, enum fake_cpu cpu)
{
	const u64 time_on[FAKE_CPUS] = { 100, ON_BIG - 100, 200, ON_LITTLE - 200 };

	clear(bench);
	bench->machine = fake_machine_with(cpu);
	bench->tally = (struct tally){ .events = &bench->machine->list };
	memcpy(bench->machine->time_on, time_on, sizeof(time_on));
	return bench->machine;
}

static int set_up(void **state)
{
	*state = mem_new(struct bench);
	return 0;
}

static int tear_down(void **state)
{
	clear(*state);
	free(*state);
	return 0;
}

static struct error *count(struct bench *bench, const char *events)
{
	struct fake_machine *machine = bench->machine;
	const struct counters_options options = { &machine->list, &machine->target, .command = 1,
						  .per_cpu = bench->tally.split == SPLIT_BY_CPU };
	struct counters *counters;
	struct error *error = event_list_parse(&machine->list, events)
				      ?: counters_new(&options, &machine->notices, &counters);

	if (error)
		return error;
	tally_prepare(&bench->tally, counters);
	assert_null(counters_read(counters));
	tally_add(&bench->tally, counters, ON_BIG + ON_LITTLE);
	counters_free(counters);
	return NULL;
}

static const struct tally_cell *cell(const struct bench *bench, size_t event)
{
	return &bench->tally.places.items->cells[event];
}

/* And that it is no estimate. */
static void assert_count(const struct bench *bench, size_t event, const char *name, u64 value)
{
	assert_string_equal(bench->machine->list.items[event].name, name);
	assert_int_equal(cell(bench, event)->status, TALLY_COUNTED);
	assert_int_equal(cell(bench, event)->value.sum, value);
	assert_int_equal(cell(bench, event)->running.sum, cell(bench, event)->enabled.sum);
}

static struct metric metric(const struct bench *bench, size_t event)
{
	const struct metric_bases bases = metric_bases_of(&bench->tally, bench->tally.places.items);

	return metric_of(&bases, event);
}

static void assert_ipc(const struct bench *bench, size_t event, u64 instructions, u64 cycles)
{
	assert_string_equal(metric(bench, event).unit ?: "", "insn per cycle");
	assert_float_equal(metric(bench, event).value, (double)instructions / (double)cycles, 1e-6);
}

static void assert_refused(struct error *error, const char *text)
{
	assert_non_null(error);
	assert_non_null(strstr(error->cause, text) ?: strstr(error->remedy ?: "", text));
	error_free(error);
}

static void counts_are_summed_over_the_kinds_of_core(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(hybrids); i++) {
		struct fake_machine *machine = boot(*state, hybrids[i]);

		assert_null(count(*state, "task-clock,cycles,instructions,r00c4,cpu/event=0xc4/,"
					  "{cycles:u,instructions:u},bus-cycles"));
		assert_int_equal(machine->list.count, 8);
		assert_count(*state, 0, "task-clock", ON_BIG + ON_LITTLE);
		assert_count(*state, 1, "cycles", CYCLES);
		assert_count(*state, 2, "instructions", OTHERS);
		assert_count(*state, 3, "r00c4", OTHERS);
		assert_count(*state, 4, "cpu/event=0xc4/", OTHERS);
		assert_count(*state, 6, "instructions:u", OTHERS);
		assert_int_equal(cell(*state, 7)->status, TALLY_UNSUPPORTED);
		assert_ipc(*state, 2, OTHERS, CYCLES);
		assert_ipc(*state, 6, OTHERS, CYCLES);
		assert_string_equal(metric(*state, 1).unit, "GHz");
		assert_false(fake_noticed(machine, "measured only"));
	}
}

static void a_thread_has_one_counter_for_each_pmu(void **state)
{
	struct fake_machine *machine = boot(*state, FAKE_HYBRID_INTEL);
	size_t on_command = 0;

	assert_null(count(*state, "task-clock,cycles"));
	vec_for_each(event, &machine->opened)
		on_command += (*event)->slot.pid == 1;
	assert_int_equal(on_command, 3);
}

static void only_time_without_a_counter_is_estimated(void **state)
{
	boot(*state, FAKE_HYBRID_INTEL)->multiplexes = true;
	assert_null(count(*state, "cycles"));
	assert_int_equal(cell(*state, 0)->value.sum, CYCLES);
	assert_int_equal(cell(*state, 0)->running.sum * 2, cell(*state, 0)->enabled.sum);

	boot(*state, FAKE_HYBRID_INTEL)->multiplexes = true;
	assert_null(count(*state, "cpu_atom/cycles/"));
	assert_int_equal(cell(*state, 0)->value.sum, ON_LITTLE * FAKE_CYCLES_LITTLE);
}

static void one_kind_of_core_is_not_scaled_up_to_all(void **state)
{
	struct fake_machine *machine = boot(*state, FAKE_HYBRID_INTEL);

	assert_null(count(*state, "task-clock,cycles,cpu_core/cycles/,cpu_core/instructions/,"
				  "cpu_atom/instructions/,L1-dcache-loads,cpu_atom/LLC-loads/,"
				  "cpu/LLC-loads/,cpu_core/instructions,cmask=1/"));
	assert_count(*state, 0, "task-clock", ON_BIG + ON_LITTLE);
	assert_count(*state, 1, "cycles", CYCLES);
	assert_count(*state, 2, "cpu_core/cycles/", ON_BIG * FAKE_CYCLES_BIG);
	assert_count(*state, 5, "L1-dcache-loads", ON_BIG * FAKE_OTHERS_BIG);
	assert_int_equal(cell(*state, 6)->status, TALLY_UNSUPPORTED);
	assert_count(*state, 7, "cpu/LLC-loads/", ON_BIG * FAKE_OTHERS_BIG);
	assert_null(metric(*state, 2).unit);
	assert_ipc(*state, 3, FAKE_OTHERS_BIG, FAKE_CYCLES_BIG);
	assert_null(metric(*state, 4).unit);
	assert_null(metric(*state, 8).unit);
	assert_true(
		fake_noticed(machine, "L1-dcache-loads is measured only on cpu_core (CPUs 0-1)"));
	assert_false(fake_noticed(machine, "cpu_core/cycles/ is measured"));
}

static void groups_stay_on_one_pmu(void **state)
{
	boot(*state, FAKE_HYBRID_INTEL);
	assert_null(count(*state, "{task-clock,cycles},{instructions,page-faults}"));
	assert_count(*state, 0, "task-clock", ON_BIG + ON_LITTLE);
	assert_count(*state, 1, "cycles", CYCLES);
	assert_count(*state, 3, "page-faults", ON_BIG + ON_LITTLE);

	boot(*state, FAKE_HYBRID_INTEL);
	assert_null(count(*state, "{cycles,slots,instructions}"));
	assert_count(*state, 0, "cycles", ON_BIG * FAKE_CYCLES_BIG);
	assert_ipc(*state, 2, FAKE_OTHERS_BIG, FAKE_CYCLES_BIG);

	boot(*state, FAKE_HYBRID_INTEL);
	assert_refused(count(*state, "{cpu_core/cycles/,cpu_atom/cycles/}"), "group for each PMU");
}

static void a_group_too_large_is_told_as_such(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(hybrids); i++) {
		boot(*state, hybrids[i]);
		assert_refused(count(*state, "{r1,r2,r3,r4,cycles}"), ":W");
		boot(*state, hybrids[i]);
		assert_null(count(*state, "{r1,r2,r3,r4,cycles}:W"));
		assert_count(*state, 4, "cycles:W", CYCLES);
	}
}

static void each_cpu_is_counted_by_its_own_pmu(void **state)
{
	struct bench *bench = *state;

	boot(bench, FAKE_APPLE)->target.all = true;
	bench->tally.split = SPLIT_BY_CPU;
	assert_null(count(bench, "cycles"));
	assert_int_equal(bench->tally.places.items[0].cells->value.sum, 100 * FAKE_CYCLES_BIG);
	assert_int_equal(bench->tally.places.items[2].cells->value.sum, 200 * FAKE_CYCLES_LITTLE);
}

static void one_recorded_event_samples_every_core(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(hybrids); i++) {
		struct fake_machine *machine = boot(*state, hybrids[i]);

		assert_null(fake_open(machine, NULL));
		for (int cpu = 0; cpu < FAKE_CPUS; cpu++)
			assert_non_null(fake_event(machine, "cycles", cpu));
		assert_int_equal(machine->source->metadata->events.items[0]->attr.config,
				 PERF_COUNT_HW_CPU_CYCLES);

		machine = boot(*state, hybrids[i]);
		assert_null(fake_open(machine, "{r003c,instructions}"));
		for (int cpu = 0; cpu < FAKE_CPUS; cpu++)
			assert_ptr_equal(fake_event(machine, "instructions", cpu)->leader,
					 fake_event(machine, "r003c", cpu));
	}
}

static void each_pmu_has_its_own_encoding_of_a_name(void **state)
{
	struct fake_machine *machine = boot(*state, FAKE_HYBRID_INTEL);
	const char *loads = "mem-loads/ldlat=30/", *frontend = "cpu_core/event=0xc6,frontend=0x11/";

	assert_null(fake_open(machine, "mem-loads/ldlat=30/,cpu/event=0xc6,frontend=0x11/,slots"));
	assert_int_equal(fake_event(machine, loads, 0)->attr.config, 0x1cd);
	assert_int_equal(fake_event(machine, loads, 3)->attr.config, 0x5d0);
	assert_int_equal(fake_event(machine, loads, 3)->attr.config1, 30);
	assert_non_null(fake_event(machine, frontend, 1));
	assert_null(fake_event(machine, frontend, 2));
	assert_non_null(fake_event(machine, "cpu_core/slots/", 0));
	assert_true(fake_noticed(machine, "only on cpu_core"));
	assert_refused(event_list_parse(&machine->list, "cpu/evnet=1/"), "did you mean event?");
}

static void amd_samples_precisely_through_ibs(void **state)
{
	struct fake_machine *machine = boot(*state, FAKE_AMD);

	assert_null(fake_open(machine, "cycles:pp,cycles:P,cycles:uP,instructions:P"));
	assert_int_equal(fake_event(machine, "cycles:pp", 3)->attr.precise_ip, 2);
	assert_int_equal(fake_event(machine, "cycles:P", 3)->attr.precise_ip, 2);
	assert_int_equal(fake_event(machine, "cycles:uP", 3)->attr.precise_ip, 0);
	assert_int_equal(fake_event(machine, "instructions:P", 3)->attr.precise_ip, 0);
	assert_refused(fake_open(boot(*state, FAKE_AMD), "cycles:upp"), "IBS");
	assert_refused(fake_open(boot(*state, FAKE_AMD), "cycles:ppH"), "IBS");
}

static void list_entry(void *context, const struct catalog_entry *entry)
{
	struct fake_machine *machine = context;

	if (catalog_is_supported(machine->list.kernel, entry))
		notices_add(&machine->notices, "<%s>", entry->name);
}

static void the_list_has_what_any_core_counts(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(hybrids); i++) {
		struct fake_machine *machine = boot(*state, hybrids[i]);

		catalog_visit_builtin(list_entry, machine);
		assert_true(fake_noticed(machine, "<cycles>"));
		assert_true(fake_noticed(machine, "<LLC-loads>"));
		assert_false(fake_noticed(machine, "<bus-cycles>"));
	}
}

static void note_skylake(void *found, const struct catalog_entry *entry)
{
	*(bool *)found |= !strcmp(entry->name, "uops_issued.any");
}

/* main() has libpfm4 take this machine for a Skylake, whose tables only its x86 builds have. */
static void need_skylake_names(void)
{
	bool found = false;

	error_free(catalog_visit_vendor(note_skylake, &found));
	if (!found) {
		print_message("needs libpfm4 for x86\n");
		skip();
	}
}

/* The numbers are from Intel's manual. */
static void vendor_names_give_the_vendors_numbers(void **state)
{
	struct event_list *list = &boot(*state, FAKE_AMD)->list;
	const char *const same[] = { "mem_load_retired.l3_miss", "MEM_LOAD_RETIRED:L3_MISS",
				     "skl::MEM_LOAD_RETIRED:L3_MISS",
				     "cpu/mem_load_retired.l3_miss/" };

	need_skylake_names();
	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		assert_null(event_list_parse(list, same[i]));
		assert_string_equal(vec_last(list).name, same[i]);
		assert_int_equal(vec_last(list).attr.type, PERF_TYPE_RAW);
		assert_int_equal(vec_last(list).attr.config, 0x20d1);
		assert_false(vec_last(list).attr.exclude_kernel ||
			     vec_last(list).attr.exclude_user);
	}
	assert_null(event_list_parse(list, "uops_issued:any:c=1:i=1:upp"));
	assert_int_equal(vec_last(list).attr.config, 0x180010e);
	assert_int_equal(vec_last(list).attr.precise_ip, 2);
	assert_true(vec_last(list).attr.exclude_kernel);
	assert_null(event_list_parse(list, "uops_issued.any:k=1"));
	assert_true(vec_last(list).attr.exclude_user);
	assert_refused(event_list_parse(list, "mem_load_retired.l9_miss"), "list mem_load_retired");
	assert_refused(event_list_parse(list, "mem_lod_retired.l3_miss"),
		       "did you mean mem_load_retired.l3_miss");
}

static void a_vendor_name_counts_only_on_the_cores_that_it_is_for(void **state)
{
	struct fake_machine *machine = boot(*state, FAKE_HYBRID_INTEL);

	need_skylake_names();
	assert_null(count(*state, "uops_issued.any"));
	assert_count(*state, 0, "uops_issued.any", ON_BIG * FAKE_OTHERS_BIG);
	assert_true(fake_noticed(machine, "only on cpu_core"));
	assert_refused(event_list_parse(&machine->list, "cpu_atom/uops_issued.any/"), "unknown");
	assert_refused(event_list_parse(&boot(*state, FAKE_APPLE)->list, "uops_issued.any"),
		       "which of this machine's PMUs");
}

static void read_is_not_a_raw_event(void **state)
{
	struct event_list *list = &boot(*state, FAKE_AMD)->list;

	assert_null(event_list_parse(list, "r0ead,rffaa,Read"));
	assert_string_equal(list->items[2].name, "syscalls:sys_enter_read");
	assert_int_equal(list->items[0].attr.config, 0xead);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(counts_are_summed_over_the_kinds_of_core),
		TEST(a_thread_has_one_counter_for_each_pmu),
		TEST(only_time_without_a_counter_is_estimated),
		TEST(one_kind_of_core_is_not_scaled_up_to_all),
		TEST(groups_stay_on_one_pmu),
		TEST(a_group_too_large_is_told_as_such),
		TEST(each_cpu_is_counted_by_its_own_pmu),
		TEST(one_recorded_event_samples_every_core),
		TEST(each_pmu_has_its_own_encoding_of_a_name),
		TEST(amd_samples_precisely_through_ibs),
		TEST(the_list_has_what_any_core_counts),
		TEST(vendor_names_give_the_vendors_numbers),
		TEST(a_vendor_name_counts_only_on_the_cores_that_it_is_for),
		TEST(read_is_not_a_raw_event),
	};

	setenv("LIBPFM_FORCE_PMU", "skl", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
