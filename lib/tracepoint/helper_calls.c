/* Parses the calls that the kernel offers to print formats, such as __print_flags(). */
#include "parser.h"

/* A failed operand leaves the parser anywhere, so the next one is not tried. */
static const struct node *parse_next(struct parser *parser, const void *previous)
{
	return previous && scan_symbol(&parser->at, ",") ? parse_expression(parser) : NULL;
}

static const struct node *parse_on_field(struct parser *parser, struct node node)
{
	node.field = parse_field_name(parser);
	return node.field ? parser_node(parser, node, 0) : NULL;
}

/*
 * '{ VALUE, "NAME" }'. The kernel leaves some enumerators unresolved; such an entry has no name
 * here, so that its value is shown as a number.
 */
static bool parse_name(struct parser *parser, struct named_value *entry)
{
	const struct node *value, *name;
	const char *end;

	if (!scan_symbol(&parser->at, "{"))
		return false;
	end = scan_to_separator(parser->at);
	if (*end == ',')
		end = scan_to_separator(end + 1);
	value = parse_expression(parser);
	name = parse_next(parser, value);
	*entry = (struct named_value){ 0 };
	if (name && name->kind == NODE_LITERAL && value->kind == NODE_NUMBER)
		*entry = (struct named_value){ value->number, name->text };
	parser->at = end;
	return scan_symbol(&parser->at, "}");
}

static const struct node *parse_names(struct parser *parser, struct node node)
{
	VEC(struct named_value) names = { 0 };
	struct named_value entry;

	if (!node.operands[0])
		return NULL;
	while (scan_symbol(&parser->at, ",") && parse_name(parser, &entry))
		if (entry.name)
			vec_push(&names, entry);
	if (names.count)
		node.names = arena_copy(&parser->format->arena, names.items,
					names.count * sizeof(entry));
	node.name_count = names.count;
	vec_release(&names);
	return parser_node(parser, node, 1);
}

static const struct node *parse_symbolic(struct parser *parser, struct node node)
{
	node.operands[0] = parse_expression(parser);
	return parse_names(parser, node);
}

static const struct node *parse_flags(struct parser *parser, struct node node)
{
	const struct node *delimiter;

	node.operands[0] = parse_expression(parser);
	delimiter = parse_next(parser, node.operands[0]);
	if (!delimiter || delimiter->kind != NODE_LITERAL)
		return NULL;
	node.text = delimiter->text;
	return parse_names(parser, node);
}

static bool parse_item_size(struct parser *parser, struct node *node, const void *previous)
{
	const struct node *size = parse_next(parser, previous);

	if (!size || size->kind != NODE_NUMBER)
		return false;
	node->number = size->number;
	return size->number <= sizeof(u64) && __builtin_popcountll(size->number) == 1;
}

/* "BYTES, COUNT", and for an array ", ITEM SIZE". */
static const struct node *parse_counted(struct parser *parser, struct node node)
{
	const struct node *bytes = parse_expression(parser);

	if (!bytes || bytes->kind != NODE_BYTES)
		return NULL;
	node.field = bytes->field;
	node.operands[0] = parse_next(parser, bytes);
	if (node.kind == NODE_ARRAY && !parse_item_size(parser, &node, node.operands[0]))
		return NULL;
	return parser_node(parser, node, 1);
}

static const struct node *parse_dynamic_array(struct parser *parser, struct node node)
{
	node.field = parse_field_name(parser);
	if (!parse_item_size(parser, &node, node.field))
		return NULL;
	if (node.field->user_copy)
		node.kind = NODE_BYTES;
	/* No array has more items than bytes, and printing stops at its end. */
	node.operands[0] =
		parser_node(parser, (struct node){ NODE_LENGTH, .field = node.field }, 0);
	return parser_node(parser, node, 1);
}

static const struct node *parse_expect(struct parser *parser, struct node node UNUSED)
{
	const struct node *value = parse_expression(parser);

	return parse_next(parser, value) ? value : NULL;
}

/* "p, STRING, LENGTH": what the kernel escapes is escaped here anyway. */
static const struct node *parse_untrusted(struct parser *parser, struct node node UNUSED)
{
	const struct node *string =
		scan_symbol(&parser->at, "p,") ? parse_expression(parser) : NULL;

	return parse_next(parser, string) ? string : NULL;
}

static const struct {
	const char *name;
	const struct node *(*parse)(struct parser *parser, struct node node);
	enum node_kind kind;
	const char *text;
} helpers[] = {
	{ "__get_str", parse_on_field, NODE_BYTES, NULL },
	{ "__get_rel_str", parse_on_field, NODE_BYTES, NULL },
	{ "__get_dynamic_array", parse_on_field, NODE_BYTES, NULL },
	{ "__get_rel_dynamic_array", parse_on_field, NODE_BYTES, NULL },
	{ "__get_sockaddr", parse_on_field, NODE_BYTES, NULL },
	{ "__get_rel_sockaddr", parse_on_field, NODE_BYTES, NULL },
	{ "__get_dynamic_array_len", parse_on_field, NODE_LENGTH, NULL },
	{ "__get_rel_dynamic_array_len", parse_on_field, NODE_LENGTH, NULL },
	{ "__get_bitmask", parse_on_field, NODE_BITMASK, NULL },
	{ "__get_rel_bitmask", parse_on_field, NODE_BITMASK, NULL },
	{ "__get_cpumask", parse_on_field, NODE_CPU_LIST, NULL },
	{ "__get_rel_cpumask", parse_on_field, NODE_CPU_LIST, NULL },
	{ "__print_flags", parse_flags, NODE_FLAGS, NULL },
	{ "__print_flags_u64", parse_flags, NODE_FLAGS, NULL },
	{ "__print_symbolic", parse_symbolic, NODE_SYMBOLIC, NULL },
	{ "__print_symbolic_u64", parse_symbolic, NODE_SYMBOLIC, NULL },
	{ "__print_hex", parse_counted, NODE_HEX, " " },
	{ "__print_hex_str", parse_counted, NODE_HEX, "" },
	{ "__print_array", parse_counted, NODE_ARRAY, NULL },
	{ "__print_dynamic_array", parse_dynamic_array, NODE_ARRAY, NULL },
	{ "__trace_print_untrusted_str", parse_untrusted, NODE_BYTES, NULL },
	{ "__builtin_expect", parse_expect, NODE_NUMBER, NULL },
};

const struct node *parse_helper_call(struct parser *parser, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		struct node model = { .kind = helpers[i].kind, .text = helpers[i].text };
		const struct node *node;

		if (strcmp(name, helpers[i].name) != 0)
			continue;
		node = helpers[i].parse(parser, model);
		return scan_symbol(&parser->at, ")") ? node : NULL;
	}
	return NULL;
}
