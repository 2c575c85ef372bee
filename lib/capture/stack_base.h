/*
 * A copy of a main thread's stack runs on past its first frame, through the arguments, up to 8 KiB
 * of random padding and the environment. That is often most of the copy, and of no use.
 */
#pragma once

#include <sys/types.h>

#include "tpprof/abi/sample.h"

#define STACK_BASES 256

struct stack_base {
	pid_t pid;
	u32 misses;
	u64 address;        /* of argc, where the first frame begins; or 0 */
	u64 first_argument; /* what argv[0] holds */
};

/* Those of the processes lately seen. Ready when zeroed. */
struct stack_bases {
	struct stack_base by_pid[STACK_BASES];
};

/* How much of the sample's stack copy can hold frames: all of it, unless proved otherwise. */
u32 stack_bytes_in_use(struct stack_bases *bases, const struct sample_record *sample);
