/* Writes tables as aligned text: numbers to the right, names to the left. */
#include <ctype.h>

#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "tpprof/render/table.h"

#define WIDTH_MAX 44 /* a longer value pushes the rest of its own row aside */
#define BAR_WIDTH 40

static const char *text_of(struct table *table, enum column_type type, struct table_cell cell)
{
	struct outbuf *text = &table->scratch;

	if (cell.text || type == COLUMN_TEXT)
		return cell.text ?: "";
	if (cell.absent)
		return "-";
	if (type == COLUMN_SHARE) {
		u64 hundredths = (u64)(percent_of(cell.number, table->whole) * 100 + 0.5);

		out_u64(text, hundredths / 100);
		out_char(text, '.');
		out_padded(text, hundredths % 100, 10, 2, '0');
		out_char(text, '%');
	} else if (type == COLUMN_TIME) {
		out_str(text, format_duration(cell.number).text);
	} else if (type == COLUMN_ID) {
		out_s64(text, (s64)cell.number);
	} else {
		out_u64(text, cell.number);
	}
	return out_cstr(text);
}

/* As out_text_column() takes it. The last column has no blanks after it. */
static int padding_of(const struct table *table, const struct table_column *column)
{
	if (column->type != COLUMN_TEXT)
		return -column->width;
	return column == &vec_last(&table->columns) ? 0 : column->width;
}

static void fit_width(struct table *table, struct table_column *column)
{
	bool measures = !column->width && !column->write &&
			(column != &vec_last(&table->columns) || column->type != COLUMN_TEXT);

	column->width = MAX(column->width, (int)text_width(column->title));
	for (size_t i = 0; measures && i < table->rows.count; i++) {
		struct table_cell cell = table_read(table, column, table->rows.items[i]);
		int width = (int)text_width(text_of(table, column->type, cell));

		column->width = MAX(column->width, MIN(width, WIDTH_MAX));
	}
	/* Leave a blank after the '#'. */
	column->width += measures && table->perf_style && column == table->columns.items;
}

static void write_cell(const struct table *table, const struct table_column *column,
		       const char *text, const char *line_start, struct outbuf *out)
{
	bool is_first = column == table->columns.items;

	if (table->separator) {
		out_str(out, !is_first ? table->separator : *line_start == '#' ? "# " : "");
		out_csv(out, text, table->separator);
	} else {
		out_str(out, is_first ? line_start : "  ");
		out_text_column(out, text, padding_of(table, column));
	}
}

void table_write_titles(struct table *table, struct outbuf *out)
{
	vec_for_each(column, &table->columns) {
		AUTO_FREE char *title = mem_strdup(column->title);

		if (column->write || column->type == COLUMN_DURATIONS)
			continue;
		fit_width(table, column);
		if (!table->perf_style)
			*title = (char)tolower(*title);
		write_cell(table, column, title, table->perf_style ? "#" : " ", out);
	}
	out_char(out, '\n');
}

void table_write_cells(struct table *table, const void *row, size_t count, struct outbuf *out)
{
	for (size_t i = 0; i < count; i++) {
		const struct table_column *column = &table->columns.items[i];
		struct table_cell cell = table_read(table, column, row);
		bool coloured = table->colour && cell.colour;

		if (column->write) {
			column->write(table, row, out);
		} else if (column->type != COLUMN_DURATIONS) {
			out_str(out, coloured ? cell.colour : "");
			write_cell(table, column, text_of(table, column->type, cell), " ", out);
			out_str(out, coloured ? "\033[m" : "");
		}
	}
}

void table_write_text(struct table *table, struct outbuf *out)
{
	table_write_titles(table, out);
	for (size_t i = 0; i < table->rows.count && !out->errnum; i++) {
		table_write_cells(table, table->rows.items[i], table->columns.count, out);
		out_char(out, '\n');
	}
}

void write_histogram_text(const struct histogram *durations, struct outbuf *out)
{
	struct octaves octaves = histogram_octaves(durations);

	for (int i = octaves.first; i < octaves.end; i++) {
		u64 count = octaves.counts[i];

		out_printf(out, "%11s ..%9s %10llu%s", format_duration(octave_start(i)).text,
			   format_duration(octave_start(i + 1)).text, count, count ? "  " : "");
		out_repeat(out, '#', (long)((count * BAR_WIDTH + octaves.most - 1) / octaves.most));
		out_char(out, '\n');
	}
}
