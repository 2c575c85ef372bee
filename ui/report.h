/*
 * Prints a finished profile as text or JSON. For each event, a report has its total, its summary
 * tables, and a row for each value of the sort keys.
 */
#pragma once

#include "ui/row_table.h"

struct report {
	struct profile *profile;
	const struct query_summary *summary;
	struct quality quality;
	struct key_list keys; /* none for each event's default */
	struct weight weight;
	struct row_style style;
	bool header, all_histograms;
	bool is_of_path; /* --critical-path, where the threads' totals would mislead */
	bool brief;      /* no histograms and no threads, so no @summary */
};

void report_print_text(const struct report *report, struct output *output);
void report_print_json(const struct report *report, struct outbuf *out);

/* The whole of @event, by the report's weight. */
static inline struct slice *report_slice(const struct report *report, u32 event)
{
	return slice_new(report->profile, event,
			 weight_for_event(profile_session(report->profile), &report->weight, event),
			 NULL);
}

static inline struct key_list report_keys(const struct report *report, const struct event *event)
{
	struct key_list keys = report->keys;

	if (!keys.count)
		keys = keys_named(event->default_keys);
	return keys;
}
