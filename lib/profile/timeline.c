/* Bins are a power of two wide and start at a multiple of that, so they merge exactly. */
#include "lib/profile/timeline.h"

static void rebin(struct timeline *timeline, u64 start, u64 width)
{
	struct timeline *old = mem_dup(timeline, sizeof(*timeline));

	memset(timeline->bins, 0, sizeof(timeline->bins));
	for (u32 i = 0; i < old->bins_used; i++)
		for (int kind = 0; kind < WEIGHT_KINDS; kind++)
			timeline->bins[(old->start + i * old->bin_width - start) / width][kind] +=
				old->bins[i][kind];
	timeline->start = start;
	timeline->bin_width = width;
	free(old);
}

void timeline_reach(struct timeline *timeline, u64 time)
{
	u64 first = time, last = time, width = timeline->bin_width ?: 1;

	if (timeline->bins_used) {
		first = MIN(time, timeline->start);
		last = MAX(time, timeline->start + (timeline->bins_used - 1) * width);
	}
	while (last / width - first / width >= TIMELINE_BINS)
		width *= 2;
	first -= first % width;
	if (first != timeline->start || width != timeline->bin_width)
		rebin(timeline, first, width);
	timeline->bins_used = (u32)((last - first) / width + 1);
}

void timeline_spread(struct timeline *timeline, u64 time, u64 duration,
		     const u64 weights[WEIGHT_KINDS])
{
	u64 end = add_saturating(time, duration), left = weights[WEIGHT_TIME], bin, bin_start;

	timeline_add(timeline, end - !!duration, (u64[WEIGHT_KINDS]){ 0 });
	timeline_add(timeline, time, weights);
	bin = (time - timeline->start) / timeline->bin_width;
	timeline->bins[bin][WEIGHT_TIME] -= left;
	/* From the end backwards, because a live profile counts only the latest part. */
	for (u64 last = (end - !!duration - timeline->start) / timeline->bin_width;
	     last > bin && left; last--) {
		u64 part;

		bin_start = timeline->start + last * timeline->bin_width;
		part = MIN(left, end - bin_start);
		timeline->bins[last][WEIGHT_TIME] += part;
		left -= part;
		end = bin_start;
	}
	timeline->bins[bin][WEIGHT_TIME] += left;
}
