/*
 * The JIT code of one process, and the files that list it. Its binary stands for the addresses at
 * which no function is known. The others are in binaries of the same process with a generation:
 * 1 for the first function known at an address, 2 for the next one there, and so on. So a binary
 * and an offset stay enough to name a frame, whatever has happened to the address since.
 */
#pragma once

#include "jitdump.h"
#include "perf_map.h"
#include "state.h"

struct jit_process {
	struct jit_code code;
	struct map carried; /* the serials of the functions that the recording has given */

	/* Learnt from the live process. */
	bool reached, in_container;
	int directory; /* the container's /tmp, or -1 */
	s32 inner_pid;
	uid_t user;
	time_t started;

	struct perf_map map;
	VEC(struct jitdump) dumps;
	bool looked;   /* its files have been read, and are read again as they grow */
	bool finished; /* nothing more can come */
	bool listed;   /* in binaries.jits */

	struct ranges noted; /* single addresses */
	VEC(u32) unwritten;  /* functions */
};

/* jit.c */
struct jit_process *jit_of(struct binary *binary);
/* Announces the functions from index @first on. */
void jit_functions_added(struct binary *binary, size_t first);
void jit_forget_noted(struct binary *binary);
void jit_free(struct binary *binary);

/* jit_files.c */
void jit_reach(struct binary *binary, s32 pid, u64 start, u64 end);
/* Reads what has been added to the process's files. */
void jit_look(struct binary *binary);
void jit_close_files(struct binary *binary);
