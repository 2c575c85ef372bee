/*
 * Work that a recording knows of but does not hold. Samples cannot show what is absent from them,
 * so whoever knows writes a RECORD_UNSEEN, and a reader adds those up for its quality account.
 */
#pragma once

#include "tpprof/abi/records.h"

/* The numbers are part of the recording format. */
enum unseen_kind {
	UNSEEN_CHILDREN,    /* processes that -p's had started before, and that were left out */
	UNSEEN_KERNEL_TIME, /* nanoseconds of CPU time, while only user mode was sampled */
	UNSEEN_USER_TIME,   /* the other way round */
	UNSEEN_BRIEF_TIME,  /* nanoseconds of CPU time in threads that ended between two samples */
	UNSEEN_DAMAGE,      /* damaged blocks in the file of which this one is a copy */
	UNSEEN_THREADS, /* started while the events were being opened, and perhaps without them */
	UNSEEN_CPUS,    /* came online or went offline, and were not recorded from then on */
	UNSEEN_KINDS,
};

#define UNSEEN_PIDS_MAX 6

struct unseen_record {
	u64 time;
	u32 kind;
	u64 amount;
	u64 cpu_time;              /* the whole of which an amount of CPU time is a part; else 0 */
	s32 pids[UNSEEN_PIDS_MAX]; /* the first of the children, then zeros */
};

/* The sum of such records. Ready when zeroed. */
struct unseen {
	u64 amounts[UNSEEN_KINDS];
	u64 cpu_time;
	s32 child_pids[UNSEEN_PIDS_MAX];
};

void unseen_encode(struct outbuf *out, const struct unseen_record *unseen);
/* For the kinds that have only a number. Appends nothing if that is 0. */
void unseen_encode_count(struct outbuf *out, enum unseen_kind kind, u64 count);
bool unseen_decode(const struct record *record, struct unseen_record *unseen);

/* False if the kind is unknown. */
bool unseen_add(struct unseen *sum, const struct unseen_record *unseen);
/* Each file of one run lists the same children, and those are counted once. */
void unseen_merge(struct unseen *sum, const struct unseen *other);
/* Appends the record for @sum's children, if it has any. */
void unseen_encode_children(struct outbuf *out, const struct unseen *sum, u64 time);
