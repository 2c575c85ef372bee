/* The syscalls:* tracepoints never fire for a 32-bit task. This notices such tasks, to say so. */
#pragma once

#include "tpprof/capture/target.h"
#include "tpprof/capture/workload.h"
#include "tpprof/event/event.h"

struct compat_watch;
struct record;

/* The process that @record shows to have started a 32-bit program; or 0. */
pid_t compat_process_of(const struct record *record);

/*
 * Looks at the target's programs now and, on a machine of up to 32 CPUs, watches for those that a
 * command starts. NULL, which the other functions accept, if there is nothing more to watch.
 */
struct compat_watch *compat_watch_new(const struct event_list *events, const struct target *target,
				      const struct workload *workload, struct notices *notices);
/* Call it a few times a second, and at the end. */
void compat_watch_poll(struct compat_watch *watch);
void compat_watch_free(struct compat_watch *watch);
