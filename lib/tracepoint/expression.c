/* Parses C expressions by precedence climbing, giving each node its integer type. */
#include <ctype.h>

#include "parser.h"
#include "tpprof/base/words.h"

/* Bounds the recursion of the parser and of the evaluator. The kernel's formats reach 30. */
#define DEPTH_MAX 100

/* Longer symbols come before their prefixes. */
static const struct binary_operator {
	const char *symbol;
	enum operation operation;
	int precedence;
} binary_operators[] = {
	{ "||", OP_OR_ELSE, 1 },  { "&&", OP_AND_ALSO, 2 },   { "|", OP_OR, 3 },
	{ "^", OP_XOR, 4 },       { "&", OP_AND, 5 },         { "==", OP_EQUAL, 6 },
	{ "!=", OP_UNEQUAL, 6 },  { "<<", OP_SHIFT_LEFT, 8 }, { ">>", OP_SHIFT_RIGHT, 8 },
	{ "<=", OP_AT_MOST, 7 },  { ">=", OP_AT_LEAST, 7 },   { "<", OP_LESS, 7 },
	{ ">", OP_GREATER, 7 },   { "+", OP_ADD, 9 },         { "-", OP_SUBTRACT, 9 },
	{ "*", OP_MULTIPLY, 10 }, { "/", OP_DIVIDE, 10 },     { "%", OP_REMAINDER, 10 },
};

static const struct {
	const char *name;
	struct integer_type type;
} type_names[] = {
	{ "char", { 1, true } },      { "short", { 2, true } },     { "bool", { 1, false } },
	{ "u8", { 1, false } },       { "u16", { 2, false } },      { "u32", { 4, false } },
	{ "u64", { 8, false } },      { "s8", { 1, true } },        { "s16", { 2, true } },
	{ "s32", { 4, true } },       { "s64", { 8, true } },       { "uint", { 4, false } },
	{ "uint8_t", { 1, false } },  { "uint16_t", { 2, false } }, { "uint32_t", { 4, false } },
	{ "uint64_t", { 8, false } }, { "int32_t", { 4, true } },   { "int64_t", { 8, true } },
	{ "gfp_t", { 4, false } },    { "pid_t", { 4, true } },     { "dev_t", { 4, false } },
	{ "loff_t", { 8, true } },    { "ssize_t", { 8, true } },
};

const struct node *parser_node(struct parser *parser, struct node model, int operand_count)
{
	bool is_constant = model.kind == NODE_CAST || model.kind == NODE_BINARY ||
			   model.kind == NODE_CONDITIONAL;

	for (int i = 0; i < operand_count; i++) {
		if (!model.operands[i] || model.operands[i]->depth >= DEPTH_MAX)
			return NULL;
		model.depth = MAX(model.depth, model.operands[i]->depth + 1);
		is_constant &= model.operands[i]->kind == NODE_NUMBER;
	}
	if (!model.type.size)
		model.type = TYPE_U64;
	if (is_constant) {
		u64 number = expression_value(&model, (struct byte_span){ 0 });

		model = (struct node){ .kind = NODE_NUMBER, .type = model.type, .number = number };
	}
	return arena_copy(&parser->format->arena, &model, sizeof(model));
}

static const struct node *number_node(struct parser *parser, u64 value, struct integer_type type)
{
	struct node number = { .kind = NODE_NUMBER, .type = type };

	number.number = integer_convert(value, type);
	return parser_node(parser, number, 0);
}

static struct integer_type promoted(struct integer_type type)
{
	return type.size < TYPE_INT.size ? TYPE_INT : type;
}

/* C's usual arithmetic conversions. */
static struct integer_type common_type(struct integer_type a, struct integer_type b)
{
	a = promoted(a);
	b = promoted(b);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return (struct integer_type){ a.size, a.is_signed && b.is_signed };
}

static const struct node *binary_node(struct parser *parser, enum operation operation,
				      const struct node *left, const struct node *right)
{
	struct node node = { NODE_BINARY, operation, .operands = { left, right } };
	bool is_shift = operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT;
	bool is_test =
		operation <= OP_AND_ALSO || (operation >= OP_EQUAL && operation <= OP_AT_LEAST);

	if (!left || !right)
		return NULL;
	/* Where the bytes of a field lay in the kernel is not known, so nothing adds to them. */
	if (!is_test && (left->kind >= NODE_LITERAL || right->kind >= NODE_LITERAL))
		return NULL;
	node.operand_type = is_shift ? promoted(left->type) : common_type(left->type, right->type);
	node.type = is_test ? TYPE_INT : node.operand_type;
	return parser_node(parser, node, 2);
}

static const struct node *parse_number(struct parser *parser)
{
	struct integer_type type = TYPE_INT;
	bool is_decimal = *parser->at != '0';
	int longs = 0;
	char *end;
	u64 value = strtoull(parser->at, &end, 0);

	for (; *end && strchr("uUlL", *end); end++) {
		type.is_signed &= tolower(*end) != 'u';
		longs += tolower(*end) == 'l';
	}
	parser->at = end;
	if (longs)
		type.size = longs == 1 ? parser->format->kernel.long_size : 8;
	if (value > UINT32_MAX || (value > INT32_MAX && is_decimal && type.is_signed))
		type.size = 8;
	if (value >> (8 * type.size - 1))
		type.is_signed = false;
	return number_node(parser, value, type);
}

/* Applies one word of a type name. Returns false if it is not known to be one. */
static bool add_type_word(struct parser *parser, const char *word, struct integer_type *type,
			  int *longs)
{
	bool was_signed = type->is_signed;

	if (!strcmp(word, "unsigned")) {
		type->is_signed = false;
		return true;
	}
	if (!strcmp(word, "long")) {
		type->size = ++*longs == 1 ? parser->format->kernel.long_size : 8;
		return true;
	}
	if (!strcmp(word, "int") || !strcmp(word, "signed") || !strcmp(word, "const"))
		return true;
	word = skip_prefix(word, "__") ?: word;
	for (size_t i = 0; i < ARRAY_SIZE(type_names); i++) {
		if (!strcmp(word, type_names[i].name)) {
			*type = type_names[i].type;
			type->is_signed &= was_signed;
			return true;
		}
	}
	*type = TYPE_U64;
	return ends_with(word, "_t") || !strcmp(word, "void") || !strcmp(word, "struct") ||
	       !strcmp(word, "enum");
}

/* "TYPE)", if that comes next. A typedef that is not known changes no value. */
static bool parse_type(struct parser *parser, struct integer_type *type)
{
	const char *at = parser->at;
	bool is_type = false;
	struct word word;
	int longs = 0;

	*type = TYPE_INT;
	while (scan_word(&at, &word))
		is_type |= add_type_word(parser, word.text, type, &longs);
	while (scan_symbol(&at, "*"))
		*type = (struct integer_type){ parser->format->kernel.long_size, false };
	if (!is_type || !scan_symbol(&at, ")"))
		return false;
	parser->at = at;
	return true;
}

const struct field *parse_field_name(struct parser *parser)
{
	struct word name;

	return scan_word(&parser->at, &name) ? format_field(&parser->format->format, name.text)
					     : NULL;
}

static const struct node *parse_member(struct parser *parser)
{
	struct node node = { 0 };

	if (scan_symbol(&parser->at, "ent.pid"))
		node.field = format_field(&parser->format->format, "common_pid");
	else
		node.field = parse_field_name(parser);
	if (!node.field)
		return NULL;
	node.kind = field_is_scalar(node.field) ? NODE_FIELD : NODE_BYTES;
	if (node.kind == NODE_FIELD)
		node.type = (struct integer_type){ node.field->item_size, node.field->is_signed };
	return parser_node(parser, node, 0);
}

static const struct node *parse_sizeof(struct parser *parser)
{
	struct integer_type type;

	if (starts_with(parser->at, "struct") || !parse_type(parser, &type))
		return NULL;
	return number_node(parser, type.size, TYPE_U64);
}

static const struct node *parse_named(struct parser *parser, const char *name)
{
	if (!strcmp(name, "REC"))
		return scan_symbol(&parser->at, "->") ? parse_member(parser) : NULL;
	if (!strcmp(name, "true") || !strcmp(name, "false"))
		return number_node(parser, name[0] == 't', TYPE_INT);
	if (!scan_symbol(&parser->at, "("))
		return NULL;
	return !strcmp(name, "sizeof") ? parse_sizeof(parser) : parse_helper_call(parser, name);
}

static const struct node *parse_primary(struct parser *parser)
{
	struct node literal = { .kind = NODE_LITERAL };
	const struct node *inner;
	struct word word;
	u64 character;

	if (scan_symbol(&parser->at, "(REC)->"))
		return parse_member(parser);
	if (scan_symbol(&parser->at, "(")) {
		inner = parse_expression(parser);
		return scan_symbol(&parser->at, ")") ? inner : NULL;
	}
	if (isdigit((unsigned char)*parser->at))
		return parse_number(parser);
	if (scan_word(&parser->at, &word))
		return parse_named(parser, word.text);
	if (scan_character(&parser->at, &character))
		return number_node(parser, character, TYPE_INT);
	literal.text = scan_string(&parser->at, &parser->format->arena);
	return literal.text ? parser_node(parser, literal, 0) : NULL;
}

static const struct node *parse_postfix(struct parser *parser)
{
	const struct node *array = parse_primary(parser);
	struct node item = { .kind = NODE_INDEX };

	if (!array || !scan_symbol(&parser->at, "["))
		return array;
	if (array->kind != NODE_BYTES)
		return NULL;
	item.field = array->field;
	item.type = (struct integer_type){ item.field->item_size, item.field->is_signed };
	item.operands[0] = parse_expression(parser);
	return scan_symbol(&parser->at, "]") ? parser_node(parser, item, 1) : NULL;
}

static const struct node *parse_unary(struct parser *parser);

static const struct node *parse_cast(struct parser *parser, struct integer_type type)
{
	const struct node *value = parse_unary(parser);

	if (value && value->kind >= NODE_LITERAL)
		return value;
	return parser_node(parser, (struct node){ NODE_CAST, .type = type, .operands = { value } },
			   1);
}

/* Only a conversion such as %pI4 takes an address, and it wants the bytes. */
static const struct node *parse_address(struct parser *parser)
{
	const struct node *value = parse_unary(parser);

	if (!value || (value->kind != NODE_FIELD && value->kind != NODE_BYTES))
		return NULL;
	return parser_node(parser, (struct node){ NODE_BYTES, .field = value->field }, 0);
}

static const struct node *parse_prefixed(struct parser *parser)
{
	static const struct {
		const char *symbol;
		enum operation operation;
		s64 left;
	} unary_operators[] = {
		{ "!", OP_EQUAL, 0 },
		{ "~", OP_XOR, -1 },
		{ "-", OP_SUBTRACT, 0 },
		{ "+", OP_ADD, 0 },
	};
	const char *start = parser->at;
	struct integer_type type;

	for (size_t i = 0; i < ARRAY_SIZE(unary_operators); i++)
		if (scan_symbol(&parser->at, unary_operators[i].symbol))
			return binary_node(parser, unary_operators[i].operation,
					   number_node(parser, unary_operators[i].left, TYPE_INT),
					   parse_unary(parser));
	if (scan_symbol(&parser->at, "&"))
		return parse_address(parser);
	if (scan_symbol(&parser->at, "(") && parse_type(parser, &type))
		return parse_cast(parser, type);
	parser->at = start;
	return parse_postfix(parser);
}

static const struct node *nested(struct parser *parser,
				 const struct node *(*parse)(struct parser *parser))
{
	const struct node *node = ++parser->nesting <= DEPTH_MAX ? parse(parser) : NULL;

	parser->nesting--;
	return node;
}

static const struct node *parse_unary(struct parser *parser)
{
	return nested(parser, parse_prefixed);
}

static const struct binary_operator *scan_operator(struct parser *parser, int least_precedence)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++) {
		const char *at = parser->at;

		if (!scan_symbol(&at, binary_operators[i].symbol))
			continue;
		if (binary_operators[i].precedence < least_precedence)
			break;
		parser->at = at;
		return &binary_operators[i];
	}
	return NULL;
}

static const struct node *parse_binary(struct parser *parser, int least_precedence)
{
	const struct node *left = parse_unary(parser);
	const struct binary_operator *next;

	while (left && (next = scan_operator(parser, least_precedence)))
		left = binary_node(parser, next->operation, left,
				   parse_binary(parser, next->precedence + 1));
	return left;
}

const struct node *parse_expression(struct parser *parser)
{
	struct node choice = { NODE_CONDITIONAL, .operands = { parse_binary(parser, 1) } };

	if (!choice.operands[0] || !scan_symbol(&parser->at, "?"))
		return choice.operands[0];
	choice.operands[1] = nested(parser, parse_expression);
	if (!choice.operands[1] || !scan_symbol(&parser->at, ":"))
		return NULL;
	choice.operands[2] = nested(parser, parse_expression);
	if (!choice.operands[2])
		return NULL;
	choice.type = common_type(choice.operands[1]->type, choice.operands[2]->type);
	return parser_node(parser, choice, 3);
}

const struct node *expression_parse(struct parsed_format *format, const char *text)
{
	struct parser parser = { .at = text, .format = format };
	const struct node *node = parse_expression(&parser);

	scan_blanks(&parser.at);
	return *parser.at ? NULL : node;
}
