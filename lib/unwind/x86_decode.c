/* Finds the length of any x86 instruction, and the meaning of the few that move the stack. */
#include "x86_decode.h"

#include "tpprof/base/cursor.h"

/*
 * What follows each opcode:
 *
 *   .  nothing      m  ModRM                b  1 byte     z  2 or 4 bytes
 *   p  is a prefix  B  ModRM, 1 byte        w  2 bytes    v  2, 4 or 8 bytes
 *   x  is invalid   Z  ModRM, 2 or 4 bytes  e  3 bytes    a  an address
 *                   t  ModRM, and for TEST  d  4 bytes
 *                      an operand
 */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.x"
				     "mmmmbz..mmmmbz.."
				     "mmmmbzp.mmmmbzp."
				     "mmmmbzp.mmmmbzp."
				     "................"
				     "................"
				     "..mmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZBBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.mmBZe.w..b.."
				     "mmmmbb..mmmmmmmm"
				     "bbbbbbbbddxb...."
				     "p.pp..tt......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmxx...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};
enum {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};

struct encoding {
	struct cursor in;
	bool is_64_bit;
	bool short_operand, short_address, has_segment, is_vector;
	u8 rex, map, opcode;
	bool is_memory, has_index;
	u8 reg, base; /* from ModRM; @base is X86_NO_REGISTER if absolute or pc-relative */
	s64 displacement, immediate;
};

static s64 read_signed(struct cursor *in, int size)
{
	switch (size) {
	case 1:
		return (s8)cursor_u8(in);
	case 2:
		return (s16)cursor_u16(in);
	case 4:
		return (s32)cursor_u32(in);
	default:
		cursor_bytes(in, size);
		return 0;
	}
}

/* In 32-bit code these bytes are other instructions, unless what follows names no memory. */
static bool starts_vector_prefix(const struct encoding *code, u8 byte)
{
	return (byte == 0xc4 || byte == 0xc5 || byte == 0x62) &&
	       (code->is_64_bit || (code->in.left && code->in.at[0] >= 0xc0));
}

static void read_opcode(struct encoding *code)
{
	u8 byte;

	for (;;) {
		byte = cursor_u8(&code->in);
		if (code->is_64_bit && byte >> 4 == 4) {
			code->rex = byte;
			continue;
		}
		if (one_byte_forms[byte] != 'p')
			break;
		code->short_operand |= byte == 0x66;
		code->short_address |= byte == 0x67;
		code->has_segment |= byte == 0x64 || byte == 0x65;
	}
	if (starts_vector_prefix(code, byte)) {
		u8 first = cursor_u8(&code->in);

		code->is_vector = true;
		code->map = byte == 0xc5 ? MAP_0F : first & 7;
		cursor_bytes(&code->in, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
		byte = cursor_u8(&code->in);
	} else if (byte == 0x0f) {
		byte = cursor_u8(&code->in);
		code->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (code->map != MAP_0F)
			byte = cursor_u8(&code->in);
	}
	code->opcode = byte;
}

static void read_modrm(struct encoding *code)
{
	u8 modrm = cursor_u8(&code->in), mode = modrm >> 6, base = modrm & 7;

	code->reg = (modrm >> 3 & 7) | (code->rex & REX_R ? 8 : 0);
	code->is_memory = mode != 3;
	if (code->is_memory && base == X86_SP) {
		u8 sib = cursor_u8(&code->in);

		code->has_index = (sib >> 3 & 7) != X86_SP || code->rex & REX_X;
		base = sib & 7;
	}
	code->base = base | (code->rex & REX_B ? 8 : 0);
	if (mode == 0 && base == X86_BP)
		code->base = X86_NO_REGISTER;
	if (mode == 1)
		code->displacement = read_signed(&code->in, 1);
	else if (mode == 2 || code->base == X86_NO_REGISTER)
		code->displacement = read_signed(&code->in, 4);
}

static int immediate_size(const struct encoding *code, char form)
{
	int operand = code->short_operand && !(code->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return code->rex & REX_W ? 8 : operand;
	case 'a':
		return code->is_64_bit && !code->short_address ? 8 : 4;
	case 't':
		return (code->reg & 7) > 1 ? 0 : code->opcode == 0xf6 ? 1 : operand;
	default:
		return 0;
	}
}

static bool read_operands(struct encoding *code)
{
	char form = code->map == MAP_0F3A ? 'B' : 'm';

	if (code->map == MAP_ONE_BYTE)
		form = one_byte_forms[code->opcode];
	else if (code->map == MAP_0F)
		form = two_byte_forms[code->opcode];
	if (form == 'x' || (code->short_address && !code->is_64_bit))
		return false;
	if (strchr("mBZt", form))
		read_modrm(code);
	code->immediate = read_signed(&code->in, immediate_size(code, form));
	return !code->in.overrun;
}

static struct x86_instruction meaning(enum x86_operation operation, u8 reg, u8 base, s64 value)
{
	return (struct x86_instruction){ operation, .reg = reg, .base = base, .value = value };
}

static struct x86_instruction simply(enum x86_operation operation, s64 value)
{
	return meaning(operation, X86_NO_REGISTER, X86_NO_REGISTER, value);
}

static struct x86_instruction clobber(u8 reg)
{
	return meaning(X86_CLOBBER, reg, X86_NO_REGISTER, 0);
}

/* MOV, LEA and arithmetic: everything with a ModRM that could be aimed at sp or bp. */
static struct x86_instruction classify_data(const struct encoding *code)
{
	bool is_word = code->is_64_bit ? code->rex & REX_W : !code->short_operand;
	bool is_exact = is_word && !code->has_index && !code->has_segment;
	u8 opcode = code->opcode, reg = code->reg, base = code->base;

	if (opcode == 0x81 || opcode == 0x83) {
		if (code->is_memory || (reg & 7) == 7) /* CMP */
			return simply(X86_OTHER, 0);
		if (is_word && (reg == 0 || reg == 5)) /* ADD, SUB */
			return meaning(X86_SET, base, base,
				       reg ? -code->immediate : code->immediate);
		return clobber(base);
	}
	if (opcode == 0x89 && is_exact)
		return code->is_memory ? meaning(X86_STORE, reg, base, code->displacement)
				       : meaning(X86_SET, base, reg, 0);
	if ((opcode == 0x8b || opcode == 0x8d) && is_exact)
		return meaning(code->is_memory && opcode == 0x8b ? X86_LOAD : X86_SET, reg, base,
			       code->displacement);
	if (opcode & 2 || opcode == 0x8d) /* the direction bit */
		return clobber(opcode == 0x87 && base == X86_SP && !code->is_memory ? base : reg);
	return code->is_memory ? simply(X86_OTHER, 0) : clobber(base);
}

static struct x86_instruction classify_group_five(const struct encoding *code)
{
	bool through_got =
		code->is_memory && !code->has_index &&
		(code->base == X86_NO_REGISTER || (!code->is_64_bit && code->base == X86_BX));

	switch (code->reg & 7) {
	case 2:
		return simply(X86_CALL_INDIRECT, 0);
	case 4:
		return simply(through_got ? X86_JUMP_IMPORT : X86_JUMP_INDIRECT, 0);
	case 6:
		return simply(X86_PUSH, 0);
	default:
		return simply(X86_OTHER, 0);
	}
}

/* The opcodes whose operation does not depend on their operands. */
static const u8 one_byte_operations[256] = {
	[0x60 ... 0x61] = X86_TRAP, /* PUSHA and POPA: not followed */
	[0x68] = X86_PUSH,
	[0x6a] = X86_PUSH,
	[0x70 ... 0x7f] = X86_BRANCH,
	[0x8f] = X86_POP,
	[0x9c] = X86_PUSH,
	[0x9d] = X86_POP,
	[0xc2 ... 0xc3] = X86_RETURN,
	[0xc8] = X86_TRAP, /* ENTER: likewise */
	[0xc9] = X86_LEAVE,
	[0xca ... 0xcc] = X86_TRAP,
	[0xcd] = X86_SYSCALL,
	[0xcf] = X86_TRAP,
	[0xe0 ... 0xe3] = X86_BRANCH,
	[0xe8] = X86_CALL,
	[0xe9] = X86_JUMP,
	[0xeb] = X86_JUMP,
	[0xf4] = X86_HALT,
};

static const u8 two_byte_operations[256] = {
	[0x05] = X86_SYSCALL,         [0x0b] = X86_TRAP, [0x1f] = X86_PADDING, [0x34] = X86_SYSCALL,
	[0x80 ... 0x8f] = X86_BRANCH,
};

static struct x86_instruction classify(const struct encoding *code)
{
	u8 opcode = code->opcode, named = (opcode & 7) | (code->rex & REX_B ? 8 : 0);
	bool is_arithmetic = opcode < 0x38 && ((opcode & 7) == 1 || (opcode & 7) == 3);

	if (code->is_vector || code->map > MAP_0F)
		return simply(X86_OTHER, 0);
	if (code->map == MAP_0F)
		return simply(two_byte_operations[opcode], code->immediate);
	if (opcode >= 0x50 && opcode < 0x60)
		return meaning(opcode < 0x58 ? X86_PUSH : X86_POP, named, X86_NO_REGISTER, 0);
	if (opcode == 0xe8 && !code->immediate) /* how 32-bit code learns its address */
		return simply(X86_PUSH, 0);
	if (opcode == 0x90 && code->short_operand)
		return simply(X86_PADDING, 0);
	if (opcode == 0xff)
		return classify_group_five(code);
	if (is_arithmetic || opcode == 0x81 || opcode == 0x83 || opcode == 0x87 || opcode == 0x89 ||
	    opcode == 0x8b || opcode == 0x8d)
		return classify_data(code);
	return simply(one_byte_operations[opcode], code->immediate);
}

bool x86_decode(const u8 *bytes, size_t size, bool is_64_bit, struct x86_instruction *instruction)
{
	size_t limit = MIN(size, X86_LONGEST_INSTRUCTION);
	struct encoding code = { cursor_over(bytes, limit), .is_64_bit = is_64_bit };

	read_opcode(&code);
	if (!read_operands(&code))
		return false;
	*instruction = classify(&code);
	instruction->length = (u8)(limit - code.in.left);
	return true;
}
