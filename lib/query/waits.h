/* Time off the CPU from context switches, and the share of each thread's time that --wall gives. */
#pragma once

#include "lib/query/calls.h"

/* Ready when zeroed but for the first three. */
struct waits {
	struct pass *pass;
	struct calls *calls;           /* tells which call a wait is in */
	struct query_summary *summary; /* gets each thread's times, under --wall */
	struct map threads;
	struct map followers; /* by pid: how many of @threads are in it, besides its leader */
	struct map labels;    /* by syscall */
};

void waits_release(struct waits *waits);

/* A sample of ROLE_OFF_CPU or ROLE_WALL_CPU. */
void waits_sample(struct waits *waits, const struct route *route,
		  const struct replay_record *record);
void waits_record(struct waits *waits, const struct replay_record *record);
/* The recording ends at @time. */
void waits_stop(struct waits *waits, u64 time);
void waits_show_ongoing(struct waits *waits);
void waits_carry_stacks(struct waits *waits);
