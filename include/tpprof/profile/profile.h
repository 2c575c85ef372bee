/*
 * A profile is a sink that adds samples up, as perf's histograms do: samples that agree in their
 * stack and keys share one entry. So its memory follows the distinct stacks, not the samples.
 */
#pragma once

#include "tpprof/profile/histogram.h"
#include "tpprof/query/key.h"
#include "tpprof/query/query.h"

struct profile;

struct profile_options {
	bool without_stacks, without_timeline;
	bool by_thread;
	bool folds_parked;    /* its slices leave out parked threads; needs @by_thread */
	struct key_list keys; /* what rows will be sorted by */
	struct weight weight; /* matters only if it is a field: the other weights are always kept */
};

/* What the samples of an entry have in common. */
struct hist_key {
	const char *comm;
	const struct syscall *syscall;
	const char *function;
	s32 pid, tid; /* -1 unless kept */
	u32 event, stack;
	u32 requested; /* the values of the keys that are kept on request */
	u16 errnum, state;
};

struct hist_entry {
	struct hist_key key;
	u64 weights[WEIGHT_KINDS];
	struct intervals *intervals; /* NULL for samples */
	struct hist_entry *next;     /* of its event */
};

struct intervals {
	struct histogram durations; /* unfinished ones count with their time so far */
	u64 unfinished;
	/* Of probed functions: */
	u64 inner_time, left_early, ended_in_jump, negative_results;
};

#define TIMELINE_BINS 1024

/* Bins widen as the recording grows, so between half and all of them are in use. */
struct timeline {
	u64 start, bin_width;
	u32 bins_used;
	u64 bins[TIMELINE_BINS][WEIGHT_KINDS];
};

/* The same as the user typed it. A NULL text gives the default. */
struct profile_request {
	const char *sort, *weight;
	const char *sort_option; /* for messages, if it is not --sort */
	struct selection selection;
	bool without_stacks, without_timeline;
	bool folds_parked;
};

MUST_CHECK struct error *profile_parse(struct session *session,
				       const struct profile_request *request,
				       struct profile_options *options);
/* An empty profile with the query that will fill it. A bad request costs no reading. */
MUST_CHECK struct error *profile_open(struct session *session,
				      const struct profile_request *request,
				      struct profile **profile);
/* That query, which the profile frees. */
struct query *profile_query(const struct profile *profile);
const struct profile_options *profile_options(const struct profile *profile);
/* @other gets each sample too, and each record. It cannot ask for stacks or files. */
void profile_share_samples(struct profile *profile, struct sink *other);

/* For a caller that has a query of its own. */
struct profile *profile_new(struct session *session, const struct profile_options *options);
void profile_free(struct profile *profile);
struct sink *profile_sink(struct profile *profile);
struct session *profile_session(const struct profile *profile);

u32 profile_entry_count(const struct profile *profile);
/* The first of an event, or NULL. Entries last until profile_decay() or profile_drop_ongoing(). */
const struct hist_entry *profile_entries(const struct profile *profile, u32 event);
/* NULL if the event has no samples. */
const struct timeline *profile_timeline(const struct profile *profile, u32 event);
/* From the start of its first wait to the end of its last, weighed as one wait would be. */
u64 profile_span_of_waits(const struct profile *profile);

/* If not, it takes a new profile and another query. */
bool profile_has_key(const struct profile *profile, const struct key *key);
/* @key is one that the profile has. Equal texts are equal pointers, and last as entries do. */
struct datum profile_value(struct profile *profile, const struct hist_entry *entry,
			   const struct key *key);
struct datum profile_frame_value(struct profile *profile, u32 frame, const struct key *key);
/* What the samples of @entry have in common, for a filter to test. */
struct sample profile_sample(const struct profile *profile, const struct hist_entry *entry);

/* Takes out what query_show_ongoing() has put in. Every slice is void. */
void profile_drop_ongoing(struct profile *profile);
/*
 * From now on an interval weighs only its time after @since, and that as if it had been decaying
 * all along. Either may be 0.
 */
void profile_favour_recent(struct profile *profile, u64 since, u64 half_life);
/*
 * For live views. Scales every weight by @keep, from 0 (a reset) to 1, drops the entries that reach
 * zero and the lightest beyond @entries_max, and frees the stacks that nothing uses any more.
 * Stack ids change, and every slice is void. Returns the samples dropped for @entries_max.
 */
u64 profile_decay(struct profile *profile, struct query *query, double keep, u32 entries_max);
