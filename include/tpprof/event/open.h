/* Opening an event: the fallbacks, the filter, and the explanation of a refusal. */
#pragma once

#include "tpprof/event/event.h"
#include "tpprof/kernel/process.h"

struct event_place {
	struct slot slot;
	int group_fd; /* -1 for none */
	/* Threads to filter out of a tracepoint, from kernel_traced_tid(); or NULL. */
	const struct pid_list *hidden;
};

/*
 * Opens spec->attr, which the caller has completed, and sets its filter. Where it has to ask for
 * less (user mode alone, a lower precision) it changes the attr and the name, and adds a notice.
 *
 * Gives no error and an @fd of -1 if the event has no business in this slot: the thread has exited,
 * the CPU is offline, or its PMU is on other CPUs. Close @fd with kernel_close().
 */
MUST_CHECK struct error *event_open(struct kernel *kernel, struct event_spec *spec,
				    const struct event_place *place, struct notices *notices,
				    int *fd);
