/* Scaling, summing and averaging counts. */
#include "tpprof/capture/tally.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>

#include "tpprof/base/file.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu/cpu%d/"

const char *const tool_event_names[] = { "duration_time", "user_time", "system_time", NULL };

/* Welford's method, which loses no precision when large counts differ little. */
void series_add(struct series *series, u64 value)
{
	double deviation = (double)value - series->mean;

	series->count++;
	series->sum += value;
	series->mean += deviation / (double)series->count;
	series->squared_deviations += deviation * ((double)value - series->mean);
}

u64 series_mean(const struct series *series)
{
	return series->count ? (series->sum + series->count / 2) / series->count : 0;
}

double series_spread(const struct series *series)
{
	double count = (double)series->count;

	if (series->count < 2 || !series->sum)
		return 0;
	return 100 * sqrt(series->squared_deviations / (count - 1) / count) / series->mean;
}

static int place_id(const struct tally *tally, struct slot slot)
{
	return tally->split == SPLIT_NONE        ? 0
	       : tally->split == SPLIT_BY_THREAD ? slot.pid
						 : slot.cpu;
}

/* A machine that has no such level, as most have no dies, has one of them: number 0. */
static long topology_id(int cpu, const char *level)
{
	AUTO_FREE char *path = mem_printf(CPU_DIRECTORY "topology/%s_id", cpu, level);
	AUTO_FREE char *text = NULL;

	error_free(read_file(path, KIB, &text, NULL));
	return text ? MAX(strtol(text, NULL, 10), 0) : 0;
}

static long node_of(int cpu)
{
	AUTO_FREE char *pattern = mem_printf(CPU_DIRECTORY "node[0-9]*", cpu);
	glob_t found = { 0 };
	long node = 0;

	if (!glob(pattern, 0, NULL, &found))
		node = strtol(path_basename(found.gl_pathv[0]) + strlen("node"), NULL, 10);
	globfree(&found);
	return node;
}

/* As perf does. */
static void name_group(enum tally_split split, struct tally_place *place)
{
	long socket = topology_id(place->id, "physical_package"),
	     die = topology_id(place->id, "die");

	if (split == SPLIT_BY_NODE)
		snprintf(place->comm, sizeof(place->comm), "N%ld", node_of(place->id));
	else if (split == SPLIT_BY_SOCKET)
		snprintf(place->comm, sizeof(place->comm), "S%ld", socket);
	else if (split == SPLIT_BY_DIE)
		snprintf(place->comm, sizeof(place->comm), "S%ld-D%ld", socket, die);
	else
		snprintf(place->comm, sizeof(place->comm), "S%ld-D%ld-C%ld", socket, die,
			 topology_id(place->id, "core"));
}

/* Names the group of the CPU in @place. False if that CPU is its first. */
static bool join_group(struct tally *tally, struct tally_place *place)
{
	name_group(tally->split, place);
	vec_for_each(group, &tally->places) {
		if (strcmp(group->comm, place->comm) != 0)
			continue;
		group->cpus++;
		map_insert(&tally->place_by_id, (u64)place->id)->number =
			(u64)(group - tally->places.items);
		return true;
	}
	place->cpus = 1;
	return false;
}

void tally_prepare(struct tally *tally, const struct counters *counters)
{
	vec_for_each(slot, counters_slots(counters)) {
		struct tally_place place = { .id = place_id(tally, *slot) };
		struct thread_status thread;

		if (map_find(&tally->place_by_id, (u64)place.id))
			continue;
		if (tally->split >= SPLIT_BY_CORE && join_group(tally, &place))
			continue;
		if (tally->split == SPLIT_BY_THREAD && thread_status(place.id, &thread))
			memcpy(place.comm, thread.comm, sizeof(place.comm));
		place.cells = mem_array(tally->events->count, sizeof(*place.cells));
		map_insert(&tally->place_by_id, (u64)place.id)->number = tally->places.count;
		vec_push(&tally->places, place);
	}
}

/* What the counter would have reached had it run for all the time that it was enabled. */
static u64 estimate(const struct count *count)
{
	double value = (double)count->value;

	if (!count->running || count->running >= count->enabled)
		return count->value;
	return (u64)fmin(round(value * (double)count->enabled / (double)count->running), 0x1p63);
}

struct sum {
	struct count count;
	bool present;
};

static void add_run(struct tally_cell *cell, const struct count *count)
{
	/* A task that never ran has not missed anything: its count is a true zero. */
	bool counted = count->running || !count->enabled;

	cell->status = MAX(cell->status, counted ? TALLY_COUNTED : TALLY_NOT_COUNTED);
	if (counted)
		series_add(&cell->value, count->value);
	series_add(&cell->enabled, count->enabled);
	series_add(&cell->running, count->running);
}

static void add_event(struct tally *tally, const struct counters *counters, size_t event)
{
	const struct slots *slots = counters_slots(counters);
	struct sum *sums = mem_array(tally->places.count, sizeof(*sums));

	for (size_t i = 0; i < slots->count; i++) {
		const struct count *count = counters_get(counters, i, event);
		const struct map_slot *place =
			map_find(&tally->place_by_id, (u64)place_id(tally, slots->items[i]));
		struct sum *sum;

		if (!count || !place)
			continue;
		sum = &sums[place->number];
		sum->count.value += tally->unscaled ? count->value : estimate(count);
		sum->count.enabled += count->enabled;
		sum->count.running += count->running;
		sum->present = true;
	}
	for (size_t i = 0; i < tally->places.count; i++) {
		struct tally_cell *cell = &tally->places.items[i].cells[event];

		if (!counters_supported(counters, event))
			cell->status = TALLY_UNSUPPORTED;
		else if (sums[i].present)
			add_run(cell, &sums[i].count);
		else if (tally->split == SPLIT_NONE)
			cell->status = MAX(cell->status, TALLY_NOT_COUNTED);
	}
	free(sums);
}

/* False if @event is none. It belongs to no CPU or thread, so only the first place shows it. */
static bool add_tool_event(struct tally *tally, size_t event)
{
	const struct series *times[] = { &tally->elapsed, &tally->user_time, &tally->system_time };
	const struct event_spec *spec = &tally->events->items[event];

	if (spec->attr.type != PERF_TYPE_SOFTWARE || spec->attr.config != PERF_COUNT_SW_DUMMY)
		return false;
	for (size_t i = 0; tally->places.count && i < ARRAY_SIZE(times); i++) {
		if (strcmp(spec->name, tool_event_names[i]) != 0)
			continue;
		tally->places.items->cells[event] =
			(struct tally_cell){ times[i]->count ? TALLY_COUNTED : TALLY_NOT_COUNTED,
					     *times[i], *times[i], *times[i] };
		return true;
	}
	return false;
}

void tally_add(struct tally *tally, const struct counters *counters, u64 elapsed)
{
	series_add(&tally->elapsed, elapsed);
	for (size_t event = 0; event < tally->events->count; event++)
		if (!add_tool_event(tally, event))
			add_event(tally, counters, event);
}

void tally_clear(struct tally *tally)
{
	vec_for_each(place, &tally->places)
		memset(place->cells, 0, tally->events->count * sizeof(*place->cells));
	tally->elapsed = tally->user_time = tally->system_time = (struct series){ 0 };
}

void tally_release(struct tally *tally)
{
	vec_for_each(place, &tally->places)
		free(place->cells);
	vec_release(&tally->places);
	map_release(&tally->place_by_id);
}
