/*
 * A machine to record on: a sysfs of any number of CPUs, with three PMUs and some tracepoints, and
 * a kernel that keeps what it is asked and fills rings as the real one does.
 */
#pragma once

#include <pthread.h>

#include "fake_cores.h"
#include "tpprof/abi/sample.h"
#include "tpprof/capture/live.h"

#define FAKE_PT_TYPE 11

struct fake_event {
	struct perf_event_attr attr;
	struct slot slot;
	int fd;
	u64 id;
	struct fake_event *leader;       /* or NULL */
	struct fake_event *output;       /* from SET_OUTPUT; or NULL */
	const struct fake_core_pmu *pmu; /* or NULL */
	char *filter;
	u64 enabled_at; /* the order of ENABLE calls, from 1; or 0 */
	u64 lost;

	struct perf_event_mmap_page *ring; /* if it was mapped through this event */
	size_t ring_size;
	u64 unreported; /* the ring's losses since its last LOST record */
	size_t aux_size;
	off_t aux_offset;
	int aux_protection;
};

struct fake_machine {
	/* Set these before fake_open(). */
	struct capture_options options;
	size_t largest_mapping; /* beyond it, mmap gives EPERM; 0 for no limit */
	bool without_format_lost;
	u64 time_on[FAKE_CPUS]; /* how long the target ran on each CPU, for counting */
	bool multiplexes;       /* hardware events have a counter for half of that time */

	enum fake_cpu cpu; /* from fake_machine_with() */
	char sysfs[32];
	struct event_list list;
	struct target target;
	struct notices notices;
	struct source *source;

	pthread_mutex_t lock;
	VEC(struct fake_event *) opened;
	struct map by_fd;
	u64 enables;
};

struct fake_machine *fake_machine_new(int cpus);
void fake_machine_free(struct fake_machine *machine);

/* Adds a file to its sysfs. PMUs are listed once, on first use. */
void fake_put_file(const struct fake_machine *machine, const char *name, const char *text);

/* Makes machine->source, on a command that waits. */
MUST_CHECK struct error *fake_open(struct fake_machine *machine, const char *events);
/* The one of the source's event @name on @cpu. */
struct fake_event *fake_event(struct fake_machine *machine, const char *name, int cpu);
bool fake_noticed(const struct fake_machine *machine, const char *text);

/* Writes as the kernel would for @event. False, counting a loss, if there is no room. */
bool fake_write(struct fake_machine *machine, struct fake_event *event, const void *record);
/* The same for a sample, whose id, CPU and time are filled in. */
bool fake_write_sample(struct fake_machine *machine, struct fake_event *event,
		       struct sample_record sample);
/* Returns once the ring of @event is empty. */
void fake_await_drain(const struct fake_event *event);
