/*
 * Machine instructions, one at a time: where control goes after each, and how it reads. Zydis
 * decodes x86. An arm64 instruction is simple enough to classify here, and Capstone gives its text.
 * Each library is opened on first use.
 */
#pragma once

#include "tpprof/base/error.h"
#include "tpprof/base/outbuf.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to its target, or to the next instruction */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

struct instruction {
	u64 address;
	u64 target;    /* of a call, a branch or a jump; 0 if that is indirect */
	u64 reference; /* an address of data or code that an operand names; or 0 */
	enum flow flow;
	u8 length;

	bool can_probe;     /* the kernel runs it correctly under a uprobe */
	bool is_filler;     /* it does nothing: a nop, or the mark of a branch target */
	bool keeps_call;    /* it changes no argument, no stack pointer and no return address */
	bool is_switch;     /* an indirect jump that is marked as one of a switch statement */
	bool indexes_table; /* an indirect jump through an array at @reference */
	u16 jump_register;  /* of an indirect jump through a register; else 0 */
	bool stores_word;   /* it only puts a register where another points; both by DWARF's numbers
			     */
	u8 stored_register, store_base;
	u16 summed_register; /* where it adds two registers, the one that gets the sum; else 0 */
};

struct disassembler;

/* @machine is an ELF header's e_machine. @with_text asks for disassembler_print() too. */
MUST_CHECK struct error *disassembler_new(unsigned machine, bool with_text,
					  struct disassembler **disassembler);
void disassembler_free(struct disassembler *disassembler);

/*
 * Decodes what lies at @address, from at most @size bytes; false if that is no instruction. Go
 * through code in order, because arm64 builds a @reference from two instructions.
 */
bool disassembler_decode(struct disassembler *disassembler, const u8 *bytes, size_t size,
			 u64 address, struct instruction *instruction);
/* Appends the text of an instruction that was decoded from @bytes; on x86, in AT&T's syntax. */
void disassembler_print(struct disassembler *disassembler, const u8 *bytes,
			const struct instruction *instruction, struct outbuf *out);

static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->flow <= FLOW_BRANCH;
}
