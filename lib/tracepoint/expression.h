/* The C expressions that follow the string in a "print fmt", as trees that are safe to evaluate. */
#pragma once

#include "parsed_format.h"

enum node_kind {
	NODE_NUMBER,
	NODE_FIELD,  /* an integer or a pointer */
	NODE_LENGTH, /* of @field, in bytes */
	NODE_INDEX,  /* @field[operands[0]] */
	NODE_CAST,
	NODE_BINARY, /* a unary operator is one of these with a constant */
	NODE_CONDITIONAL,

	/* The rest are text and bytes. As numbers, they are true. */
	NODE_LITERAL,
	NODE_BYTES,    /* all of @field */
	NODE_FLAGS,    /* operands[0] in @names, joined by @text */
	NODE_SYMBOLIC, /* operands[0] in @names */
	NODE_HEX,      /* operands[0] bytes of @field, joined by @text */
	NODE_ARRAY,    /* operands[0] items of @field, each of @number bytes */
	NODE_BITMASK,
	NODE_CPU_LIST,
};

enum operation {
	OP_OR_ELSE,
	OP_AND_ALSO,
	OP_OR,
	OP_XOR,
	OP_AND,
	OP_EQUAL,
	OP_UNEQUAL,
	OP_LESS,
	OP_GREATER,
	OP_AT_MOST,
	OP_AT_LEAST,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
};

struct integer_type {
	u8 size;
	bool is_signed;
};

struct named_value {
	u64 value;
	const char *name;
};

struct node {
	enum node_kind kind;
	enum operation operation;
	struct integer_type type;
	struct integer_type operand_type; /* what NODE_BINARY converts both operands to */
	u32 depth;
	u64 number;
	const char *text;
	const struct field *field;
	const struct node *operands[3];
	const struct named_value *names;
	size_t name_count;
};

/*
 * Parses the expression that is all of @text into the format's arena. NULL if it is malformed, too
 * deep, or needs what only the kernel has: its variables, functions and structures.
 */
const struct node *expression_parse(struct parsed_format *format, const char *text);
/* By the rules of C, with 0 for what C leaves undefined. */
u64 expression_value(const struct node *node, struct byte_span raw);

static inline u64 integer_convert(u64 value, struct integer_type type)
{
	int unused_bits = 64 - 8 * type.size;

	value <<= unused_bits;
	return type.is_signed ? (u64)((s64)value >> unused_bits) : value >> unused_bits;
}
