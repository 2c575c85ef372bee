/* Counts as stat shows them: scaled, summed over slots, and averaged over runs. */
#pragma once

#include "tpprof/base/map.h"
#include "tpprof/capture/counters.h"

/* Of one quantity over some runs. Ready when zeroed. */
struct series {
	u64 count, sum;
	double mean, squared_deviations;
};

void series_add(struct series *series, u64 value);
/* Rounded. */
u64 series_mean(const struct series *series);
/* The standard error of the mean, as a percentage of it. */
double series_spread(const struct series *series);

enum tally_split {
	SPLIT_NONE,
	SPLIT_BY_CPU,
	SPLIT_BY_THREAD,
	/* Groups of CPUs. */
	SPLIT_BY_CORE,
	SPLIT_BY_DIE,
	SPLIT_BY_SOCKET,
	SPLIT_BY_NODE,
};

enum tally_status {
	TALLY_ABSENT, /* the event has no business in this place */
	TALLY_UNSUPPORTED,
	TALLY_NOT_COUNTED, /* it never got a hardware counter */
	TALLY_COUNTED,
};

struct tally_cell {
	enum tally_status status;
	struct series value; /* over the runs in which it was counted */
	struct series enabled, running;
};

struct tally_place {
	int id;        /* the thread, the CPU, or a group's first; 0 when nothing is split */
	int cpus;      /* of a group */
	char comm[64]; /* of the thread; or a group's name, such as S0-D0-C1 */
	struct tally_cell *cells; /* by event */
};

/* Start it with its first three members. */
struct tally {
	const struct event_list *events;
	enum tally_split split;
	bool unscaled; /* give what was seen, with no estimate for the time without a counter */

	VEC(struct tally_place) places;
	struct map place_by_id; /* by thread or CPU */
	struct series elapsed, user_time, system_time;
};

/* Times that stat takes itself, and shows like counts. Each stands in the list as a dummy event. */
extern const char *const tool_event_names[]; /* ends in NULL */

/* Notes the places of @counters while their threads still have names. */
void tally_prepare(struct tally *tally, const struct counters *counters);
/* Adds their latest reading as one run. */
void tally_add(struct tally *tally, const struct counters *counters, u64 elapsed);
/* Forgets the counts, and keeps the places. */
void tally_clear(struct tally *tally);
void tally_release(struct tally *tally);
