/* Counting events on a target, with no samples and no rings. */
#pragma once

#include "tpprof/capture/target.h"
#include "tpprof/event/event.h"

struct counters_options {
	struct event_list *events; /* it and @target outlive the counters; fallbacks change it */
	const struct target *target;
	pid_t command; /* the held workload, if that is the target */
	bool per_cpu;  /* tell the CPUs apart even for a thread */
	bool quiet;    /* the user did not choose the events: no notice for an unsupported one */
};

/* What a counter did between two readings. */
struct count {
	u64 value;
	u64 enabled, running; /* nanoseconds; they differ while it had to share the hardware */
};

struct counters;

MUST_CHECK struct error *counters_new(const struct counters_options *options,
				      struct notices *notices, struct counters **counters);
void counters_free(struct counters *counters);

/* Those of a command start by themselves at its exec, unless the target has a delay. */
void counters_start(struct counters *counters);
void counters_stop(struct counters *counters);
/* Takes a reading of each, for counters_get(). */
MUST_CHECK struct error *counters_read(struct counters *counters);

/* Makes the next reading count from the very start. */
void counters_rewind(struct counters *counters);

const struct slots *counters_slots(const struct counters *counters);
bool counters_supported(const struct counters *counters, size_t event);
/* The count between the last two readings; NULL if the event is not open in that slot. */
const struct count *counters_get(const struct counters *counters, size_t slot, size_t event);

/* cpu-clock and task-clock, which count nanoseconds. */
bool counts_time(const struct event_spec *spec);
