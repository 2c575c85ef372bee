/* Just enough of an x86 instruction to follow control and the stack pointer through it. */
#pragma once

#include "tpprof/base/types.h"

#define X86_LONGEST_INSTRUCTION 15

/* Registers as instructions number them. */
enum {
	X86_BX = 3,
	X86_SP,
	X86_BP,
	X86_REGISTERS = 16,
	X86_NO_REGISTER = 0xff
};

enum x86_operation {
	X86_OTHER,
	X86_PADDING, /* what compilers put between functions, and before loops */
	X86_SYSCALL,
	X86_PUSH, /* @reg, if there is one */
	X86_POP,  /* likewise */
	X86_LEAVE,
	X86_SET,     /* @reg = @base + @value */
	X86_LOAD,    /* @reg = *(@base + @value) */
	X86_STORE,   /* *(@base + @value) = @reg */
	X86_CLOBBER, /* @reg = something else; not every such instruction is recognized */
	X86_CALL,    /* to @value bytes past the instruction's end */
	X86_JUMP,    /* likewise */
	X86_BRANCH,  /* likewise, or on */
	X86_CALL_INDIRECT,
	X86_JUMP_INDIRECT,
	X86_JUMP_IMPORT, /* through a GOT entry: a tail call */
	X86_RETURN,
	X86_HALT,
	X86_TRAP,
};

struct x86_instruction {
	enum x86_operation operation;
	u8 length;
	u8 reg, base;
	s64 value;
};

/* False if @bytes do not start with a whole, known instruction. */
bool x86_decode(const u8 *bytes, size_t size, bool is_64_bit, struct x86_instruction *instruction);
