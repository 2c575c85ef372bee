/* Pairs each thread's syscall enters with their exits. */
#pragma once

#include "lib/query/pass.h"

/* Ready when zeroed but for the first two. */
struct calls {
	struct pass *pass;
	u32 event; /* NO_EVENT only follows them, for calls_current() */
	struct map threads;
	struct map execs; /* process to the thread that is in execve */
	struct caller *recent;
	s32 recent_tid;
};

void calls_release(struct calls *calls);

void calls_sample(struct calls *calls, const struct route *route,
		  const struct replay_record *record);
void calls_record(struct calls *calls, const struct replay_record *record);
/* The recording ends at @time. */
void calls_stop(struct calls *calls, u64 time);

/* The call that thread @tid is in, or NULL. */
const struct sample *calls_current(struct calls *calls, s32 tid);
void calls_show_ongoing(struct calls *calls);
void calls_carry_stacks(struct calls *calls);
