/* Drawing an outline: shares, weights, tree guides and names. */
#include "ui/tui/outline_lines.h"

#include "tpprof/base/escape.h"
#include "ui/tui/labels.h"

#define COUNT_WIDTH 9
#define BAR_WIDTH 12
#define NAME_WIDTH_MAX 110
#define BINARY_WIDTH_MAX 24
#define GUIDE_WIDTH 2
/* The least width at which each optional column is worth its room. */
#define WIDTH_FOR_SELF 40
#define WIDTH_FOR_WEIGHT 60
#define WIDTH_FOR_BINARY 70
#define WIDTH_FOR_COUNT 80
#define WIDTH_FOR_BAR 100

struct outline_layout {
	const struct browser *browser;
	const struct slice *slice;
	struct outline *outline;
	bool by_self;
	/* A width of 0 leaves the column out. */
	int self, total, weight, count, bar, binary;
	int keys[KEYS_MAX]; /* of rows that are not just functions */
	int hidden_guides;  /* scrolled off to the left */
};

static bool lists_functions(const struct outline *outline)
{
	const struct key_list *keys = outline->rows ? &outline->rows->keys : NULL;

	return !keys ||
	       (key_is(&keys->items[0], "sym") &&
		(keys->count == 1 || (keys->count == 2 && key_is(&keys->items[1], "dso"))));
}

static u32 function_of(struct outline *outline, struct line line)
{
	if (!line.node && outline->rows)
		return outline->rows->items[line.row].function;
	return outline_node(outline, line)->function;
}

/*
 * An only child stays under its parent, so that a long chain does not run off to the right; but not
 * under an outermost line, where it would look like another of those.
 */
static bool has_guide(const struct outline_layout *table, const struct tree_node *node)
{
	bool hidden_root = !table->outline->rows &&
			   tree_root(table->outline->trees.items[0])->function == NO_FUNCTION;
	u32 depth = node->depth - hidden_root;

	return depth == 1 || (depth > 1 && node->parent->child_count > 1);
}

static int guide_count(const struct outline_layout *table, const struct tree_node *node)
{
	int count = 0;

	for (; node && node->parent; node = node->parent)
		count += has_guide(table, node);
	return count;
}

/* From the right: the guides of the outermost nodes are the ones that may not fit. */
static void draw_guides(const struct outline_layout *table, struct pen *pen,
			const struct tree_node *own)
{
	int count = guide_count(table, own);
	int shown = MIN(MAX(count - table->hidden_guides, 0), pen_room(pen) * 2 / 3 / GUIDE_WIDTH);
	struct pen guides = pen_take(pen, shown * GUIDE_WIDTH);
	struct pen edge = guides;

	for (const struct tree_node *node = own; node && node->parent; node = node->parent) {
		bool last = node + 1 == node->parent->children + node->parent->child_count;

		if (has_guide(table, node))
			pen_text_right(&guides, STYLE_DIM,
				       node == own ? last ? "└─" : "├─"
				       : last      ? "  "
						   : "│ ");
	}
	if (shown < count)
		pen_repeat(&edge, STYLE_DIM, "…", 1);
}

static void draw_marker(const struct outline_layout *table, struct pen *pen, struct line line)
{
	bool unbuilt = !line.node && !table->outline->trees.items[line.row];
	bool has_children = unbuilt ? browser_event(table->browser)->has_stacks
				    : outline_node(table->outline, line)->has_children;

	pen_text(pen, STYLE_ACCENT,
		 !has_children                           ? "  "
		 : outline_is_open(table->outline, line) ? "▾ "
							 : "▸ ");
}

static void draw_values(const struct outline_layout *table, struct pen *pen, const struct row *row)
{
	const struct key_list *keys = &table->outline->rows->keys;
	AUTO(out_release) struct outbuf text = { 0 };

	for (u32 i = 0; i < keys->count; i++) {
		struct pen column = pen_take(pen, table->keys[i]);

		text.size = 0;
		datum_show(&row->values[i], &text);
		if (key_is(&keys->items[i], "sym") && row->function != NO_FUNCTION)
			pen_function(&column, table->browser, row->function);
		else
			pen_searched(&column, table->browser, STYLE_PLAIN, out_cstr(&text));
		pen_take(pen, 2);
	}
}

struct amounts {
	u64 self, total;
	u64 weight, count; /* what the line is ranked by */
	bool has_self;
};

static struct amounts amounts_of(const struct outline_layout *table, struct line line)
{
	const struct tree_node *node;

	if (!line.node && table->outline->rows) {
		const struct row *row = &table->outline->rows->items[line.row];

		return (struct amounts){ row->self, row->total,
					 table->by_self ? row->self : row->total,
					 table->by_self ? row->self_count : row->total_count,
					 true };
	}
	node = outline_node(table->outline, line);
	return (struct amounts){ node->self, node->weight, node->weight, node->count,
				 table->outline->direction == TOWARDS_CALLEES };
}

static void draw_amounts(const struct outline_layout *table, struct pen *pen, struct line line)
{
	struct amounts amounts = amounts_of(table, line);
	u64 whole = table->slice->weight;
	struct pen self = pen_take(pen, table->self), total = pen_take(pen, table->total);

	if (amounts.has_self && table->total)
		pen_share(&self, amounts.self, whole);
	pen_share(table->total ? &total : &self, amounts.total, whole);
	if (!amounts.count) {
		pen_take(pen, table->weight + table->count);
	} else {
		pen_number(pen, table->weight, STYLE_PLAIN,
			   weight_text(table->browser, amounts.weight).text);
		pen_number(pen, table->count, table->weight ? STYLE_DIM : STYLE_PLAIN,
			   count_text(amounts.count, COUNT_WIDTH - 2).text);
	}
	pen_take(pen, 2);
	pen_bar(pen, table->bar, fraction(amounts.weight, whole), fraction(amounts.total, whole));
	pen_take(pen, !!table->bar);
}

static void draw_line(const struct outline_layout *table, struct pen pen, struct line line)
{
	u32 function = function_of(table->outline, line);
	struct pen binary;

	draw_amounts(table, &pen, line);
	draw_guides(table, &pen, line.node);
	draw_marker(table, &pen, line);
	if (!line.node && !lists_functions(table->outline)) {
		draw_values(table, &pen, &table->outline->rows->items[line.row]);
		return;
	}
	binary = pen_take_right(&pen, table->binary);
	if (function == NO_FUNCTION)
		return;
	pen_function(&pen, table->browser, function);
	pen_take(&binary, 1);
	pen_text(&binary, STYLE_DIM, binary_label(table->browser, function));
}

static void draw_heading(const struct outline_layout *table, struct pen pen)
{
	const struct browser *browser = table->browser;
	const struct outline *outline = table->outline;
	bool both = outline->rows && table->self && table->total;
	struct pen binary;

	pen_restyle(pen, STYLE_HEADING);
	pen_heading(&pen, table->self, table->total ? "Self" : "Share", both && table->by_self);
	pen_heading(&pen, table->total, "Total", both && !table->by_self);
	pen_heading(&pen, table->weight, weight_title(browser).text, false);
	pen_heading(&pen, table->count, count_title(browser).text, false);
	pen_take(&pen, 2 + table->bar + !!table->bar + 2);
	if (!lists_functions(outline)) {
		for (u32 i = 0; i < outline->rows->keys.count; i++) {
			struct pen column = pen_take(&pen, table->keys[i] + 2);

			pen_text(&column, STYLE_HEADING, outline->rows->keys.items[i].name);
		}
		return;
	}
	binary = pen_take_right(&pen, table->binary);
	pen_printf(&pen, STYLE_HEADING, "Function › %s",
		   outline->direction == TOWARDS_CALLERS ? "callers" : "callees");
	pen_text(&binary, STYLE_HEADING, " Binary");
}

/* Each key gets what its values on the screen need; the widest give way first. */
static void fit_keys(struct outline_layout *table, int room, const struct line *lines, int count)
{
	const struct rows *rows = table->outline->rows;
	AUTO(out_release) struct outbuf text = { 0 };
	int *widths = table->keys;

	for (u32 key = 0; key < rows->keys.count; key++) {
		widths[key] = (int)strlen(rows->keys.items[key].name);
		for (int i = 0; i < count; i++) {
			text.size = 0;
			datum_show(&rows->items[lines[i].row].values[key], &text);
			widths[key] = MAX(widths[key], (int)text_width(out_cstr(&text)));
		}
		room -= widths[key] + 2;
	}
	for (; room < -2; room++) {
		int *widest = widths;

		for (u32 key = 0; key < rows->keys.count; key++)
			widest = widths[key] > *widest ? &widths[key] : widest;
		--*widest;
	}
}

static bool has_totals(const struct outline_layout *table)
{
	const struct rows *rows = table->outline->rows;
	bool of_frames = false;

	if (!rows)
		return true;
	for (u32 i = 0; i < rows->keys.count; i++)
		of_frames |= key_is_of_frame(&rows->keys.items[i]);
	return of_frames && table->browser->options.totals != TOTALS_HIDDEN;
}

/* Returns the room that is left for names. */
static int choose_columns(struct outline_layout *table, int width)
{
	const struct outline *outline = table->outline;
	bool weighed = weight_differs_from_count(table->slice);

	table->total = has_totals(table) ? SHARE_WIDTH : 0;
	table->by_self = !table->browser->by_total;
	if (outline->rows || (outline->direction == TOWARDS_CALLEES && width >= WIDTH_FOR_SELF))
		table->self = SHARE_WIDTH;
	if (weighed && width >= WIDTH_FOR_WEIGHT)
		table->weight = WEIGHT_WIDTH;
	if (width >= (weighed ? WIDTH_FOR_COUNT : WIDTH_FOR_WEIGHT))
		table->count = MAX(COUNT_WIDTH, (int)strlen(count_title(table->browser).text) + 1);
	if (width >= WIDTH_FOR_BAR)
		table->bar = BAR_WIDTH;
	if (width >= WIDTH_FOR_BINARY && lists_functions(outline))
		table->binary = MIN(width / 6, BINARY_WIDTH_MAX);
	return width - (table->self + table->total + table->weight + table->count + 2 + table->bar +
			!!table->bar + 2 + table->binary);
}

void draw_outline(const struct view *view, struct outline *outline, struct grid *grid,
		  struct box box, const struct line *lines, int count, int cursor)
{
	struct outline_layout table = { .browser = view->browser,
					.slice = view->slice,
					.outline = outline };
	int room = choose_columns(&table, box.width);

	/* On a very wide screen the binary stays within sight of its name. */
	if (table.binary)
		table.binary += MAX(room - NAME_WIDTH_MAX, 0);
	if (!lists_functions(outline))
		fit_keys(&table, room, lines, count);
	if (count)
		table.hidden_guides = MAX(guide_count(&table, lines[cursor].node) -
						  MIN(room, NAME_WIDTH_MAX) / 2 / GUIDE_WIDTH,
					  0);
	draw_heading(&table, pen_at(grid, box_take_top(&box, box.height > 1), 0));
	for (int i = 0; i < count; i++) {
		draw_line(&table, pen_at(grid, box, i), lines[i]);
		if (i == cursor)
			pen_restyle(pen_at(grid, box, i), STYLE_CURSOR);
	}
}
