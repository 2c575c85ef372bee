/* Keeps a live profile recent, and its memory bounded however long it runs. */
#pragma once

#include "tpprof/analysis/profile.h"

/* Distinct stacks of distinct threads: the lightest beyond this many are dropped. */
#define AGING_ENTRIES_MAX 100000

/* Set the first two, and zero the rest. */
struct aging {
	bool decays;
	u64 half_life;
	u64 reset_time, last_time;
	u64 dropped; /* items */
};

/* For a new profile. If it @replaces another, no time before now counts. */
void aging_start(struct aging *aging, struct profile *profile, bool replaces);
/* Call it at each refresh. Every slice is void afterwards. */
void aging_step(struct aging *aging, struct profile *profile, struct scan *scan, bool time_passed);
/* The profile has grown too large to wait for the next refresh. */
bool aging_is_urgent(const struct profile *profile);
/* Explains aging->dropped. */
struct finding aging_finding(const struct aging *aging);
