/* A frame's registers, and the copy of the stack that its caller's come from. */
#pragma once

#include "rule.h"

struct unwind_frame {
	u64 registers[REGISTER_COUNT + 1]; /* the last is REGISTER_CFA */
	u64 known;                         /* one bit for each */
	bool interrupted;                  /* its pc is not a return address */
};

struct stack_copy {
	const u8 *bytes;
	u64 start, size;
	u8 word_size;
	u64 missed; /* the address of the last read that failed */
};

enum step {
	STEP_DONE,
	STEP_OFF_COPY, /* it needs the word at stack_copy.missed */
	STEP_UNKNOWN,  /* it needs a register that was lost, or the method does not apply */
};

static inline bool frame_knows(const struct unwind_frame *frame, u8 reg)
{
	return frame->known & REGISTER_BIT(reg);
}

static inline void frame_set(struct unwind_frame *frame, u8 reg, u64 value)
{
	frame->registers[reg] = value;
	frame->known |= REGISTER_BIT(reg);
}

static inline u64 load_word(const u8 *from, u8 word_size)
{
	return word_size == 8 ? load_u64(from) : load_u32(from);
}

static inline bool stack_holds(const struct stack_copy *stack, u64 address, u64 size)
{
	return address - stack->start < stack->size &&
	       size <= stack->size - (address - stack->start);
}

static inline bool stack_read(struct stack_copy *stack, u64 address, u64 *value)
{
	if (!stack_holds(stack, address, stack->word_size)) {
		stack->missed = address;
		return false;
	}
	*value = load_word(stack->bytes + (address - stack->start), stack->word_size);
	return true;
}

/* Each of these fills @caller from @frame, by one method. */
enum step frame_step_by_rule(const struct machine *machine, const struct rule *rule,
			     struct stack_copy *stack, const struct unwind_frame *frame,
			     struct unwind_frame *caller);
enum step frame_step_by_pointer(const struct machine *machine, struct stack_copy *stack,
				const struct unwind_frame *frame, struct unwind_frame *caller);

/* The hot path: steps @frame in place, or leaves it and returns false if anything is unusual. */
static inline bool frame_step_plainly(const struct machine *machine, const struct rule *rule,
				      const struct stack_copy *stack, struct unwind_frame *frame)
{
	u64 needed = REGISTER_BIT(rule->cfa.base) | REGISTER_BIT(machine->sp);
	u64 cfa = frame->registers[rule->cfa.base] + rule->cfa.offset;
	u8 word_size = machine->word_size;
	const u8 *lowest;

	if (unlikely(~frame->known & needed || cfa <= frame->registers[machine->sp] ||
		     !stack_holds(stack, cfa + rule->lowest, rule->span)))
		return false;
	lowest = stack->bytes + (cfa + rule->lowest - stack->start);
	for (u8 i = 0; i < rule->save_count; i++)
		frame->registers[rule->saves[i].reg] =
			load_word(lowest + (rule->saves[i].place.offset - rule->lowest), word_size);
	frame->registers[machine->pc] =
		load_word(lowest + (rule->return_address.offset - rule->lowest), word_size) &
		machine->code_mask;
	frame->registers[machine->sp] = cfa;
	frame->known = (frame->known & ~machine->lost_in_call) | rule->saved_mask;
	frame->interrupted = false;
	return true;
}
