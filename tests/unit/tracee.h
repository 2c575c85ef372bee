/* A child under ptrace, seen as a sample would show it. Only for x86-64 kernels. */
#pragma once

#ifdef __x86_64__

#include <sys/user.h>

#include "tpprof/base/vec.h"
#include "tpprof/symbol/binary.h"
#include "tpprof/unwind/unwind.h"

#define TRACEE_STACK_COPY 65528

struct tracee {
	int pid;
	int signal; /* it stopped with this one, and will get it when it resumes */
	struct user_regs_struct regs;
	struct binaries *binaries;
	VEC(struct unwind_mapping) mappings;
	u64 values[17];
	u8 stack[TRACEE_STACK_COPY];
};

/* Leaves it at its first instruction. Its standard output goes to standard error. */
struct tracee *tracee_new(char *const argv[]);
void tracee_free(struct tracee *tracee);

/* Resumes it with a ptrace request, and waits. Returns false once it has ended. */
bool tracee_resume(struct tracee *tracee, int request);
/* The same in two halves. */
void tracee_continue(struct tracee *tracee, int request);
bool tracee_wait(struct tracee *tracee);
/* Lets the dynamic loader run at full speed: it takes some 100,000 steps. */
void tracee_run_to_entry(struct tracee *tracee);

size_t tracee_word_size(const struct tracee *tracee);
/* The number of bytes that could be read. */
size_t tracee_read(const struct tracee *tracee, u64 address, void *to, size_t size);
/* Reads /proc afresh. Finding no mapping for an address does that too. */
void tracee_read_mappings(struct tracee *tracee);
bool tracee_find_mapping(void *tracee, u64 address, struct unwind_mapping *mapping);

/* Borrows from @tracee. */
struct unwind_input tracee_sample(struct tracee *tracee, u32 stack_room, u32 max_frames);

#endif
