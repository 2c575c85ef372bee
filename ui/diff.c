/* Prints what changed between two recordings. */
#include "ui/diff.h"

#include <stdio.h>

#include "tpprof/base/json.h"
#include "tpprof/render/wording.h"

#define KEY_WIDTH_MAX 48
#define GREW "\033[31m"
#define SHRANK "\033[32m"
#define PLAIN "\033[m"

enum column {
	COLUMN_CHANGE,
	COLUMN_GROWTH,
	COLUMN_OLD,
	COLUMN_NEW,
	COLUMN_OLD_SHARE,
	COLUMN_NEW_SHARE,
	COLUMN_OLD_COUNT,
	COLUMN_NEW_COUNT,
	COLUMNS,
};

static const char *const headings[COLUMNS] = {
	"Change", "Change%", "Old", "New", "Old%", "New%", "Old count", "New count",
};

struct diff_layout {
	const struct diff_view *view;
	size_t rows;
	enum column columns; /* counts are left out where they would repeat the weights */
	int widths[COLUMNS], key_widths[KEYS_MAX];
	struct outbuf text;
};

static size_t rows_shown(const struct diff_view *view)
{
	const struct diff *diff = view->diff;
	u64 whole = MAX(diff->total.weights[SIDE_OLD], diff->total.weights[SIDE_NEW]);
	size_t count = 0;

	while (count < diff->rows.count &&
	       percent_of(amount_distance(&diff->rows.items[count].amount), whole) >=
		       view->percent_limit)
		count++;
	return count;
}

static struct short_text format_share(const struct diff *diff, const struct amount *amount,
				      enum side side)
{
	struct short_text share;

	snprintf(share.text, sizeof(share.text), "%.2f%%",
		 percent_of(amount->weights[side], diff->total.weights[side]));
	return share;
}

static struct short_text format_cell(const struct diff_view *view, const struct amount *amount,
				     enum column column)
{
	enum side side = (column - COLUMN_OLD) % SIDES;

	if (column == COLUMN_CHANGE)
		return format_change(view->weight_kind, amount);
	if (column == COLUMN_GROWTH)
		return format_growth(amount);
	if (!amount->counts[side] && !amount->weights[side])
		return (struct short_text){ "-" };
	if (column <= COLUMN_NEW)
		return format_weight(view->weight_kind, amount->weights[side]);
	if (column <= COLUMN_NEW_SHARE)
		return format_share(view->diff, amount, side);
	return format_count(amount->counts[side]);
}

/* Escaped, and borrowed until the next call. */
static const char *value_text(struct diff_layout *table, const struct datum *value)
{
	table->text.size = 0;
	if (value->kind == DATUM_TEXT)
		out_text_bytes(&table->text, value->text, value->size);
	else
		datum_write(value, &table->text);
	return out_cstr(&table->text);
}

static void measure(struct diff_layout *table)
{
	const struct diff *diff = table->view->diff;

	for (enum column column = 0; column < table->columns; column++)
		table->widths[column] = (int)strlen(headings[column]);
	for (u32 key = 0; key < diff->keys.count; key++)
		table->key_widths[key] = (int)text_width(diff->keys.items[key].name);
	for (size_t i = 0; i < table->rows; i++) {
		const struct diff_row *row = &diff->rows.items[i];

		for (enum column column = 0; column < table->columns; column++) {
			int width =
				(int)strlen(format_cell(table->view, &row->amount, column).text);

			table->widths[column] = MAX(table->widths[column], width);
		}
		for (u32 key = 0; key < diff->keys.count; key++) {
			size_t width = text_width(value_text(table, &row->values[key]));

			table->key_widths[key] =
				MAX(table->key_widths[key], (int)MIN(width, KEY_WIDTH_MAX));
		}
	}
	if (diff->grouping != DIFF_STACKS)
		table->key_widths[diff->keys.count - 1] = 0;
}

static void print_headings(struct outbuf *out, const struct diff_layout *table)
{
	const struct diff *diff = table->view->diff;

	for (enum column column = 0; column < table->columns; column++)
		out_printf(out, "%s%*s", column ? "  " : "# ", table->widths[column],
			   headings[column]);
	for (u32 key = 0; key < diff->keys.count; key++) {
		out_str(out, "  ");
		out_text_column(out, diff->keys.items[key].name, table->key_widths[key]);
	}
	out_str(out, diff->grouping == DIFF_STACKS ? "  stack\n" : "\n");
}

static void print_row(struct outbuf *out, struct diff_layout *table, const struct diff_row *row)
{
	const struct diff *diff = table->view->diff;
	bool coloured = table->view->colour && amount_distance(&row->amount);

	if (coloured)
		out_str(out, amount_grew(&row->amount) ? GREW : SHRANK);
	for (enum column column = 0; column < table->columns; column++) {
		out_str(out, "  ");
		out_text_column(out, format_cell(table->view, &row->amount, column).text,
				-table->widths[column]);
		if (coloured && column == COLUMN_GROWTH)
			out_str(out, PLAIN);
	}
	for (u32 key = 0; key < diff->keys.count; key++) {
		out_str(out, "  ");
		out_text_column(out, value_text(table, &row->values[key]), table->key_widths[key]);
	}
	if (diff->grouping == DIFF_STACKS) {
		struct id_list names = named_stack(&diff->stacks, row->stack);

		for (u32 i = 0; i < names.count; i++) {
			out_str(out, i ? " <- " : "  ");
			out_text(out, diff->stacks.names.items[names.ids[i]].text);
		}
	}
	out_char(out, '\n');
}

void print_diff(struct outbuf *out, const struct diff_view *view)
{
	const struct diff *diff = view->diff;
	const struct amount *total = &diff->total;
	bool counts_differ = memcmp(total->weights, total->counts, sizeof(total->counts));
	struct diff_layout table = {
		.view = view,
		.rows = rows_shown(view),
		.columns = counts_differ ? COLUMNS : COLUMN_OLD_COUNT,
	};

	out_str(out, "\n# ");
	out_text(out, view->event->name);
	out_str(out, " by ");
	out_text(out, view->weight_name);
	out_str(out, ": ");
	describe_change(out, view->weight_kind, total);
	if (counts_differ)
		out_printf(out, "; %s -> %s %s", format_count(total->counts[SIDE_OLD]).text,
			   format_count(total->counts[SIDE_NEW]).text,
			   event_noun(view->event, total->counts[SIDE_NEW]));
	out_char(out, '\n');
	if (table.rows) {
		measure(&table);
		print_headings(out, &table);
	}
	for (size_t i = 0; i < table.rows && !out->errnum; i++)
		print_row(out, &table, &diff->rows.items[i]);
	if (table.rows < diff->rows.count)
		out_printf(out, "# Rows that moved by less than %g%% of the total, not shown: %s\n",
			   view->percent_limit, format_count(diff->rows.count - table.rows).text);
	out_release(&table.text);
}

static void print_amount_json(struct outbuf *out, const struct amount *amount)
{
	for (enum side side = 0; side < SIDES; side++) {
		json_open(out, side == SIDE_OLD ? "old" : "new", '{');
		json_u64(out, "count", amount->counts[side]);
		json_u64(out, "weight", amount->weights[side]);
		json_close(out, '}');
	}
	json_key(out, "change");
	out_printf(out, "%s%llu", amount_growth(amount) < 0 ? "-" : "", amount_distance(amount));
	json_double(out, "percent", "%.10g", amount_growth(amount));
}

void print_diff_total_json(struct outbuf *out, const struct diff_view *view)
{
	json_newline(out, 2);
	json_open(out, NULL, '{');
	json_string(out, "name", view->event->name);
	json_string(out, "weighted_by", view->weight_name);
	print_amount_json(out, &view->diff->total);
	json_u64(out, "hidden_rows", view->diff->rows.count - rows_shown(view));
	json_close(out, '}');
}

void print_diff_rows_json(struct outbuf *out, const struct diff_view *view)
{
	const struct diff *diff = view->diff;
	size_t shown = rows_shown(view);

	for (size_t i = 0; i < shown && !out->errnum; i++) {
		const struct diff_row *row = &diff->rows.items[i];

		json_newline(out, 2);
		json_open(out, NULL, '{');
		json_string(out, "event", view->event->name);
		json_open(out, "keys", '{');
		write_keys_json(out, &diff->keys, row->values);
		if (diff->grouping == DIFF_STACKS) {
			struct id_list names = named_stack(&diff->stacks, row->stack);

			json_open(out, "stack", '[');
			for (u32 n = 0; n < names.count; n++)
				json_string(out, NULL, diff->stacks.names.items[names.ids[n]].text);
			json_close(out, ']');
		}
		json_close(out, '}');
		print_amount_json(out, &row->amount);
		json_close(out, '}');
	}
}
