/* Runs x86 code in the abstract, tracking only the stack pointer and what is saved through it. */
#include "x86_infer.h"

#include "tpprof/base/map.h"
#include "x86_decode.h"

#define INSTRUCTIONS_SEARCHED 4096
#define PATHS_PENDING 32
#define ENTRY_LONGEST 256
#define SYSCALL_DISTANCE 16
#define HALT_DISTANCE 16

/* An address: what sp or bp was when the search began, plus @offset. */
struct value {
	s32 offset;
	enum {
		UNKNOWN,
		FIRST_SP,
		FIRST_BP
	} base;
};

struct x86_path {
	u64 address;
	struct value sp, bp;
	struct value stored[X86_REGISTERS]; /* where each register's first value was put */
	struct value loaded[X86_REGISTERS]; /* where it was last fetched from */
	bool after_call;
};

struct prologue_search {
	const struct code_image *image;
	u64 goal; /* or 0, for any return */
	u64 end;
	bool through_calls;
	struct map visited;
	struct x86_path pending[PATHS_PENDING];
	size_t pending_count;
};

static bool decode_at(const struct code_image *image, u64 address,
		      struct x86_instruction *instruction)
{
	struct code code = code_image_at(image, address);

	return code.size &&
	       x86_decode(code.bytes, code.size, image->machine->word_size == 8, instruction);
}

static struct value plus(struct value value, s64 offset)
{
	offset += value.offset;
	if (value.base == UNKNOWN || offset > INT32_MAX / 4 || offset < INT32_MIN / 4)
		return (struct value){ 0 };
	return (struct value){ (s32)offset, value.base };
}

static struct value operand(const struct x86_path *path, const struct x86_instruction *instruction)
{
	if (instruction->base != X86_SP && instruction->base != X86_BP)
		return (struct value){ 0 };
	return plus(instruction->base == X86_SP ? path->sp : path->bp, instruction->value);
}

static void set(struct x86_path *path, u8 reg, struct value value)
{
	if (reg == X86_SP)
		path->sp = value;
	else if (reg == X86_BP)
		path->bp = value;
}

static void store(struct x86_path *path, u8 reg, struct value where)
{
	if (reg < X86_REGISTERS && path->stored[reg].base == UNKNOWN &&
	    path->loaded[reg].base == UNKNOWN)
		path->stored[reg] = where;
}

static void load(struct x86_path *path, u8 reg, struct value where)
{
	bool is_first_value;

	if (reg >= X86_REGISTERS)
		return;
	is_first_value = where.base != UNKNOWN && where.base == path->stored[reg].base &&
			 where.offset == path->stored[reg].offset;
	path->loaded[reg] = is_first_value ? (struct value){ 0 } : where;
	set(path, reg,
	    (struct value){ .base = is_first_value && reg == X86_BP ? FIRST_BP : UNKNOWN });
}

static void pop(struct x86_path *path, u8 reg, int word)
{
	struct value where = path->sp;

	path->sp = plus(where, word);
	load(path, reg, where);
}

static void move_data(struct x86_path *path, const struct x86_instruction *instruction, int word)
{
	switch (instruction->operation) {
	case X86_PUSH:
		path->sp = plus(path->sp, -word);
		store(path, instruction->reg, path->sp);
		break;
	case X86_POP:
		pop(path, instruction->reg, word);
		break;
	case X86_LEAVE:
		path->sp = path->bp;
		pop(path, X86_BP, word);
		break;
	case X86_SET:
	case X86_CLOBBER:
		set(path, instruction->reg, operand(path, instruction));
		break;
	case X86_LOAD:
		load(path, instruction->reg, operand(path, instruction));
		break;
	case X86_STORE:
		store(path, instruction->reg, operand(path, instruction));
		break;
	default:
		break;
	}
}

/* After a call that never returns comes whatever the linker put next. */
static bool has_left_function(const struct prologue_search *search, const struct x86_path *path,
			      const struct x86_instruction *instruction)
{
	if (!path->after_call)
		return false;
	if (search->end)
		return path->address == search->end;
	return !search->goal &&
	       (instruction->operation == X86_PADDING ||
		(instruction->operation == X86_PUSH && instruction->reg == X86_BP));
}

/* Runs @path to the goal, or to a dead end. Sets the branches that it does not take aside. */
static bool follow(struct prologue_search *search, struct x86_path *path)
{
	struct x86_instruction instruction;

	while (!search->goal || path->address != search->goal) {
		if (search->visited.count == INSTRUCTIONS_SEARCHED ||
		    !decode_at(search->image, path->address, &instruction) ||
		    has_left_function(search, path, &instruction) ||
		    map_insert(&search->visited, path->address)->number++)
			return false;
		path->address += instruction.length;
		path->after_call = false;
		move_data(path, &instruction, search->image->machine->word_size);
		switch (instruction.operation) {
		case X86_RETURN:
		case X86_JUMP_IMPORT:
			return !search->goal && path->sp.base != UNKNOWN;
		case X86_JUMP_INDIRECT:
		case X86_HALT:
		case X86_TRAP:
			return false;
		case X86_CALL:
		case X86_CALL_INDIRECT:
			if (!search->through_calls)
				return false;
			path->after_call = true;
			break;
		case X86_BRANCH:
			if (search->pending_count < PATHS_PENDING) {
				search->pending[search->pending_count] = *path;
				search->pending[search->pending_count++].address +=
					instruction.value;
			}
			break;
		case X86_JUMP:
			path->address += instruction.value;
			break;
		default:
			break;
		}
	}
	return true;
}

static bool find_path(struct prologue_search *search, u64 start, struct x86_path *path)
{
	bool found = false;

	search->pending[0] = (struct x86_path){
		.address = start,
		.sp.base = FIRST_SP,
		.bp.base = FIRST_BP,
		.after_call = !search->goal && x86_follows_call(search->image, start),
	};
	search->pending_count = 1;
	while (!found && search->pending_count) {
		*path = search->pending[--search->pending_count];
		found = follow(search, path);
	}
	map_release(&search->visited);
	return found;
}

static u8 dwarf_number(const struct machine *machine, u8 reg)
{
	static const u8 renumbered[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return machine->word_size == 8 && reg < ARRAY_SIZE(renumbered) ? renumbered[reg] : reg;
}

static bool is_callee_saved(const struct machine *machine, u8 reg)
{
	return machine->callee_saved & REGISTER_BIT(dwarf_number(machine, reg));
}

static u8 base_register(const struct machine *machine, struct value value)
{
	return value.base == FIRST_SP ? machine->sp : machine->fp;
}

static void begin_rule(const struct machine *machine, u8 base, s32 offset, struct rule *rule)
{
	rule->kind = RULE_INFERRED;
	rule->cfa = (struct saved_place){ .base = base, .offset = offset + machine->word_size };
	rule->return_address = place_saved_at(REGISTER_CFA, -machine->word_size);
	rule->has_frame_record = base == machine->fp && offset == machine->word_size;
}

bool x86_infer_from_return(const struct code_image *image, u64 pc, u64 end, struct rule *rule)
{
	const struct machine *machine = image->machine;
	struct prologue_search search = { image, .end = end };
	struct x86_path path;

	/* A path without calls cannot be misled by one that does not return. */
	if (!find_path(&search, pc, &path)) {
		search.through_calls = true;
		if (!find_path(&search, pc, &path))
			return false;
	}
	if (path.sp.offset < 0)
		return false;
	begin_rule(machine, base_register(machine, path.sp), path.sp.offset, rule);
	for (int reg = 0; reg < X86_REGISTERS; reg++) {
		struct value where = path.loaded[reg];

		if (is_callee_saved(machine, reg) && where.base != UNKNOWN)
			rule_add_save(rule, dwarf_number(machine, reg),
				      place_saved_at(base_register(machine, where), where.offset));
	}
	return true;
}

bool x86_infer_from_start(const struct code_image *image, u64 start, u64 pc, struct rule *rule)
{
	const struct machine *machine = image->machine;
	struct prologue_search search = { image, .goal = pc, .through_calls = true };
	int word = machine->word_size;
	struct x86_path path;

	if (!pc || !find_path(&search, start, &path))
		return false;
	if (path.bp.base == FIRST_SP && (path.bp.offset == -word || path.sp.base != FIRST_SP))
		begin_rule(machine, machine->fp, -path.bp.offset, rule);
	else if (path.sp.base == FIRST_SP && path.sp.offset <= 0)
		begin_rule(machine, machine->sp, -path.sp.offset, rule);
	else
		return false;
	for (int reg = 0; reg < X86_REGISTERS; reg++)
		if (is_callee_saved(machine, reg) && path.stored[reg].base == FIRST_SP)
			rule_add_save(rule, dwarf_number(machine, reg),
				      place_saved_at(REGISTER_CFA, path.stored[reg].offset - word));
	return true;
}

bool x86_frame_pointer_distance(const struct code_image *image, u64 setup, u64 pc, s64 *distance)
{
	struct prologue_search search = { image, .goal = pc, .through_calls = true };
	struct x86_path path;

	if (!pc || !find_path(&search, setup, &path) || path.sp.base != FIRST_SP ||
	    path.bp.base != FIRST_SP)
		return false;
	*distance = (s64)path.bp.offset - path.sp.offset;
	return true;
}

bool x86_follows_call(const struct code_image *image, u64 pc)
{
	static const u8 lengths[] = { 5, 2, 3, 6, 4, 7 }; /* without prefixes; commonest first */
	struct x86_instruction instruction;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		if (decode_at(image, pc - lengths[i], &instruction) &&
		    instruction.length == lengths[i] &&
		    (instruction.operation == X86_CALL ||
		     instruction.operation == X86_CALL_INDIRECT))
			return true;
	return false;
}

bool x86_has_call_to(const struct code_image *image, u64 start, u64 pc, u64 callee)
{
	struct code code = code_image_at(image, start);

	for (u64 end = 5; end <= MIN(pc - start, code.size); end++)
		if (code.bytes[end - 5] == 0xe8 &&
		    start + end + (s32)load_u32(code.bytes + end - 4) == callee)
			return true;
	return false;
}

bool x86_follows_syscall(const struct code_image *image, u64 pc)
{
	struct x86_instruction instruction;

	for (u64 distance = 2; distance <= SYSCALL_DISTANCE; distance++)
		if (decode_at(image, pc - distance, &instruction) &&
		    instruction.operation == X86_SYSCALL)
			return true;
	return false;
}

static bool ends_straight_run(enum x86_operation operation)
{
	return operation == X86_JUMP || operation == X86_JUMP_INDIRECT ||
	       operation == X86_JUMP_IMPORT || operation == X86_RETURN || operation == X86_HALT ||
	       operation == X86_TRAP;
}

bool x86_leads_to_halt(const struct code_image *image, u64 pc)
{
	struct x86_instruction instruction;

	for (u64 length = 0; length < HALT_DISTANCE && decode_at(image, pc + length, &instruction);
	     length += instruction.length)
		if (ends_straight_run(instruction.operation) || instruction.operation == X86_BRANCH)
			return instruction.operation == X86_HALT;
	return false;
}

u64 x86_entry_length(const struct code_image *image)
{
	u64 length = 0, limit = ENTRY_LONGEST, last_exit = 0;
	struct x86_instruction instruction;
	bool calls = false;

	while (length < limit && decode_at(image, image->entry + length, &instruction)) {
		enum x86_operation operation = instruction.operation;
		bool is_call = operation == X86_CALL || operation == X86_CALL_INDIRECT;

		length += instruction.length;
		calls |= is_call;
		/* What it calls is another function, even if nothing separates the two. */
		if (operation == X86_CALL && instruction.value > 0)
			limit = MIN(limit, length + (u64)instruction.value);
		if (is_call || operation == X86_SYSCALL)
			last_exit = length;
		/* An entry point has nowhere to return to, so the run has gone past its end. */
		if (operation == X86_RETURN)
			return image->is_program ? last_exit : 0;
		if (ends_straight_run(operation))
			break;
	}
	return calls || image->is_program ? length : 0;
}
