/* Scaling, summing and averaging counts. */
#include "tpprof/capture/tally.h"

#include <math.h>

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
	return tally->split == SPLIT_BY_CPU      ? slot.cpu
	       : tally->split == SPLIT_BY_THREAD ? slot.pid
						 : 0;
}

void tally_prepare(struct tally *tally, const struct counters *counters)
{
	vec_for_each(slot, counters_slots(counters)) {
		struct tally_place place = { .id = place_id(tally, *slot) };
		struct thread_status thread;

		if (map_find(&tally->place_by_id, (u64)place.id))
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

void tally_add(struct tally *tally, const struct counters *counters, u64 elapsed)
{
	for (size_t event = 0; event < tally->events->count; event++)
		add_event(tally, counters, event);
	series_add(&tally->elapsed, elapsed);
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
