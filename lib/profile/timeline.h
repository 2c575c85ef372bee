/* Adding to a struct timeline, which is ready when zeroed. */
#pragma once

#include "tpprof/profile/profile.h"

/* Widens and moves the bins until they reach @time. */
void timeline_reach(struct timeline *timeline, u64 time);

/* For a wait: it counts where it began, but its time lies in each bin that it covers. */
void timeline_spread(struct timeline *timeline, u64 time, u64 duration,
		     const u64 weights[WEIGHT_KINDS]);

static inline void timeline_add(struct timeline *timeline, u64 time,
				const u64 weights[WEIGHT_KINDS])
{
	u64 *bin;

	if (unlikely(time < timeline->start ||
		     time - timeline->start >= timeline->bins_used * timeline->bin_width))
		timeline_reach(timeline, time);
	bin = timeline->bins[(time - timeline->start) >> __builtin_ctzll(timeline->bin_width)];
	for (int kind = 0; kind < WEIGHT_KINDS; kind++)
		bin[kind] += weights[kind];
}
