/* A sink that adds items up. Its memory follows the distinct stacks and keys, not the items. */
#pragma once

#include "tpprof/analysis/histogram.h"
#include "tpprof/analysis/key.h"
#include "tpprof/analysis/scan.h"

struct profile;

struct profile_options {
	bool without_stacks, without_timeline;
	bool by_thread;
	struct key_list keys; /* what rows will be sorted by */
	struct weight weight; /* matters only if it is a field: the other weights are always kept */
};

/* What the items of an entry have in common. */
struct entry_key {
	const char *comm;
	const struct syscall *syscall;
	s32 pid, tid; /* -1 unless kept */
	u32 topic, stack;
	u32 requested; /* the values of the keys that are kept on request */
	u16 errnum, state;
};

struct entry {
	struct entry_key key;
	u64 weights[WEIGHT_KINDS];
	struct intervals *intervals; /* NULL for samples */
	struct entry *next;          /* of its topic */
};

struct intervals {
	struct histogram durations; /* unfinished ones count with their time so far */
	u64 unfinished;
};

#define TIMELINE_BINS 1024

/* Bins widen as the recording grows, so between half and all of them are in use. */
struct timeline {
	u64 start, bin_width;
	u32 bins_used;
	u64 bins[TIMELINE_BINS][WEIGHT_KINDS];
};

struct profile *profile_new(struct dataset *dataset, const struct profile_options *options);
void profile_free(struct profile *profile);
struct sink *profile_sink(struct profile *profile);
struct dataset *profile_dataset(const struct profile *profile);

u32 profile_entry_count(const struct profile *profile);
/* The first of a topic, or NULL. Entries last until profile_decay() or profile_drop_ongoing(). */
const struct entry *profile_entries(const struct profile *profile, u32 topic);
/* NULL if the topic has no items. */
const struct timeline *profile_timeline(const struct profile *profile, u32 topic);

/* If not, it takes a new profile and another scan. */
bool profile_has_key(const struct profile *profile, const struct key *key);
/* @key is one that the profile has. The text of a frame's key lasts until the next such call. */
struct datum profile_value(struct profile *profile, const struct entry *entry,
			   const struct key *key);

/* Takes out what scan_show_ongoing() has put in. Every slice is void. */
void profile_drop_ongoing(struct profile *profile);
/*
 * From now on an interval weighs only its time after @since, and that as if it had been decaying
 * all along. Either may be 0.
 */
void profile_favour_recent(struct profile *profile, u64 since, u64 half_life);
/*
 * For live views. Scales every weight by @keep, from 0 (a reset) to 1, drops the entries that reach
 * zero and the lightest beyond @entries_max, and frees the stacks that nothing uses any more.
 * Stack ids change, and every slice is void. Returns the items dropped for @entries_max.
 */
u64 profile_decay(struct profile *profile, struct scan *scan, double keep, u32 entries_max);
