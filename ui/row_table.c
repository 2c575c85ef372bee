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

#define SHARE_WIDTH 7
#define NUMBER_WIDTH 10
#define HOT_PERCENT 5

struct row_layout {
	struct table *table;
	size_t numbers; /* how many columns come before the keys */
	struct outbuf *out;
	const struct slice *slice;
	const struct row_style *style;
	struct outbuf branches;
	struct tree *tree;
};

static double share_of(const struct row_layout *layout, u64 weight)
{
	return percent_of(weight, layout->slice->weight);
}

/* The branch of a tree is written as a row that has no keys. */
static struct table_cell read_share(struct table *table, const void *row, size_t at)
{
	struct table_cell cell = { .number = load_u64((const char *)row + at) };

	if (!((const struct row *)row)->values)
		cell.text = at == offsetof(struct row, self) ? "" : NULL;
	else if (percent_of(cell.number, table->whole) >= HOT_PERCENT)
		cell.colour = "\033[1;31m";
	return cell;
}

/* A line of a tree up to its name. Without @node, the numbers are those of the line above. */
static void begin_branch(struct row_layout *layout, const struct tree_node *node, const char *joint)
{
	if (node)
		table_write_cells(
			layout->table,
			&(struct row){ .total = node->weight, .total_count = node->count },
			layout->numbers, layout->out);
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

static void print_omitted(struct row_layout *layout, const struct tree_node *node, u32 shown)
{
	struct tree_node rest = { 0 };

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

	while ((child = only_child(layout, node)) && is_shown(layout, child->weight)) {
		begin_branch(layout, child->count == node->count ? NULL : child, "");
		node = print_name(layout, child);
	}
	for (; shown < node->child_count && is_shown(layout, node->children[shown].weight);
	     shown++) {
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

static void print_tree(struct row_layout *layout, const struct rows *rows, const struct row *row)
{
	enum call_graph_order order = layout->style->graph;
	bool top_down =
		order == GRAPH_CALLER || (order == GRAPH_DEFAULT && layout->style->children);

	layout->tree = rows_tree(rows, row, top_down ? TOWARDS_CALLEES : TOWARDS_CALLERS);
	if (tree_root(layout->tree)->has_children) {
		print_below(layout, tree_root(layout->tree));
		out_char(layout->out, '\n');
	}
	tree_free(layout->tree);
}

static void add_columns(struct row_layout *layout, const struct key_list *keys,
			const char *weight_title)
{
	bool of_intervals = slice_event(layout->slice)->type->has_durations;
	bool children = layout->style->children, counts = layout->style->counts || of_intervals;
	enum weight_kind kind = layout->slice->weight_kind;
	const struct table_column columns[] = {
		{ NULL, children ? "Children" : "Share", COLUMN_SHARE, offsetof(struct row, total),
		  read_share, .width = SHARE_WIDTH + 1 },
		{ NULL, children ? "Self" : NULL, COLUMN_SHARE, offsetof(struct row, self),
		  read_share, .width = SHARE_WIDTH },
		{ NULL, kind >= WEIGHT_TIME ? weight_title : NULL,
		  kind == WEIGHT_TIME ? COLUMN_TIME : COLUMN_COUNT, offsetof(struct row, total),
		  .width = NUMBER_WIDTH },
		{ NULL,
		  !counts        ? NULL
		  : of_intervals ? "Count"
				 : "Samples",
		  COLUMN_COUNT, offsetof(struct row, total_count), .width = NUMBER_WIDTH },
	};

	table_add_columns(layout->table, columns, ARRAY_SIZE(columns));
	layout->numbers = layout->table->columns.count;
	for (u32 i = 0; i < keys->count; i++)
		table_add_key(layout->table, key_title(&keys->items[i]), i);
}

void print_rows(struct output *output, const struct slice *slice, const struct key_list *keys,
		const struct row_style *style, const char *weight_title)
{
	AUTO_POINTER(rows_free) struct rows *rows = rows_new(slice, keys, style->children);
	AUTO_POINTER(table_free) struct table *table = table_new(TABLE_TEXT, NULL, NULL);
	struct row_layout layout = { table, .out = &output->out, .slice = slice, .style = style };
	bool has_trees = slice_event(slice)->has_stacks && style->graph != GRAPH_NONE;
	size_t shown = 0;

	while (shown < MIN(rows->count, style->rows_max ?: UINT64_MAX) &&
	       share_of(&layout, rows->items[shown].total) >= style->row_limit)
		shown++;
	table->perf_style = true;
	table->colour = output->colour;
	table->whole = slice->weight;
	add_columns(&layout, &rows->keys, weight_title);
	table_add_rows(table, rows, shown);
	table_write_titles(table, layout.out);
	for (size_t i = 0; i < shown && !output->out.errnum; i++) {
		table_write_cells(table, &rows->items[i], table->columns.count, layout.out);
		out_char(layout.out, '\n');
		if (has_trees && is_shown(&layout, rows->items[i].total))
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
