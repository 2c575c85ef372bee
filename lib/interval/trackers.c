/* The list of trackers, and what they make of a recording's events. */
#include "lib/interval/tracker.h"

const struct tracker_ops *const tracker_table[] = {
	&descriptor_tracker, &lock_tracker,    &syscall_tracker,  &off_cpu_tracker, &wakeup_tracker,
	&pair_tracker,       &process_tracker, &function_tracker, &heap_tracker,    NULL,
};

_Static_assert(ARRAY_SIZE(tracker_table) <= TRACKERS_MAX + 1, "room for each tracker");

const struct event_type sample_type = {
	.noun = "sample",
	.nouns = "samples",
	.time_meaning = "CPU time",
	.default_keys = "comm,dso,sym",
	.category = "sample",
	.pprof = { "samples", "cpu", NULL },
};

u32 tracker_bit(const struct tracker_ops *ops)
{
	u32 index = 0;

	while (tracker_table[index] != ops)
		index++;
	return 1U << index;
}

static bool is_clock(const struct event_desc *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type != PERF_TYPE_SOFTWARE)
		return false;
	return attr->config == PERF_COUNT_SW_CPU_CLOCK ||
	       attr->config == PERF_COUNT_SW_TASK_CLOCK || !strcmp(event->name, "offcpu-time");
}

struct recorded *recorded_new(const struct metadata *metadata, struct notices *notices)
{
	struct recorded *recorded = mem_new(struct recorded);

	recorded->metadata = metadata;
	recorded->formats = formats_new(metadata, notices);
	recorded->catalog = syscall_catalog_new(metadata->arch);
	for (int compat = 0; compat <= 1; compat++)
		recorded->abis[compat] = syscall_abi_of(metadata->arch, compat);
	recorded->events = mem_array(metadata->events.count, sizeof(struct event_state));
	vec_for_each(desc, &metadata->events) {
		struct event_state *state = &recorded->events[(*desc)->index];

		state->desc = *desc;
		state->event = NO_EVENT;
		state->is_clock = is_clock(*desc);
		if ((*desc)->attr.sample_type & PERF_SAMPLE_RAW)
			state->format = formats_of_event(recorded->formats, *desc);
		state->tracepoint = syscall_tracepoint_of(state->format, recorded->catalog);
	}
	for (u32 i = 0; tracker_table[i]; i++)
		if (tracker_table[i]->prepare)
			tracker_table[i]->prepare(recorded, 1U << i);
	return recorded;
}

void recorded_free(struct recorded *recorded)
{
	if (!recorded)
		return;
	formats_free(recorded->formats);
	syscall_catalog_free(recorded->catalog);
	vec_release(&recorded->offers);
	vec_release(&recorded->calls);
	free(recorded->pair_name);
	free(recorded->events);
	free(recorded);
}

void recorded_offer(struct recorded *recorded, const struct event_type *type, const char *name,
		    const struct event_state *source, bool by_default)
{
	vec_push(&recorded->offers, (struct offer){ type, name, source, by_default, NO_EVENT });
}

u32 recorded_event_of(const struct recorded *recorded, const struct event_type *type)
{
	vec_for_each(offer, &recorded->offers)
		if (offer->type == type && offer->event != NO_EVENT)
			return offer->event;
	return NO_EVENT;
}
