/* Decay, and the bound on a live profile. */
#include "ui/aging.h"

#include <math.h>

#include "tpprof/base/units.h"

/* Leaves room, so that a profile at its limit is not rebuilt for each new stack. */
#define GROWTH_ALLOWED 2

bool aging_is_urgent(const struct profile *profile)
{
	u32 stacks = stacks_count(dataset_stacks(profile_dataset(profile)));

	return MAX(profile_entry_count(profile), stacks) > GROWTH_ALLOWED * AGING_ENTRIES_MAX;
}

static void tell_profile(const struct aging *aging, struct profile *profile)
{
	profile_favour_recent(profile, aging->reset_time, aging->decays ? aging->half_life : 0);
}

void aging_start(struct aging *aging, struct profile *profile, bool replaces)
{
	aging->last_time = monotonic_now();
	aging->reset_time = replaces ? aging->last_time : 0;
	aging->dropped = 0;
	tell_profile(aging, profile);
}

void aging_step(struct aging *aging, struct profile *profile, struct scan *scan, bool time_passed)
{
	u64 now = monotonic_now();
	double keep = 1;

	if (aging->decays && time_passed)
		keep = exp2(-(double)(now - aging->last_time) / (double)aging->half_life);
	aging->last_time = now;
	tell_profile(aging, profile);
	if (keep < 1 || aging_is_urgent(profile))
		aging->dropped += profile_decay(profile, scan, keep, AGING_ENTRIES_MAX);
}

struct finding aging_finding(const struct aging *aging)
{
	return (struct finding){
		.count = aging->dropped,
		.what = "event(s) dropped with the lightest stacks",
		.reason = "top keeps the 100,000 heaviest stacks, so that its memory stays bounded",
		.remedy = "narrow the target, or use record and report, which keep them all",
	};
}
