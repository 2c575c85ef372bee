/* Prints a live profile again and again. */
#include "ui/top_text.h"

#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "ui/report.h"
#include "ui/tui/live.h"

static struct error *print_once(const struct tui_options *options, struct report *report,
				u64 elapsed, struct output *output)
{
	struct tui_live *live = options->live;
	struct outbuf *out = &output->out;
	struct finding dropped = aging_finding(&live->aging);

	scan_quality(live->scan, &report->quality);
	out_str(out, "# top: ");
	out_text(out, live->title);
	out_printf(out, ", %s %s", live->ended ? "ended after" : "after",
		   format_duration(elapsed).text);
	if (live->aging.decays)
		out_printf(out, "; weights halve every %s",
			   format_duration(live->aging.half_life).text);
	out_char(out, '\n');
	if (dropped.count)
		out_printf(out, "# %s: %s\n", finding_title(&dropped).text, dropped.reason);
	scan_show_ongoing(live->scan);
	report_print_text(report, output);
	profile_drop_ongoing(report->profile);
	out_str(out, live->ended ? "" : "\n");
	print_notices(options->notices);
	return out_flush(out);
}

static struct error *print_until_end(const struct tui_options *options, struct report *report)
{
	struct tui_live *live = options->live;
	u64 start = monotonic_now(), next = start + live->interval;
	struct error *error = NULL;
	struct output output;

	aging_start(&live->aging, report->profile, false);
	output_open_stream(&output, OUTPUT_STDOUT);
	while (!error && !live->ended) {
		bool due;

		error = scan_step(live->scan, &live->ended);
		due = live->ended || monotonic_now() >= next;
		if (due && !error) {
			error = print_once(options, report, monotonic_now() - start, &output);
			next = MAX(next + live->interval, monotonic_now());
		}
		if (!live->ended && (due || aging_is_urgent(report->profile)))
			aging_step(&live->aging, report->profile, live->scan, true);
	}
	return output_close(&output, error);
}

struct error *print_top(const struct tui_options *options, u64 rows_max)
{
	struct report report = {
		.style = { .children = options->totals == TOTALS_FIRST,
			   .counts = true,
			   .graph = GRAPH_NONE,
			   .rows_max = rows_max },
		.brief = true,
	};
	struct tui_live *live = options->live;
	struct error *error = tui_parse_names(options, &report.keys, &report.weight);

	if (error)
		return error;
	report.profile =
		profile_new(options->dataset, &(struct profile_options){ .keys = report.keys,
									 .weight = report.weight });
	error = scan_new(options->dataset, &options->selection, profile_sink(report.profile),
			 &live->scan)
			?: print_until_end(options, &report);
	scan_free(live->scan);
	profile_free(report.profile);
	return error;
}
