/* What the unwinder knows about each instruction set. Registers go by their DWARF numbers. */
#pragma once

#include "tpprof/unwind/unwind.h"

#define REGISTER_COUNT 33 /* arm64's 32, and its pc */
#define REGISTER_NONE 0xff
#define REGISTER_BIT(number) (1ULL << (number))

struct code_pattern {
	u8 size;
	u8 bytes[9];
};

/* Code that returns from a signal handler, and where it finds the interrupted registers. */
struct signal_return {
	struct code_pattern code;
	u16 context_offset; /* from the stack pointer to the first of machine.context_order */
};

struct machine {
	u16 elf_machine;
	u8 word_size;
	bool is_x86;
	u64 code_mask; /* the most bits of a return address that can be address and not signature */

	u8 sp, fp, pc;
	u8 link;   /* where a call leaves its return address, or REGISTER_NONE for the stack */
	u8 result; /* of a system call */
	u64 callee_saved;
	/* CFI relies on a scratch register across a call only where it is known to last. */
	u64 lost_in_call;
	u8 syscall_arguments[6];

	u8 perf_count;
	u8 from_perf[REGISTER_COUNT]; /* by bit of sample_regs_user */

	struct signal_return signal_returns[2];
	u8 context_count;
	u8 context_order[REGISTER_COUNT];

	/* Where makecontext() has its function return to, if CFI does not call that a root. */
	struct code_pattern context_exit;
};

/* For a task with this PERF_SAMPLE_REGS_ABI_* on that kernel; or NULL. */
const struct machine *machine_of(enum unwind_arch arch, u64 abi);
