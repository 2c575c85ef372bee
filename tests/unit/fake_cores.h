/*
 * Hardware counters for the fake machine, which accept and refuse events as Linux 6.12's drivers
 * do. The machine has four CPUs. If it is hybrid, 0 and 1 are the big cores and 2 and 3 the little
 * ones.
 */
#pragma once

#include "tpprof/kernel/kernel.h"

enum fake_cpu {
	FAKE_NO_COUNTERS,
	FAKE_HYBRID_INTEL,
	FAKE_AMD,
	FAKE_APPLE,
	FAKE_OLD_BIG_LITTLE, /* Arm on Linux 6.1, which takes no PMU in a generic event's config */
};

#define FAKE_CPUS 4
#define FAKE_LITTLE_TYPE 10
#define FAKE_COUNTERS 4 /* the most hardware events in a group */

/* What each event counts in a nanosecond. Only big cores count cache events. */
#define FAKE_CYCLES_BIG 4
#define FAKE_CYCLES_LITTLE 2
#define FAKE_OTHERS_BIG 12
#define FAKE_OTHERS_LITTLE 1

struct fake_machine;
struct fake_event;

struct fake_core_pmu {
	const char *name;
	u32 type;
	int first_cpu, last_cpu;
};

struct fake_machine *fake_machine_with(enum fake_cpu cpu);

/* For fake_machine.c. Gives 0 or the errno; @pmu stays NULL for an event that is no core's. */
int fake_cores_open(const struct fake_machine *machine, const struct perf_event_attr *attr, int cpu,
		    const struct fake_event *leader, const struct fake_core_pmu **pmu);
/* Its value, time enabled and time running, after machine->time_on. */
void fake_cores_count(const struct fake_machine *machine, const struct fake_event *event,
		      u64 reading[3]);
