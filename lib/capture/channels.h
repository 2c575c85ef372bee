/*
 * The open events of a plan. A channel is one ring with the descriptors that write to it; each CPU
 * has one for samples and one for sideband, so that a flood of samples cannot push an mmap out.
 */
#pragma once

#include "plan.h"
#include "ring.h"

struct descriptor {
	int fd;
	u32 event; /* its index in the plan */
	pid_t tid; /* or -1 */
	u64 id;
};

struct channel {
	int cpu;
	bool sideband;
	struct ring ring;
	VEC(struct descriptor) descriptors; /* never empty */
};

/* Start it with { .plan = plan }. */
struct channels {
	struct plan *plan;
	VEC(struct channel) all; /* sideband first */
	struct cpu_list online;  /* when they were opened */
	struct unseen left_out;  /* the children and threads that -p does not cover */
};

/* Opens every event, disabled, and maps the rings, shrinking them if it must. */
MUST_CHECK struct error *channels_open(struct channels *channels, pid_t command);
void channels_release(struct channels *channels);

/* Adds the events, with their ids and formats. */
MUST_CHECK struct error *channels_describe(const struct channels *channels,
					   struct metadata *metadata);
/* Appends the ID_INDEX that tells perf which ring each id writes to. */
void channels_index_ids(const struct channels *channels, struct outbuf *out);

/* Once they have been enabled for @elapsed: tells of each CPU that was missed, and counts them. */
u64 channels_check_hotplug(const struct channels *channels, u64 elapsed);

/* The rest are safe from any thread. */
void channels_enable_sideband(const struct channels *channels);
void channels_enable_samples(const struct channels *channels);
/* For a struct pausing, with the channels as its context. The sideband goes on. */
void channels_set_sampling(void *context, bool enabled);
void channels_disable(const struct channels *channels);

/* The records that did not fit in the ring so far. False if this kernel cannot tell. */
bool channel_count_lost(const struct channels *channels, const struct channel *channel, u64 *lost);
/* How long a sideband channel has been enabled: on a whole CPU, that stops if it goes offline. */
u64 channel_time_enabled(const struct channels *channels, const struct channel *channel);
/* The count of event @index, over all its descriptors. It must not be read as a group. */
u64 channels_count(const struct channels *channels, u32 index);
