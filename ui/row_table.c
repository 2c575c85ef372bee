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

#define SHARE_WIDTH 9
#define NUMBER_WIDTH 12
#define KEY_WIDTH_MAX 40 /* a longer value pushes the rest of its own row aside */
#define HOT_PERCENT 5

struct row_layout {
	struct output *output;
	struct outbuf *out;
	const struct slice *slice;
	const struct row_style *style;
	bool shows_weights, shows_counts;
	int widths[KEYS_MAX];
	struct outbuf cell, branches;
	struct tree *tree;
};

static const char *const titles[] = {
	[KEY_SYM] = "Symbol",   [KEY_DSO] = "Shared Object", [KEY_SRCLINE] = "Source:Line",
	[KEY_COMM] = "Command", [KEY_SYSCALL] = "Syscall",   [KEY_FIELD] = NULL,
};

static const char *title_of(const struct key *key)
{
	return titles[key->kind] ?: key->name;
}

static double share_of(const struct row_layout *table, u64 weight)
{
	return percent_of(weight, table->slice->weight);
}

static void print_share(struct row_layout *table, u64 weight, bool highlight)
{
	u64 hundredths = (u64)(share_of(table, weight) * 100 + 0.5);

	highlight &= table->output->colour && hundredths >= HOT_PERCENT * 100;
	out_str(table->out, highlight ? "\033[1;31m" : "");
	out_padded(table->out, hundredths / 100, 10, SHARE_WIDTH - 4, ' ');
	out_char(table->out, '.');
	out_padded(table->out, hundredths % 100, 10, 2, '0');
	out_str(table->out, highlight ? "%\033[m" : "%");
}

static void print_amounts(struct row_layout *table, u64 weight, u64 count)
{
	if (table->shows_weights && table->slice->weight_kind == WEIGHT_TIME) {
		out_text_column(table->out, format_duration(weight).text, -NUMBER_WIDTH);
	} else if (table->shows_weights) {
		out_char(table->out, ' ');
		out_padded(table->out, weight, 10, NUMBER_WIDTH - 1, ' ');
	}
	if (table->shows_counts)
		out_padded(table->out, count, 10, NUMBER_WIDTH, ' ');
}

/* A line of a tree up to its name. Without @node, the numbers are those of the line above. */
static void begin_branch(struct row_layout *table, const struct tree_node *node, const char *joint)
{
	int self_width = table->style->children ? SHARE_WIDTH : 0;

	if (node) {
		print_share(table, node->weight, false);
		out_repeat(table->out, ' ', self_width);
		print_amounts(table, node->weight, node->count);
	} else {
		out_repeat(table->out, ' ',
			   SHARE_WIDTH + self_width +
				   NUMBER_WIDTH * (table->shows_weights + table->shows_counts));
	}
	out_str(table->out, "    ");
	out_bytes(table->out, table->branches.data, table->branches.size);
	out_str(table->out, joint);
}

static bool is_shown(const struct row_layout *table, u64 weight)
{
	return share_of(table, weight) >= table->style->branch_limit;
}

static struct tree_node *only_child(struct row_layout *table, struct tree_node *node)
{
	tree_expand(table->tree, node);
	return node->child_count == 1 ? node->children : NULL;
}

/* Ends the line of @node, with any direct recursion as a count; returns the last node of that. */
static struct tree_node *print_name(struct row_layout *table, struct tree_node *node)
{
	struct tree_node *child;
	u64 repeats = 1;

	out_text(table->out, stacks_function(table->slice->stacks, node->function)->name);
	while ((child = only_child(table, node)) && child->function == node->function &&
	       child->count == node->count) {
		node = child;
		repeats++;
	}
	if (repeats > 1)
		out_printf(table->out, " (%llu frames)", repeats);
	out_char(table->out, '\n');
	return node;
}

static void print_omitted(struct row_layout *table, const struct tree_node *node, u32 shown)
{
	struct tree_node rest = { 0 };

	for (u32 i = shown; i < node->child_count; i++) {
		rest.weight += node->children[i].weight;
		rest.count += node->children[i].count;
	}
	begin_branch(table, &rest, "`- ");
	out_printf(table->out, "... %u more, %sunder %g%%\n", node->child_count - shown,
		   node->child_count - shown > 1 ? "each " : "", table->style->branch_limit);
}

static void print_below(struct row_layout *table, struct tree_node *node)
{
	struct tree_node *child;
	u32 shown = 0;

	while ((child = only_child(table, node)) && is_shown(table, child->weight)) {
		begin_branch(table, child->count == node->count ? NULL : child, "");
		node = print_name(table, child);
	}
	for (; shown < node->child_count && is_shown(table, node->children[shown].weight);
	     shown++) {
		bool is_last = shown + 1 == node->child_count;
		size_t depth = table->branches.size;

		begin_branch(table, &node->children[shown], is_last ? "`- " : "|- ");
		child = print_name(table, &node->children[shown]);
		out_str(&table->branches, is_last ? "   " : "|  ");
		print_below(table, child);
		table->branches.size = depth;
	}
	if (shown < node->child_count)
		print_omitted(table, node, shown);
}

static void print_tree(struct row_layout *table, const struct rows *rows, const struct row *row)
{
	enum call_graph_order order = table->style->graph;
	bool top_down = order == GRAPH_CALLER || (order == GRAPH_DEFAULT && table->style->children);

	table->tree = rows_tree(rows, row, top_down ? TOWARDS_CALLEES : TOWARDS_CALLERS);
	if (tree_root(table->tree)->has_children) {
		print_below(table, tree_root(table->tree));
		out_char(table->out, '\n');
	}
	tree_free(table->tree);
}

static const char *cell_text(struct row_layout *table, const struct datum *value)
{
	table->cell.size = 0;
	datum_write(value, &table->cell);
	/* The data of a write() may hold NULs. */
	for (size_t i = 0; i < table->cell.size; i++)
		table->cell.data[i] = table->cell.data[i] ?: '.';
	return out_cstr(&table->cell);
}

static void print_cell(struct row_layout *table, const struct key_list *keys, u32 index,
		       const char *text)
{
	out_str(table->out, "  ");
	out_text_column(table->out, text, index + 1 < keys->count ? table->widths[index] : 0);
	out_str(table->out, index + 1 < keys->count ? "" : "\n");
}

static void print_titles(struct row_layout *table, const struct rows *rows, size_t row_count,
			 const char *weight_title, bool of_samples)
{
	for (u32 key = 0; key < rows->keys.count; key++) {
		size_t width = text_width(title_of(&rows->keys.items[key]));

		for (size_t i = 0; i < row_count && key + 1 < rows->keys.count; i++) {
			size_t own = text_width(cell_text(table, &rows->items[i].values[key]));

			width = MAX(width, MIN(own, KEY_WIDTH_MAX));
		}
		table->widths[key] = (int)width;
	}
	out_str(table->out, table->style->children ? "#Children     Self" : "#   Share");
	if (table->shows_weights) {
		out_char(table->out, ' ');
		out_text_column(table->out, weight_title, 1 - NUMBER_WIDTH);
	}
	if (table->shows_counts)
		out_text_column(table->out, of_samples ? "Samples" : "Count", -NUMBER_WIDTH);
	for (u32 key = 0; key < rows->keys.count; key++)
		print_cell(table, &rows->keys, key, title_of(&rows->keys.items[key]));
}

static void print_row(struct row_layout *table, const struct rows *rows, const struct row *row)
{
	print_share(table, row->total, true);
	if (table->style->children)
		print_share(table, row->self, true);
	print_amounts(table, row->total, row->total_count);
	for (u32 key = 0; key < rows->keys.count; key++)
		print_cell(table, &rows->keys, key, cell_text(table, &row->values[key]));
}

void print_rows(struct output *output, const struct slice *slice, const struct key_list *keys,
		const struct row_style *style, const char *weight_title)
{
	const struct event *event =
		&session_events(profile_session(slice->profile)).items[slice->event];
	struct rows *rows = rows_new(slice, keys, style->children);
	struct row_layout table = {
		.output = output,
		.out = &output->out,
		.slice = slice,
		.style = style,
		.shows_weights = slice->weight_kind >= WEIGHT_TIME,
		.shows_counts = style->counts || event->type->has_durations,
	};
	bool has_trees = event->has_stacks && style->graph != GRAPH_NONE;
	size_t shown = 0;

	while (shown < MIN(rows->count, style->rows_max ?: UINT64_MAX) &&
	       share_of(&table, rows->items[shown].total) >= style->row_limit)
		shown++;
	print_titles(&table, rows, shown, weight_title, !event->type->has_durations);
	for (size_t i = 0; i < shown && !output->out.errnum; i++) {
		print_row(&table, rows, &rows->items[i]);
		if (has_trees && is_shown(&table, rows->items[i].total))
			print_tree(&table, rows, &rows->items[i]);
	}
	if (shown < rows->count && shown == style->rows_max && shown)
		out_printf(table.out, "# ... %s more\n", format_count(rows->count - shown).text);
	else if (shown < rows->count)
		out_printf(table.out, "# ... %s more, %sunder %g%%\n",
			   format_count(rows->count - shown).text,
			   rows->count - shown > 1 ? "each " : "", style->row_limit);
	rows_free(rows);
	out_release(&table.cell);
	out_release(&table.branches);
}
