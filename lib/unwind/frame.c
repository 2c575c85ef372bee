/* One step up the stack, by a rule or by the frame pointer. */
#include "frame.h"

/* A frame pointer further than this above sp is some other number. */
#define FRAME_LARGEST (8 * MIB)

static enum step evaluate(const struct saved_place *place, struct stack_copy *stack,
			  const struct unwind_frame *frame, u64 *value)
{
	u64 mask = stack->word_size == 8 ? ~0ULL : UINT32_MAX;

	if (!frame_knows(frame, place->base))
		return STEP_UNKNOWN;
	*value = (frame->registers[place->base] + place->offset) & mask;
	if (place->load && !stack_read(stack, *value, value))
		return STEP_OFF_COPY;
	*value = (*value + place->addend) & mask;
	return STEP_DONE;
}

static enum step find_cfa(const struct machine *machine, const struct rule *rule,
			  struct stack_copy *stack, const struct unwind_frame *frame, u64 *cfa)
{
	enum step step = evaluate(&rule->cfa, stack, frame, cfa);
	const struct saved_place *record = rule_find_save(rule, machine->fp);

	/* On arm64 a step by frame pointer loses sp. This frame's own record gives it back. */
	if (step == STEP_UNKNOWN && rule->has_frame_record && frame_knows(frame, machine->fp) &&
	    record && record->base == REGISTER_CFA) {
		*cfa = frame->registers[machine->fp] - record->offset;
		return STEP_DONE;
	}
	return step;
}

static void restore(const struct save *save, struct stack_copy *stack,
		    const struct unwind_frame *frame, struct unwind_frame *caller)
{
	u64 value;
	enum step step = evaluate(&save->place, stack, frame, &value);

	/* CFI goes on naming a slot after the epilogue has popped it, and then it is below sp. */
	if (step == STEP_OFF_COPY && frame->interrupted && stack->missed < stack->start)
		return;
	if (step == STEP_DONE)
		frame_set(caller, (u8)save->reg, value);
	else
		caller->known &= ~REGISTER_BIT(save->reg);
}

enum step frame_step_by_rule(const struct machine *machine, const struct rule *rule,
			     struct stack_copy *stack, const struct unwind_frame *frame,
			     struct unwind_frame *caller)
{
	struct unwind_frame callee = *frame;
	u64 cfa, pc;
	enum step step = find_cfa(machine, rule, stack, frame, &cfa);

	if (step != STEP_DONE)
		return step;
	frame_set(&callee, REGISTER_CFA, cfa);
	step = evaluate(&rule->return_address, stack, &callee, &pc);
	if (step != STEP_DONE)
		return step;
	*caller = *frame;
	caller->known &= ~machine->lost_in_call;
	caller->interrupted = rule->is_signal_frame;
	frame_set(caller, machine->sp, cfa);
	for (u8 i = 0; i < rule->save_count; i++)
		restore(&rule->saves[i], stack, &callee, caller);
	frame_set(caller, machine->pc, pc & machine->code_mask);
	return STEP_DONE;
}

enum step frame_step_by_pointer(const struct machine *machine, struct stack_copy *stack,
				const struct unwind_frame *frame, struct unwind_frame *caller)
{
	u64 record = frame->registers[machine->fp], word = machine->word_size, fp, pc;
	u64 sp = frame_knows(frame, machine->sp) ? frame->registers[machine->sp] : stack->start;

	if (!frame_knows(frame, machine->fp) || record % word || record - sp > FRAME_LARGEST)
		return STEP_UNKNOWN;
	if (!stack_read(stack, record, &fp) || !stack_read(stack, record + word, &pc))
		return STEP_OFF_COPY;
	if (fp == record)
		return STEP_UNKNOWN;
	*caller = (struct unwind_frame){ 0 };
	frame_set(caller, machine->fp, fp);
	frame_set(caller, machine->pc, pc & machine->code_mask);
	/* Only x86 keeps the record at the top of its frame. */
	if (machine->is_x86)
		frame_set(caller, machine->sp, record + 2 * word);
	return STEP_DONE;
}
