/* Keeps a live profile recent, and its memory bounded however long it runs. */
#pragma once

#include "tpprof/profile/profile.h"

/* Distinct stacks of distinct threads: the lightest beyond this many are dropped. */
#define DECAY_ENTRIES_MAX 100000

/* Set the first two, and zero the rest. */
struct decay {
	bool decays;
	u64 half_life;
	u64 reset_time, last_time;
	u64 dropped; /* items */
};

/* For a new profile. If it @replaces another, no time before now counts. */
void decay_start(struct decay *decay, struct profile *profile, bool replaces);
/* Call it at each refresh. Every slice is void afterwards. */
void decay_step(struct decay *decay, struct profile *profile, struct query *query,
		bool time_passed);
/* The profile has grown too large to wait for the next refresh. */
bool decay_is_urgent(const struct profile *profile);
/* Explains decay->dropped. */
struct finding decay_finding(const struct decay *decay);
