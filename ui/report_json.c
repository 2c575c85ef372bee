/* report --json: one object, with a line for each row. */
#include "tpprof/base/escape.h"
#include "ui/call_table.h"
#include "ui/header.h"
#include "ui/report.h"

static void print_events(const struct query_summary *summary, struct outbuf *out)
{
	out_str(out, "{\"events\": [");
	vec_for_each(event, &summary->events) {
		out_str(out, event == summary->events.items ? "{\"name\": " : ",\n  {\"name\": ");
		out_json(out, event->name);
		out_printf(out, ", \"samples\": %llu, \"period\": %llu}", event->samples,
			   event->period);
	}
	out_char(out, ']');
}

static void print_number(struct outbuf *out, const char *label, u64 number)
{
	out_str(out, label);
	out_u64(out, number);
}

static void print_row(struct outbuf *out, const struct event *event, const struct rows *rows,
		      const struct row *row)
{
	out_str(out, "{\"event\": ");
	out_json(out, event->name);
	out_str(out, ", \"keys\": {");
	for (u32 i = 0; i < rows->keys.count; i++) {
		out_str(out, i ? ", " : "");
		out_json(out, rows->keys.items[i].name);
		out_str(out, ": ");
		datum_write_json(&row->values[i], out);
	}
	print_number(out, "}, \"count\": ", row->total_count);
	print_number(out, ", \"weight\": ", row->total);
	print_number(out, ", \"self\": ", row->self);
	out_char(out, '}');
}

static void print_rows_of(const struct report *report, const struct event *event,
			  const struct slice *slice, const char **separator, struct outbuf *out)
{
	struct key_list keys = report_keys(report, event);
	struct rows *rows = rows_new(slice, &keys, report->style.children);

	vec_for_each(row, rows) {
		if (percent_of(row->total, slice->weight) < report->style.row_limit)
			break;
		out_str(out, *separator);
		print_row(out, event, rows, row);
		*separator = ",\n  ";
	}
	rows_free(rows);
}

static void print_total(const struct report *report, const struct event *event,
			const struct slice *slice, struct outbuf *out)
{
	out_str(out, "{\"event\": ");
	out_json(out, event->name);
	out_printf(out, ", \"count\": %llu, \"weight\": %llu, \"weighed_by\": ", slice->count,
		   slice->weight);
	out_json(out, weight_name(&report->weight, slice->weight_kind));
	out_char(out, '}');
}

static void print_durations(const char *name, const struct slice *slice, struct outbuf *out)
{
	struct call_table *table = call_table_new(slice);

	out_printf(out, ",\n \"%s\": ", name);
	print_call_table_json(out, table);
	call_table_free(table);
}

static void print_threads(const struct query_summary *summary, struct outbuf *out)
{
	out_str(out, ",\n \"threads\": [");
	vec_for_each(thread, &summary->threads) {
		out_printf(out, "%s{\"pid\": %d, \"tid\": %d, \"comm\": ",
			   thread == summary->threads.items ? "" : ",\n  ", thread->pid,
			   thread->tid);
		out_json(out, thread->comm);
		out_printf(out,
			   ", \"elapsed\": %llu, \"running\": %llu, \"blocked\": %llu, "
			   "\"preempted\": %llu, \"remainder\": %llu}",
			   thread->elapsed, thread->running, thread->blocked, thread->preempted,
			   thread_remainder(thread));
	}
	out_char(out, ']');
}

void report_print_json(const struct report *report, struct outbuf *out)
{
	struct session *session = profile_session(report->profile);
	struct event_set events = session_events(session);
	struct slice **slices = mem_array(events.count, sizeof(*slices));
	const char *separator = "";

	print_events(report->summary, out);
	out_str(out, ",\n \"quality\": ");
	quality_write_json(&report->quality, out);
	for (size_t i = 0; report->header && i < session_input_count(session); i++) {
		out_str(out, i ? ",\n  " : ",\n \"headers\": [");
		header_print_json(out, session_metadata(session, i));
		out_str(out, i + 1 < session_input_count(session) ? "" : "]");
	}
	out_str(out, ",\n \"totals\": [");
	for (u32 i = 0; i < events.count; i++) {
		slices[i] = report_slice(report, i);
		out_str(out, i ? ",\n  " : "");
		print_total(report, &events.items[i], slices[i], out);
	}
	out_str(out, "],\n \"rows\": [");
	for (u32 i = 0; i < events.count; i++)
		print_rows_of(report, &events.items[i], slices[i], &separator, out);
	out_char(out, ']');
	for (u32 i = 0; i < events.count; i++) {
		if (events.items[i].type->table_name)
			print_durations(events.items[i].type->table_name, slices[i], out);
		else if (events.items[i].type->has_thread_times)
			print_threads(report->summary, out);
		slice_free(slices[i]);
	}
	out_str(out, "}\n");
	free(slices);
}
