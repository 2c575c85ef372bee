/* Writes tables as HTML. A numeric cell carries its exact value, by which page.js sorts. */
#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "tpprof/render/table.h"

/* The small charts of a column share one axis, so that their shapes compare. */
static struct octaves axis_of(struct table *table, const struct table_column *column)
{
	AUTO(histogram_release) struct histogram all = { 0 };

	vec_for_each(row, &table->rows)
		histogram_merge(&all, table_read(table, column, *row).durations);
	return histogram_octaves(&all);
}

static void write_spark(const struct octaves *own, const struct octaves *axis, struct outbuf *out)
{
	out_str(out, "<td><div class=\"spark\">");
	for (int i = axis->first; i < axis->end; i++)
		out_printf(out, own->counts[i] ? "<i style=\"height:%.0f%%\"></i>" : "<i></i>",
			   MAX(percent_of(own->counts[i], own->most), 12));
	out_str(out, "</div>");
}

static void write_histogram(const struct octaves *own, size_t columns, struct outbuf *out)
{
	out_printf(out, "<tr class=\"histogram\"><td colspan=\"%zu\"><div>\n", columns);
	for (int i = own->first; i < own->end; i++)
		out_printf(out,
			   "<span>%s &ndash; %s</span><b>%s</b><i style=\"width:%.1f%%\"></i>\n",
			   format_duration(octave_start(i)).text,
			   format_duration(octave_start(i + 1)).text,
			   format_count(own->counts[i]).text,
			   own->counts[i] ? MAX(percent_of(own->counts[i], own->most), 0.4) : 0);
	out_str(out, "</div></td></tr>");
}

static void write_number(const struct table *table, enum column_type type, struct table_cell cell,
			 struct outbuf *out)
{
	double share = percent_of(cell.number, table->whole);

	if (cell.absent)
		out_str(out, "<td>-");
	else if (type == COLUMN_ID)
		out_printf(out, "<td data-value=\"%d\">%d", (s32)cell.number, (s32)cell.number);
	else if (type == COLUMN_SHARE)
		out_printf(
			out,
			"<td data-value=\"%llu\" class=\"share\" style=\"--share:%.1f%%\">%.2f%%",
			cell.number, share, share);
	else
		out_printf(
			out, "<td data-value=\"%llu\">%s", cell.number,
			(type == COLUMN_TIME ? format_duration : format_count)(cell.number).text);
}

static void write_row(struct table *table, const void *row, const struct octaves *axis,
		      struct outbuf *out)
{
	struct octaves durations = { 0 };

	out_printf(out, "<tbody%s><tr tabindex=\"0\">",
		   axis->most && row == table->rows.items[0] ? " class=\"open\"" : "");
	vec_for_each(column, &table->columns) {
		struct table_cell cell = table_read(table, column, row);

		out_str(out, column->type == COLUMN_TEXT ? "<td class=\"text\">" : "");
		if (column->write) {
			column->write(table, row, out);
		} else if (column->type == COLUMN_TEXT) {
			out_markup(out, cell.text ?: "");
		} else if (column->type == COLUMN_DURATIONS) {
			durations = histogram_octaves(cell.durations);
			write_spark(&durations, axis, out);
		} else {
			write_number(table, column->type, cell, out);
		}
		out_str(out, "</td>");
	}
	out_str(out, "</tr>\n");
	if (durations.most)
		write_histogram(&durations, table->columns.count, out);
	out_str(out, "</tbody>\n");
}

void table_write_html(struct table *table, struct outbuf *out)
{
	struct octaves axis = { 0 };

	out_printf(out, "<h3>%s</h3>\n<div class=\"scroll\"><table class=\"%s\">\n<thead><tr>",
		   table->title, table->name);
	vec_for_each(column, &table->columns) {
		out_str(out, column->type == COLUMN_TEXT ? "<th class=\"text\">" : "<th>");
		out_markup(out, column->title);
		if (column->type == COLUMN_DURATIONS) {
			axis = axis_of(table, column);
			out_printf(out, "%s to %s", format_duration(octave_start(axis.first)).text,
				   format_duration(octave_start(axis.end)).text);
		}
		out_str(out, "</th>");
	}
	out_str(out, "</tr></thead>\n");
	vec_for_each(row, &table->rows)
		write_row(table, *row, &axis, out);
	out_printf(out, "</table></div>\n<p class=\"aside\">%s", table->note ?: "");
	if (table->left_out)
		out_printf(out, " These are the first %zu of %s; tpprof report has them all.",
			   table->rows.count,
			   format_count(table->rows.count + table->left_out).text);
	out_str(out,
		axis.most
			? " Click a row for its histogram and heat map, or a heading to sort.</p>\n"
			: "</p>\n");
}
