/*
 * Decides what code a new mapping of a process holds. Its path is only a hint: text that a program
 * has copied to other memory is still that program's, and a JIT's code is a JIT's in any file.
 */
#pragma once

#include "tpprof/abi/records.h"

struct replay;
struct space;

/* Ready when zeroed. */
struct user_code {
	bool has_started; /* mappings come from the kernel now, and not from a look at /proc */
	s32 listed_pid;
	VEC(struct mmap_record) listed; /* that process's mappings of files, code or not */
	struct intern_table paths;
};

/* For a live source, as soon as @mmap arrives: takes hold of the files that may be needed. */
void user_code_reach(struct replay *replay, const struct mmap_record *mmap);
/* Changes @mmap, which is about to be applied to @space, to say what it holds. False if it did. */
bool user_code_is_as_named(struct replay *replay, const struct space *space,
			   struct mmap_record *mmap);
void user_code_release(struct user_code *code);
