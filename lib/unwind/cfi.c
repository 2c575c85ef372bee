/* Folds one row of libdw's CFI into places. */
#include "cfi.h"

#include <dwarf.h>

#define EXPRESSION_DEPTH 8
#define ROWS_SEARCHED 256

/* What an expression has computed so far: a place, or a constant if the base is REGISTER_NONE. */
struct term {
	u64 offset, addend;
	u8 base;
	bool load;
};

struct cfi_folder {
	const struct machine *machine;
	u64 address;
	struct term stack[EXPRESSION_DEPTH];
	size_t depth;
	bool is_value; /* the result is the value itself, not its address */
};

static bool push(struct cfi_folder *folder, u64 base, u64 offset)
{
	if (folder->depth == EXPRESSION_DEPTH)
		return false;
	folder->stack[folder->depth++] = (struct term){ .base = (u8)base, .offset = offset };
	return true;
}

static bool push_register(struct cfi_folder *folder, u64 reg, u64 offset)
{
	return reg <= folder->machine->pc && push(folder, reg, offset);
}

static bool add(struct term *term, u64 constant)
{
	*(term->load ? &term->addend : &term->offset) += constant;
	return true;
}

static bool dereference(struct term *term)
{
	if (term->load || term->base == REGISTER_NONE)
		return false;
	term->load = true;
	return true;
}

/* A PLT's rule depends on the low bits of the pc, which loading does not change. */
static void fold_pc_bits(const struct cfi_folder *folder, struct term *term, u64 mask)
{
	if (term->base == folder->machine->pc && !term->load && mask < 4096)
		*term = (struct term){ .base = REGISTER_NONE,
				       .offset = folder->address + term->offset };
}

static bool fold_binary(struct cfi_folder *folder, u8 atom)
{
	struct term *left;
	u64 right;

	if (folder->depth < 2 || folder->stack[folder->depth - 1].base != REGISTER_NONE)
		return false;
	right = folder->stack[--folder->depth].offset;
	left = &folder->stack[folder->depth - 1];
	if (atom == DW_OP_plus || atom == DW_OP_minus)
		return add(left, atom == DW_OP_plus ? right : -right);
	if (atom == DW_OP_and)
		fold_pc_bits(folder, left, right);
	if (left->base != REGISTER_NONE)
		return false;
	if (atom == DW_OP_and)
		left->offset &= right;
	else if (atom == DW_OP_ge)
		left->offset = (s64)left->offset >= (s64)right;
	else if (atom == DW_OP_shl && right < 64)
		left->offset <<= right;
	else
		return false;
	return true;
}

static bool fold_operation(struct cfi_folder *folder, const Dwarf_Op *op)
{
	struct term *top = folder->depth ? &folder->stack[folder->depth - 1] : NULL;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(folder, REGISTER_NONE, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(folder, REGISTER_NONE, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(folder, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(folder, op->number, op->number2);
	case DW_OP_regx:
		folder->is_value = true;
		return push_register(folder, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(folder, REGISTER_CFA, 0);
	case DW_OP_stack_value:
		folder->is_value = true;
		return true;
	case DW_OP_plus_uconst:
		return top && add(top, op->number);
	case DW_OP_deref:
		return top && dereference(top);
	default:
		return fold_binary(folder, op->atom);
	}
}

struct cfi_row {
	const struct machine *machine;
	Dwarf_Frame *frame;
	u64 address;
	bool is_hard;   /* some expression is more than a place */
	bool is_unsafe; /* and libunwind must not see it */
};

/* libunwind divides by, and indexes its registers with, whatever the file says. */
static bool is_unsafe_for_libunwind(const struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_div:
	case DW_OP_mod:
		return true;
	case DW_OP_regx:
	case DW_OP_bregx:
		return op->number > machine->pc;
	case DW_OP_reg0 ... DW_OP_reg31:
		return op->atom - DW_OP_reg0 > machine->pc;
	case DW_OP_breg0 ... DW_OP_breg31:
		return op->atom - DW_OP_breg0 > machine->pc;
	default:
		return false;
	}
}

static bool fold(struct cfi_row *row, const Dwarf_Op *ops, size_t count, bool is_value,
		 struct saved_place *place)
{
	struct cfi_folder folder = { row->machine, row->address, .is_value = is_value };
	bool folded = true;
	struct term *term;

	for (size_t i = 0; i < count; i++) {
		folded = folded && fold_operation(&folder, &ops[i]);
		row->is_unsafe |= is_unsafe_for_libunwind(row->machine, &ops[i]);
	}
	term = folded && folder.depth ? &folder.stack[folder.depth - 1] : NULL;
	if (!term || term->base == REGISTER_NONE || (!folder.is_value && !dereference(term)) ||
	    (s64)term->offset != (s32)term->offset || (s64)term->addend != (s16)term->addend) {
		row->is_hard = true;
		return false;
	}
	*place = (struct saved_place){ (s32)term->offset, (s16)term->addend, term->base,
				       term->load };
	return true;
}

enum column {
	COLUMN_UNDEFINED,
	COLUMN_SAME,
	COLUMN_PLACE,
	COLUMN_HARD,
};

static enum column read_column(struct cfi_row *row, int column, struct saved_place *place)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	if (dwarf_frame_register(row->frame, column, memory, &ops, &count)) {
		row->is_hard = row->is_unsafe = true;
		return COLUMN_HARD;
	}
	if (!count)
		return ops ? COLUMN_UNDEFINED : COLUMN_SAME;
	return fold(row, ops, count, false, place) ? COLUMN_PLACE : COLUMN_HARD;
}

static bool read_cfa(struct cfi_row *row, struct saved_place *place)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(row->frame, &ops, &count) || !count) {
		row->is_hard = row->is_unsafe = true;
		return false;
	}
	return fold(row, ops, count, true, place);
}

/*
 * A register with no place keeps its value. What libdw assumes about one is of no use: some
 * versions have the wrong list for x86-64.
 */
static void read_saves(struct cfi_row *row, struct rule *rule)
{
	const struct machine *machine = row->machine;
	struct saved_place place;

	for (u8 reg = 0; reg < machine->pc; reg++) {
		if (read_column(row, reg, &place) != COLUMN_PLACE)
			continue;
		if (reg == machine->sp && place.base == REGISTER_CFA && !place.load &&
		    !place.offset)
			continue;
		if (reg != machine->link || rule->is_signal_frame)
			rule_add_save(rule, reg, place);
	}
}

static bool is_slot(const struct saved_place *place)
{
	return place->load && place->base == REGISTER_CFA && !place->addend;
}

static bool make_plain(const struct machine *machine, struct rule *rule)
{
	s64 lowest = rule->return_address.offset, highest = lowest;

	if (rule->is_signal_frame || rule->cfa.load || rule->cfa.base >= machine->pc ||
	    !is_slot(&rule->return_address) || rule->saved_mask & REGISTER_BIT(machine->sp))
		return false;
	for (u8 i = 0; i < rule->save_count; i++) {
		const struct saved_place *place = &rule->saves[i].place;

		if (!is_slot(place))
			return false;
		lowest = MIN(lowest, place->offset);
		highest = MAX(highest, place->offset);
	}
	if (highest - lowest > RECORD_SIZE_MAX)
		return false;
	rule->lowest = (s32)lowest;
	rule->span = (u32)(highest - lowest) + machine->word_size;
	return true;
}

static bool has_frame_record(const struct machine *machine, const struct rule *rule)
{
	const struct saved_place *fp = rule_find_save(rule, machine->fp);

	if (!fp || !fp->load || rule->is_signal_frame)
		return false;
	/* A function that realigns its stack makes a record with a copy of the return address. */
	if (fp->base == machine->fp)
		return !fp->offset;
	if (!is_slot(fp) || rule->return_address.offset != (s64)fp->offset + machine->word_size)
		return false;
	/* On arm64 the pair is stored for no other purpose, but the CFA may stay with sp. */
	return !machine->is_x86 || (rule->cfa.base == machine->fp && !rule->cfa.load &&
				    (s64)rule->cfa.offset + fp->offset == 0);
}

static enum rule_kind compile_row(struct cfi_row *row, struct rule *rule)
{
	const struct machine *machine = row->machine;
	int column = dwarf_frame_info(row->frame, NULL, NULL, &rule->is_signal_frame);

	if (column < 0 || column > machine->pc)
		return RULE_NO_CFI;
	switch (read_column(row, column, &rule->return_address)) {
	case COLUMN_UNDEFINED:
		return RULE_ROOT;
	case COLUMN_SAME:
		if (column == machine->pc)
			return RULE_NO_CFI;
		rule->return_address = (struct saved_place){ .base = (u8)column };
		break;
	default:
		break;
	}
	read_cfa(row, &rule->cfa);
	read_saves(row, rule);
	if (row->is_hard)
		return row->is_unsafe || column != machine->pc ? RULE_NO_CFI : RULE_LIBUNWIND;
	rule->has_frame_record = has_frame_record(machine, rule);
	return make_plain(machine, rule) ? RULE_PLAIN : RULE_GENERAL;
}

bool cfi_compile(struct code_image *image, u64 address, struct rule *rule)
{
	struct cfi_row row = { image->machine, code_image_cfi_row(image, address),
			       .address = address };
	struct rule compiled = { 0 };

	if (!row.frame)
		return false;
	compiled.kind = compile_row(&row, &compiled);
	free(row.frame);
	if (compiled.kind == RULE_NO_CFI)
		return false;
	*rule = compiled;
	return true;
}

bool cfi_find_frame_setup(struct code_image *image, u64 address, u64 *setup)
{
	const struct machine *machine = image->machine;

	for (int i = 0; i < ROWS_SEARCHED; i++) {
		struct cfi_row row = { machine, code_image_cfi_row(image, address),
				       .address = address };
		Dwarf_Addr start = 0;
		struct saved_place cfa;
		bool has_cfa;

		if (!row.frame)
			return false;
		dwarf_frame_info(row.frame, &start, NULL, NULL);
		has_cfa = read_cfa(&row, &cfa);
		free(row.frame);
		if (has_cfa && cfa.base == machine->sp && cfa.offset == 2 * machine->word_size) {
			*setup = start;
			return true;
		}
		address = MIN(start, address) - 1;
	}
	return false;
}
