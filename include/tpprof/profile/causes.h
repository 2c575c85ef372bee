/*
 * A cause is one use of time in one place of the user's own code: the CPU in a function, or one
 * kind of wait on a line. It may involve many files and locks, and is shown with the largest.
 */
#pragma once

#include "tpprof/base/intern.h"
#include "tpprof/profile/time_use.h"

/* Each string is NULL where it does not apply, and lasts as long as the list and its session. */
struct cause {
	u64 time, count;
	enum time_use use;
	const char *comm;
	const char *function, *source; /* the innermost outside the kernel, libc and the runtime */
	u32 line;
	const char *inside; /* the syscall of a wait, or the function that was really running */
	const char *label;  /* what the critical path could not follow */
	const char *file, *lock;
	u32 more_files; /* besides that one */
	int errnum;
	u64 repeats; /* the part of @count that has all these details */
};

/* Start it with its stacks. */
struct causes {
	struct stacks *stacks;
	u64 uses[USE_KINDS];
	u64 total;
	VEC(struct cause) ranked;  /* after causes_rank(): the largest first */
	VEC(struct cause) threads; /* the same, with only the time of each thread's name */

	struct intern_table keys, strings;
	VEC(struct cause) parts; /* by key */
	struct outbuf text;
};

/* A sample of --wall, whose time in the run queue counts apart. */
void causes_add(struct causes *causes, const struct sample *sample);
/* A failed call. These are ranked by their number. */
void causes_add_failure(struct causes *causes, const struct sample *call);
void causes_rank(struct causes *causes);
void causes_release(struct causes *causes);
