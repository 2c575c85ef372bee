/* report --stdio */
#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "tpprof/render/summaries.h"
#include "tpprof/render/wording.h"
#include "ui/header.h"
#include "ui/quality.h"
#include "ui/report.h"

#define HISTOGRAMS_SHOWN 3

static void print_heading(const struct report *report, const struct event *event,
			  const struct slice *slice, struct output *output)
{
	struct outbuf *out = &output->out;

	out_str(out, output->colour ? "\n\033[1m# " : "\n# ");
	out_text(out, event->name);
	out_str(out, report->is_of_path ? ", critical path" : "");
	out_printf(out, ": %s %s", format_count(slice->count).text,
		   event_noun(event, slice->count));
	if (weight_is_time(slice)) {
		out_printf(out, ", weighed by %s: %s", event->type->time_meaning,
			   format_duration(slice->weight).text);
	} else if (weight_is_bytes(slice)) {
		out_printf(out, ", weighed by the bytes %s: %s",
			   slice->weight_kind == WEIGHT_FIELD ? "allocated" : "still in use",
			   format_size(slice->weight).text);
	} else if (slice->weight_kind == WEIGHT_FIELD || slice->weight != slice->count) {
		out_str(out, ", weighed by ");
		out_text(out, weight_name(&report->weight, slice->weight_kind));
		out_printf(out, ": %s", format_count(slice->weight).text);
	}
	if (!report->weight.is_default && report->weight.kind != slice->weight_kind) {
		out_str(out, " (it has no ");
		out_text(out, weight_name(&report->weight, report->weight.kind));
		out_char(out, ')');
	}
	out_str(out, output->colour ? "\033[m\n" : "\n");
}

/* Follows a table with the durations of its first rows, if it has such a column. */
static void print_histograms(const struct report *report, struct table *table, struct outbuf *out)
{
	size_t rows = table->rows.count - table->footers;
	size_t shown = report->all_histograms ? rows : MIN(rows, HISTOGRAMS_SHOWN);

	vec_for_each(column, &table->columns) {
		if (column->type != COLUMN_DURATIONS)
			continue;
		for (size_t i = 0; i < shown; i++) {
			const void *row = table->rows.items[i];
			const struct histogram *durations =
				table_read(table, column, row).durations;

			if (!durations->count)
				break;
			out_str(out, "\n# Durations of ");
			out_text(out, table_read(table, table->columns.items, row).text);
			out_char(out, '\n');
			write_histogram_text(durations, out);
		}
		if (shown < rows)
			out_printf(out, "# --histograms shows those of the other %s\n",
				   table->name);
	}
}

static void print_parked(const struct slice *slice, struct outbuf *out)
{
	AUTO(out_release) struct outbuf text = { 0 };

	if (!slice->parked.count)
		return;
	describe_parked(slice, &text);
	out_str(out, "# Left out (--idle shows them): ");
	out_text(out, out_cstr(&text));
	out_char(out, '\n');
}

static void print_summaries(const struct report *report, const struct slice *slice,
			    struct outbuf *out)
{
	for (summary_builder *const *build = summaries; *build; build++) {
		AUTO_POINTER(table_free) struct table *table =
			(*build)(TABLE_TEXT, slice,
				 report->brief || report->is_of_path ? NULL : report->summary);

		if (!table)
			continue;
		out_printf(out, table->note ? "\n# %s\n" : "\n", table->note);
		table_write_text(table, out);
		if (!report->brief)
			print_histograms(report, table, out);
	}
}

/* The rows come first if --sort has asked for them. */
static void print_event(const struct report *report, const struct event *event, u32 index,
			struct output *output)
{
	AUTO_POINTER(slice_free) struct slice *slice = report_slice(report, index);
	struct key_list keys = report_keys(report, event);
	struct outbuf *out = &output->out;
	bool quiet = report->style.quiet;

	if (!quiet)
		print_heading(report, event, slice, output);
	if (!slice->count)
		return;
	if (!quiet)
		print_parked(slice, out);
	if (!quiet && !report->keys.count)
		print_summaries(report, slice, out);
	out_str(out, quiet && !index ? "" : "\n");
	print_rows(output, slice, &keys, &report->style,
		   slice->weight_kind == WEIGHT_TIME ? "Time" : report->weight.field.name);
	if (!quiet && report->keys.count)
		print_summaries(report, slice, out);
}

void report_print_text(const struct report *report, struct output *output)
{
	struct session *session = profile_session(report->profile);
	struct event_set events = session_events(session);

	for (size_t i = 0; report->header && i < session_input_count(session); i++) {
		header_print(&output->out, session_metadata(session, i));
		out_str(&output->out, "#\n");
	}
	if (!report->style.quiet)
		print_quality(&output->out, &report->quality, "# ");
	for (u32 i = 0; i < events.count && !output->out.errnum; i++)
		print_event(report, &events.items[i], i, output);
	if (!events.count)
		out_str(&output->out, "\n# The recording has no events that take samples.\n");
}
