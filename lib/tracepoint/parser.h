/* What the parser of C expressions shares with the parser of the kernel's helper calls. */
#pragma once

#include "expression.h"
#include "scanner.h"

#define TYPE_INT ((struct integer_type){ 4, true })
#define TYPE_U64 ((struct integer_type){ 8, false })

/* Every parsing function gives NULL on failure, and takes NULL for a part that failed. */
struct parser {
	const char *at;
	struct parsed_format *format;
	int nesting;
};

/* A node like @model, whose first @operand_count operands must be there. Constants are folded. */
const struct node *parser_node(struct parser *parser, struct node model, int operand_count);
const struct node *parse_expression(struct parser *parser);
/* The name of a field of the format. */
const struct field *parse_field_name(struct parser *parser);
/* What follows "NAME(", up to and with the closing bracket. */
const struct node *parse_helper_call(struct parser *parser, const char *name);
