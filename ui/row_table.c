/*
 * Numbers stand in columns on the left, for rows and branches alike:
 *
 *	  Share  Command  Symbol
 *	 70.00%  server   read
 *	 50.00%    |- parse_request
 *	           |  main
 *	 20.00%    `- load_config
 */
#include "ui/row_table.h"

#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "tpprof/render/table.h"
#include "tpprof/render/wording.h"

#define SHARE_WIDTH 7
#define NUMBER_WIDTH 10
#define PERIOD_WIDTH 13
#define NESTING_WIDTH 3
#define HOT_PERCENT 5

struct row_layout {
	struct table *table;
	size_t numbers; /* how many columns come before the keys */
	struct outbuf *out;
	const struct slice *slice;
	const struct row_style *style;
	struct outbuf branches;
	struct tree *tree;
	bool has_trees;
};

static double share_of(const struct row_layout *layout, u64 weight)
{
	return percent_of(weight, layout->slice->weight);
}

/* The branch of a tree is written as a row that has no keys. */
static struct table_cell read_share(struct table *table, const void *row, size_t at)
{
	const struct row_layout *layout = table->context;
	struct table_cell cell = { .number = load_u64((const char *)row + at) };

	if (!((const struct row *)row)->values)
		cell.text = at == offsetof(struct row, self) && layout->style->children ? "" : NULL;
	else if (percent_of(cell.number, table->whole) >= HOT_PERCENT)
		cell.colour = "\033[1;31m";
	return cell;
}

/* A line of a tree up to its name. Without @node, the numbers are those of the line above. */
static void begin_branch(struct row_layout *layout, const struct tree_node *node, const char *joint)
{
	if (node && layout->style->shape == SHAPE_FRACTAL)
		layout->table->whole = node->parent->weight;
	if (node)
		table_write_cells(layout->table,
				  &(struct row){ .total = node->weight,
						 .total_count = node->count,
						 .self = node->weight,
						 .self_count = node->count },
				  layout->numbers, layout->out);
	layout->table->whole = layout->slice->weight;
	for (size_t i = 0; !node && i < layout->numbers; i++)
		out_repeat(layout->out, ' ', layout->table->columns.items[i].width + (i ? 2 : 1));
	out_str(layout->out, "    ");
	out_bytes(layout->out, layout->branches.data, layout->branches.size);
	out_str(layout->out, joint);
}

static bool is_shown(const struct row_layout *layout, u64 weight)
{
	return share_of(layout, weight) >= layout->style->branch_limit;
}

static bool shows_branch(const struct row_layout *layout, const struct tree_node *node)
{
	if (layout->style->shape == SHAPE_FRACTAL)
		return percent_of(node->weight, node->parent->weight) >=
		       layout->style->branch_limit;
	return is_shown(layout, node->weight);
}

static struct tree_node *only_child(struct row_layout *layout, struct tree_node *node)
{
	tree_expand(layout->tree, node);
	return node->child_count == 1 ? node->children : NULL;
}

/* Ends the line of @node, with any direct recursion as a count; returns the last node of that. */
static struct tree_node *print_name(struct row_layout *layout, struct tree_node *node)
{
	struct tree_node *child;
	u64 repeats = 1;

	out_text(layout->out, stacks_function(layout->slice->stacks, node->function)->name);
	while ((child = only_child(layout, node)) && child->function == node->function &&
	       child->count == node->count) {
		node = child;
		repeats++;
	}
	if (repeats > 1)
		out_printf(layout->out, " (%llu frames)", repeats);
	out_char(layout->out, '\n');
	return node;
}

static void print_omitted(struct row_layout *layout, struct tree_node *node, u32 shown)
{
	struct tree_node rest = { .parent = node };

	for (u32 i = shown; i < node->child_count; i++) {
		rest.weight += node->children[i].weight;
		rest.count += node->children[i].count;
	}
	begin_branch(layout, &rest, "`- ");
	out_printf(layout->out, "... %u more, %sunder %g%%\n", node->child_count - shown,
		   node->child_count - shown > 1 ? "each " : "", layout->style->branch_limit);
}

static void print_below(struct row_layout *layout, struct tree_node *node)
{
	struct tree_node *child;
	u32 shown = 0;

	while ((child = only_child(layout, node)) && shows_branch(layout, child)) {
		begin_branch(layout, child->count == node->count ? NULL : child, "");
		node = print_name(layout, child);
	}
	for (; shown < node->child_count && shows_branch(layout, &node->children[shown]); shown++) {
		bool is_last = shown + 1 == node->child_count;
		size_t depth = layout->branches.size;

		begin_branch(layout, &node->children[shown], is_last ? "`- " : "|- ");
		child = print_name(layout, &node->children[shown]);
		out_str(&layout->branches, is_last ? "   " : "|  ");
		print_below(layout, child);
		layout->branches.size = depth;
	}
	if (shown < node->child_count)
		print_omitted(layout, node, shown);
}

/* A node at which stacks end. */
struct row_chain {
	const struct tree_node *end;
	u64 count;
	size_t place;
};

struct row_chains {
	struct row_chain *items;
	size_t count, capacity;
};

static void find_chains(struct row_layout *layout, struct tree_node *node,
			struct row_chains *chains)
{
	struct row_chain chain = { node, node->count, chains->count };

	tree_expand(layout->tree, node);
	for (u32 i = 0; i < node->child_count; i++)
		chain.count -= node->children[i].count;
	if (chain.count && is_shown(layout, node->self))
		vec_push(chains, chain);
	for (u32 i = 0; i < node->child_count && is_shown(layout, node->children[i].weight); i++)
		find_chains(layout, &node->children[i], chains);
}

static int heaviest_chain_first(const void *left, const void *right)
{
	const struct row_chain *a = left, *b = right;

	return COMPARE(b->end->self, a->end->self) ?: COMPARE(a->place, b->place);
}

/* Returns whether it wrote a name. */
static bool print_path(struct row_layout *layout, const struct tree_node *node, const char *between)
{
	if (!node || node->function == NO_FUNCTION)
		return false;
	if (print_path(layout, node->parent, between))
		out_str(layout->out, between);
	out_text(layout->out, stacks_function(layout->slice->stacks, node->function)->name);
	return true;
}

static void print_chains(struct row_layout *layout)
{
	bool folded = layout->style->shape == SHAPE_FOLDED;
	const char *new_line = "\n                ";
	struct row_chains chains = { 0 };

	find_chains(layout, tree_root(layout->tree), &chains);
	vec_sort(&chains, heaviest_chain_first);
	vec_for_each(chain, &chains) {
		out_repeat(layout->out, ' ', folded ? 0 : 12);
		if (layout->style->chain_value == FIELD_SAMPLES)
			out_u64(layout->out, chain->count);
		else if (layout->style->chain_value == FIELD_PERIOD)
			out_u64(layout->out, chain->end->self);
		else
			out_printf(layout->out, "%.2f%%", share_of(layout, chain->end->self));
		out_str(layout->out, folded ? " " : new_line);
		print_path(layout, chain->end, folded ? ";" : new_line);
		out_str(layout->out, folded ? "\n" : "\n\n");
	}
	vec_release(&chains);
}

static void print_tree(struct row_layout *layout, const struct rows *rows, const struct row *row)
{
	enum call_graph_order order = layout->style->graph;
	bool top_down =
		order == GRAPH_CALLER || (order == GRAPH_DEFAULT && layout->style->children);

	layout->tree = rows_tree(rows, row, top_down ? TOWARDS_CALLEES : TOWARDS_CALLERS);
	if (layout->style->shape >= SHAPE_FLAT) {
		print_chains(layout);
	} else if (tree_root(layout->tree)->has_children) {
		print_below(layout, tree_root(layout->tree));
		out_char(layout->out, '\n');
	}
	tree_free(layout->tree);
}

static void add_columns(struct row_layout *layout, const struct key_list *keys,
			const char *weight_title)
{
	bool of_intervals = slice_event(layout->slice)->type->has_durations;
	bool in_bytes = weight_is_bytes(layout->slice);
	bool children = layout->style->children, counts = layout->style->counts || of_intervals;
	enum weight_kind kind = layout->slice->weight_kind;
	const char *period_title =
		kind == WEIGHT_PERIOD || kind == WEIGHT_TIME ? "Period" : "Weight";
	const struct table_column fields[] = {
		[FIELD_CHILDREN] = { NULL, "Children", COLUMN_SHARE, offsetof(struct row, total),
				     read_share, .width = SHARE_WIDTH + 1 },
		[FIELD_OVERHEAD] = { NULL, "Overhead", COLUMN_SHARE, offsetof(struct row, self),
				     read_share, .width = SHARE_WIDTH + 1 },
		[FIELD_SAMPLES] = { NULL, "Samples", COLUMN_COUNT, offsetof(struct row, self_count),
				    .width = NUMBER_WIDTH },
		[FIELD_PERIOD] = { NULL, period_title, COLUMN_COUNT, offsetof(struct row, self),
				   .width = PERIOD_WIDTH },
	};
	const struct table_column columns[] = {
		{ NULL, children ? "Children" : "Share", COLUMN_SHARE, offsetof(struct row, total),
		  read_share, .width = SHARE_WIDTH + 1 },
		{ NULL, children ? "Self" : NULL, COLUMN_SHARE, offsetof(struct row, self),
		  read_share, .width = SHARE_WIDTH },
		{ NULL,
		  in_bytes              ? "Bytes"
		  : kind >= WEIGHT_TIME ? weight_title
					: NULL,
		  kind == WEIGHT_TIME ? COLUMN_TIME : COLUMN_COUNT, offsetof(struct row, total),
		  .width = NUMBER_WIDTH },
		{ NULL,
		  !counts        ? NULL
		  : of_intervals ? "Count"
				 : "Samples",
		  COLUMN_COUNT, offsetof(struct row, total_count), .width = NUMBER_WIDTH },
	};

	if (!layout->style->has_fields)
		table_add_columns(layout->table, columns, ARRAY_SIZE(columns));
	for (u32 i = 0; i < layout->style->field_count; i++)
		table_add_columns(layout->table, &fields[layout->style->fields[i]], 1);
	if (layout->style->periods)
		table_add_columns(layout->table, &fields[FIELD_PERIOD], 1);
	layout->numbers = layout->table->columns.count;
	for (u32 i = 0; !layout->style->nested && i < keys->count; i++)
		table_add_key(layout->table, key_title(&keys->items[i]), i);
}

static void print_titles(struct row_layout *layout, const struct key_list *keys)
{
	AUTO(out_release) struct outbuf titles = { 0 };

	/* This also sets the widths. */
	table_write_titles(layout->table, &titles);
	if (layout->style->quiet)
		return;
	out_bytes(layout->out, titles.data, titles.size - 1);
	for (u32 i = 0; layout->style->nested && i < keys->count; i++)
		out_printf(layout->out, "%s%s", i ? " / " : "  ", key_title(&keys->items[i]));
	out_char(layout->out, '\n');
}

static bool has_same_start(const struct row *a, const struct row *b, u32 keys)
{
	for (const struct datum *x = a->values, *y = b->values; keys--; x++, y++)
		if (x->kind != y->kind || x->number != y->number || x->size != y->size ||
		    (x->size && memcmp(x->text, y->text, x->size) != 0))
			return false;
	return true;
}

/* The rows of @levels[N] have the first N + 1 keys. The list ends in NULL. */
static void print_level(struct row_layout *layout, struct rows *const *levels, u32 depth,
			const struct row *parent)
{
	AUTO(out_release) struct outbuf value = { 0 };

	vec_for_each(row, levels[depth]) {
		if (share_of(layout, row->total) < layout->style->row_limit || layout->out->errnum)
			break;
		if (parent && !has_same_start(row, parent, depth))
			continue;
		out_repeat(layout->out, ' ', (long)depth * NESTING_WIDTH);
		table_write_cells(layout->table, row, layout->numbers, layout->out);
		value.size = 0;
		datum_show(&row->values[depth], &value);
		out_str(layout->out, "  ");
		out_text(layout->out, out_cstr(&value));
		out_char(layout->out, '\n');
		if (levels[depth + 1])
			print_level(layout, levels, depth + 1, row);
		else if (layout->has_trees && is_shown(layout, row->total))
			print_tree(layout, levels[depth], row);
	}
}

static void print_hierarchy(struct row_layout *layout, struct key_list keys)
{
	struct rows *levels[KEYS_MAX + 1] = { 0 };

	for (; keys.count; keys.count--)
		levels[keys.count - 1] = rows_new(layout->slice, &keys, false);
	if (*levels)
		print_level(layout, levels, 0, NULL);
	for (struct rows **level = levels; *level; level++)
		rows_free(*level);
}

void print_rows(struct output *output, const struct slice *slice, const struct key_list *keys,
		const struct row_style *style, const char *weight_title)
{
	AUTO_POINTER(rows_free) struct rows *rows = rows_new(slice, keys, style->children);
	AUTO_POINTER(table_free) struct table *table = table_new(TABLE_TEXT, NULL, NULL);
	struct row_layout layout = { table, .out = &output->out, .slice = slice, .style = style };
	size_t shown = 0;

	layout.has_trees = slice_event(slice)->has_stacks && style->graph != GRAPH_NONE;
	while (!style->nested && shown < MIN(rows->count, style->rows_max ?: UINT64_MAX) &&
	       share_of(&layout, rows->items[shown].total) >= style->row_limit)
		shown++;
	table->perf_style = true;
	table->colour = output->colour;
	table->whole = slice->weight;
	table->separator = style->separator;
	table->context = &layout;
	add_columns(&layout, &rows->keys, weight_title);
	table_add_rows(table, rows, shown);
	print_titles(&layout, &rows->keys);
	if (style->nested)
		print_hierarchy(&layout, rows->keys);
	if (style->nested || style->quiet)
		table->left_out = 0;
	for (size_t i = 0; i < shown && !output->out.errnum; i++) {
		table_write_cells(table, &rows->items[i], table->columns.count, layout.out);
		out_char(layout.out, '\n');
		if (layout.has_trees && is_shown(&layout, rows->items[i].total))
			print_tree(&layout, rows, &rows->items[i]);
	}
	if (table->left_out && shown == style->rows_max && shown)
		out_printf(layout.out, "# ... %s more\n", format_count(table->left_out).text);
	else if (table->left_out)
		out_printf(layout.out, "# ... %s more, %sunder %g%%\n",
			   format_count(table->left_out).text, table->left_out > 1 ? "each " : "",
			   style->row_limit);
	out_release(&layout.branches);
}
