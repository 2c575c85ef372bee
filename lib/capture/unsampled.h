/*
 * CPU time that no sample stands for. A clock event keeps counting while it may not sample, so its
 * count less its samples is exactly that. Cycles cannot tell, and then /proc gives the time in the
 * mode that was left out. Used by the drain thread.
 */
#pragma once

#include "channels.h"

struct watched_task {
	pid_t id;
	bool whole_process;
	struct cpu_times first, latest;
};

struct unsampled_watch {
	const struct channels *channels;
	bool active;
	enum unseen_kind kind;
	u32 event;                      /* in the plan */
	u64 period;                     /* of a clock, in nanoseconds; 0 for cycles */
	VEC(struct watched_task) tasks; /* for cycles */
	u64 next_reading;

	/* For the intake to keep: the samples of @sampled, and the threads that have started. */
	const struct event_desc *sampled;
	u64 samples, new_threads;

	u64 cpu_time, excluded_time; /* at the last reading */
};

/* @command is the held workload, or 0. */
void unsampled_init(struct unsampled_watch *watch, const struct channels *channels,
		    const struct metadata *metadata, pid_t command);
void unsampled_release(struct unsampled_watch *watch);

/*
 * Reads the CPU time, about once a second and if @last; else returns false. Empty the rings before
 * unsampled_news(), so that no sample of that time is still to come.
 */
bool unsampled_read(struct unsampled_watch *watch, bool last);
/* What @progress does not have yet. False if there is nothing worth telling. */
bool unsampled_news(const struct unsampled_watch *watch, const struct live_progress *progress,
		    struct unseen_record *news);
