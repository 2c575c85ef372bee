/* One pass over a dataset: replay, pairing and selection, with each item handed to a sink. */
#pragma once

#include "tpprof/analysis/dataset.h"
#include "tpprof/analysis/quality.h"

struct scan;

/* As the user typed them; NULL selects all. An item must pass every one. */
struct selection {
	const char *comms, *dsos, *symbols; /* lists of names or globs, for the innermost frame */
	const char *pids, *tids, *cpus;     /* lists of numbers and ranges */
	const char *time; /* "FROM,TO" in sample time, or "+FROM,+TO" from the start */
	const char *where;
};

struct sink {
	/* Each selected item, when it is complete: an interval comes at its end. */
	void (*item)(struct sink *sink, const struct item *item);
	/* Optional, and not subject to the selection: each call as it starts. */
	void (*call_started)(struct sink *sink, const struct item *call);
	/* Optional: every STEP_RECORD, before the items that it completes. */
	void (*record)(struct sink *sink, struct replay *replay, const struct step *step);
	/* Optional, for a sink that keeps items: their stacks now need stacks_carry(). */
	void (*carry_stacks)(struct sink *sink);
	/* For scan_show_ongoing(): a selected call or wait, as if the recording ended now. */
	void (*ongoing)(struct sink *sink, const struct item *item);
	bool wants_stacks;
	bool wants_lone_ends; /* items of EXTENT_END_ONLY */
};

/* Copies what it needs of @selection; a bad one is a usage error that costs no scan. */
MUST_CHECK struct error *scan_new(struct dataset *dataset, const struct selection *selection,
				  struct sink *sink, struct scan **scan);
/* The same error, without a scan. */
MUST_CHECK struct error *selection_check(struct dataset *dataset,
					 const struct selection *selection);
/* From here on, for a sink that wants stacks. After an error the old selection stands. */
MUST_CHECK struct error *scan_select(struct scan *scan, const struct selection *selection);
/* May be called at any point, to give up. */
void scan_free(struct scan *scan);

/* Does a batch: some milliseconds of work, or of waiting for a live source. */
MUST_CHECK struct error *scan_step(struct scan *scan, bool *done);
/* Steps to the end. */
MUST_CHECK struct error *scan_run(struct scan *scan);

/* Hands each open call and wait to the sink's ongoing(). They still come as items when they end. */
void scan_show_ongoing(struct scan *scan);

/* All of these describe the scan so far. */

/* From 0 to 1, or negative if the size is unknown. */
double scan_progress(const struct scan *scan);
/* The sample time that the current input has reached. */
u64 scan_time(const struct scan *scan);
/* Names every frame seen, so do not call it for each item. */
void scan_quality(struct scan *scan, struct quality *quality);

/* A recorded event, before any pairing or selection. Inputs add up by name. */
struct event_summary {
	const char *name;
	u64 samples, period;
};

/* A thread under --wall. What the three parts leave of @elapsed has no stack. */
struct thread_times {
	s32 pid, tid;
	const char *comm;
	u64 elapsed, running, blocked, preempted;
};

/* Complete once the scan is done. */
struct scan_summary {
	VEC(struct event_summary) events;
	VEC(struct thread_times) threads;
	u64 first_time, last_time;         /* in sample time, of all inputs */
	u64 first_realtime, last_realtime; /* as time of day, or 0 if no input says */
};

const struct scan_summary *scan_summary(const struct scan *scan);

/* Calls stacks_renew() on the dataset's table, and carries over the stacks of open intervals. */
void scan_renew_stacks(struct scan *scan);
