/*
 * A schedule is all that the threads of a --wall recording did: when each ran and waited, who woke
 * it, and who started it. Unlike a profile, it keeps every wait.
 *
 * A path goes backwards through a schedule, always in the thread that was holding things up. It
 * stays with a thread while that runs, goes over to the waker at a wake-up, and to the parent at
 * the thread's start. From a command's last moment to its first, that is the critical path.
 */
#pragma once

#include "tpprof/query/query.h"
#include "tpprof/symbol/binary.h"

struct schedule;
struct path;

/* The labels for what a path cannot follow, and for time that has no stack of its own. */
#define PATH_RUN_QUEUE "[waiting for a CPU]"
#define PATH_EXITING "[exiting]"
#define PATH_UNSAMPLED "[running, no sample]"
#define PATH_OUTSIDE "[woken from outside]"
#define PATH_UNKNOWN "[unknown waker]"
#define PATH_POLLING "[polling]"
#define PATH_LOST "[lost events]"
#define PATH_UNTRACED "[not traced]"

struct schedule *schedule_new(struct stacks *stacks);
void schedule_free(struct schedule *schedule);

/* Give it all that a sink gets of --wall, unfiltered; but each record only after its samples. */
void schedule_add(struct schedule *schedule, const struct sample *sample);
void schedule_add_record(struct schedule *schedule, const struct replay_record *record);
void schedule_end_thread(struct schedule *schedule, const struct thread_times *times);

/* The command, or the first process that was attached to; 0 until that is known. */
s32 schedule_first_pid(const struct schedule *schedule);

/* The rest is for a complete schedule. */

/* The thread that a path ends in, and the time that it has to explain. */
struct path_end {
	s32 pid, tid;
	struct time_span span;
	bool is_command;     /* the recording began with this process, and did not attach to it */
	bool is_one_of_many; /* it was not chosen, and others were attached to as well */
};

/* Thread @tid; or with 0 the first process, and the thread that ended it. */
MUST_CHECK struct error *schedule_find_end(struct schedule *schedule, s32 tid,
					   struct path_end *end);

struct path *path_new(struct schedule *schedule);
void path_free(struct path *path);
DEFINE_AUTO_POINTER(struct path, path_free)

/* Adds the stretch that leads up to thread @tid at the end of @span. */
void path_walk(struct path *path, s32 tid, struct time_span span);

/* How much of a path has one of the labels that mean "not known". */
struct path_doubts {
	u64 outside, unknown, untraced, polling, lost;
};

/*
 * Hands out the stretches as samples of --wall, the last one walked first and each in the order of
 * time. A sample has the lock of the thread that waited for it, if it has none of its own.
 */
struct path_doubts path_emit(struct path *path, void (*emit)(void *context, const struct sample *),
			     void *context);
/* Adds a notice for each doubt that is more than a hundredth of @span. */
void path_explain(struct path_doubts doubts, struct time_span span, struct notices *notices);
