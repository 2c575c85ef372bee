/*
 * Tracepoints that we define in tracefs, from uprobes or kprobes. The kernel keeps a definition
 * until somebody removes it, so a detached process does that once we have gone, however we end.
 */
#pragma once

#include "tpprof/base/words.h"
#include "tpprof/kernel/kernel.h"

struct dynamic_event {
	const char *system; /* lasts as long as the kernel */
	char name[16];
	u64 id;
};

/*
 * Defines one tracepoint that fires at each of @sites. A site is a line of uprobe_events or
 * kprobe_events after its name: a place, and the fields. @head is "p", or "r" with a count.
 */
MUST_CHECK struct error *dynamic_event_add(struct kernel *kernel, bool in_kernel, const char *head,
					   const struct words *sites, struct dynamic_event *event);

/*
 * Places a uprobe's breakpoints in this process for a moment, and gives the kernel's -errno if it
 * refuses an instruction in any file that we have mapped. It would not say so for a later mapping.
 */
int dynamic_event_try(struct kernel *kernel, const struct dynamic_event *event);

/*
 * The kernel lets related tasks swap their inherited events, and then takes a uprobe out of the
 * wrong process when one of them exits. An inherited event with these bits in its sample type
 * prevents that for the tasks that have it. They are 0 before Linux 6.12, which refuses them.
 */
u64 sample_type_against_swapping(struct kernel *kernel);
/* The other remedy: keeps the breakpoints in every process until kernel_free(). 0 or -errno. */
int dynamic_event_place_everywhere(struct kernel *kernel, const struct dynamic_event *event);
