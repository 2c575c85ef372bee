/* A "print fmt", compiled to the steps that print one payload. */
#pragma once

#include "expression.h"

enum step_kind {
	STEP_TEXT,    /* only what comes before */
	STEP_UNKNOWN, /* only the kernel could work out the value */
	STEP_NUMBER,
	STEP_PLAIN_NUMBER, /* %d, %u or %x, with no flag, width or precision */
	STEP_CHARACTER,
	STEP_STRING,
	STEP_POINTER,
	STEP_FUNCTION,        /* %ps */
	STEP_FUNCTION_OFFSET, /* %pS */
	STEP_HEX_BYTES,       /* %ph */
	STEP_BITMASK,         /* %pb */
	STEP_BIT_LIST,        /* %pbl */
	STEP_LIBRARY,         /* addresses and UUIDs */
};

/* Literal text, then one conversion. */
struct print_step {
	const char *text; /* already escaped */
	u32 text_size;
	enum step_kind kind;
	const struct node *value;

	const struct node *width, *precision; /* NULL if not given */
	struct integer_type type;
	u8 base;
	char sign; /* before a number that is not negative, or 0 */
	bool left_aligned, zero_padded, alternate, upper_case;
	const char *separator; /* of STEP_HEX_BYTES */
	const struct library_conversion *conversion;
};

struct program {
	const struct print_step *steps;
	size_t step_count;
	/* The fields that only STEP_UNKNOWN would have shown. */
	const struct field **unshown;
	size_t unshown_count;
	/* A payload must have this many bytes, and those that these fields point to. */
	u32 least_size;
	const struct field **located;
	size_t located_count;
};

/* In the format's arena. NULL if its fields would say more. */
const struct program *program_compile(struct parsed_format *format);
