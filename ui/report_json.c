/* report --json: one object, with a line for each row. */
#include "tpprof/base/json.h"
#include "tpprof/render/summaries.h"
#include "tpprof/render/wording.h"
#include "ui/header.h"
#include "ui/report.h"

/* The members of the outermost object each start a line, and so do the objects in their arrays. */
static void open_list(struct outbuf *out, const char *key)
{
	json_wrap(out, 1);
	json_open(out, key, '[');
}

static void open_row(struct outbuf *out, const char *key, const char *name)
{
	json_wrap(out, 2);
	json_open(out, NULL, '{');
	json_string(out, key, name);
}

static void print_rows_of(const struct report *report, const struct event *event,
			  const struct slice *slice, struct outbuf *out)
{
	struct key_list keys = report_keys(report, event);
	AUTO_POINTER(rows_free) struct rows *rows = rows_new(slice, &keys, report->style.children);

	vec_for_each(row, rows) {
		if (percent_of(row->total, slice->weight) < report->style.row_limit)
			break;
		open_row(out, "event", event->name);
		json_open(out, "keys", '{');
		write_keys_json(out, &rows->keys, row->values);
		json_close(out, '}');
		json_u64(out, "count", row->total_count);
		json_u64(out, "weight", row->total);
		json_u64(out, "self", row->self);
		json_close(out, '}');
	}
}

void report_print_json(const struct report *report, struct outbuf *out)
{
	struct session *session = profile_session(report->profile);
	struct event_set events = session_events(session);
	AUTO_FREE struct slice **slices = mem_array(events.count, sizeof(*slices));

	json_open(out, NULL, '{');
	open_list(out, "events");
	vec_for_each(event, &report->summary->events) {
		open_row(out, "name", event->name);
		json_u64(out, "samples", event->samples);
		json_u64(out, "period", event->period);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_newline(out, 1);
	quality_write_json(&report->quality, out);
	if (report->header) {
		open_list(out, "headers");
		for (size_t i = 0; i < session_input_count(session); i++) {
			json_wrap(out, 2);
			header_print_json(out, session_metadata(session, i));
		}
		json_close(out, ']');
	}
	open_list(out, "totals");
	for (u32 i = 0; i < events.count; i++) {
		slices[i] = report_slice(report, i);
		open_row(out, "event", events.items[i].name);
		json_u64(out, "count", slices[i]->count);
		json_u64(out, "weight", slices[i]->weight);
		json_string(out, "weighed_by",
			    weight_name(&report->weight, slices[i]->weight_kind));
		json_close(out, '}');
	}
	json_close(out, ']');
	open_list(out, "rows");
	for (u32 i = 0; i < events.count; i++)
		print_rows_of(report, &events.items[i], slices[i], out);
	json_close(out, ']');
	for (u32 i = 0; i < events.count; i++) {
		for (summary_builder *const *build = summaries; *build; build++) {
			AUTO_POINTER(table_free) struct table *table =
				(*build)(TABLE_JSON, slices[i], report->summary);

			if (table)
				table_write_json(table, out);
		}
		slice_free(slices[i]);
	}
	json_finish(out, '}');
}
