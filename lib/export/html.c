/* One page that needs no network: what was recorded, how far to trust it, and each event. */
#include <time.h>

#include "assets.h"
#include "charts.h"
#include "flame.h"
#include "job.h"
#include "tpprof/base/escape.h"
#include "tpprof/profile/rows.h"
#include "tpprof/render/summaries.h"
#include "tpprof/render/wording.h"

#define INPUTS_SHOWN_MAX 20
#define FUNCTIONS_SHOWN_MAX 50
#define FRAMES_PER_EVENT_MIN 200

/* Nothing may be fetched, whatever a name manages to say. */
#define CONTENT_POLICY "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"

static void write_fact(struct outbuf *out, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	out_printf(out, "<dt>%s</dt><dd>", name);
	out_element(out, "", value, "</dd>\n");
}

static void write_period(const struct query_summary *summary, struct outbuf *out)
{
	time_t seconds = (time_t)(summary->first_realtime / NSEC_PER_SEC);
	u64 length = summary->first_realtime ? summary->last_realtime - summary->first_realtime
					     : summary->last_time - summary->first_time;
	char start[64] = "";
	struct tm utc;

	if (summary->first_realtime && gmtime_r(&seconds, &utc))
		strftime(start, sizeof(start), "%Y-%m-%d %H:%M:%S UTC", &utc);
	write_fact(out, "Started", start);
	write_fact(out, "Lasted", format_duration(length).text);
}

static void write_input(const struct session *session, size_t input, struct outbuf *out)
{
	const struct metadata *metadata = session_metadata(session, input);
	const char *parts[] = { metadata->hostname, metadata->kernel_release, metadata->arch,
				metadata->cpu_model };
	AUTO(out_release) struct outbuf text = { 0 };

	if (session_input_count(session) > 1)
		write_fact(out, "File", session_path(session, input));
	vec_for_each(word, &metadata->command_line)
		out_printf(&text, "%s%s", text.size ? " " : "", *word);
	write_fact(out, "Command", out_cstr(&text));

	text.size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i])
			out_printf(&text, "%s%s", text.size ? ", " : "", parts[i]);
	if (metadata->cpus_online)
		out_printf(&text, "%sCPUs: %u", text.size ? ", " : "", metadata->cpus_online);
	write_fact(out, "Machine", out_cstr(&text));
}

static void write_recording(const struct export_job *job, struct outbuf *out)
{
	const struct session *session = profile_session(job->profile);
	size_t inputs = session_input_count(session);

	out_str(out, "<section id=\"recording\"><h2>Recording</h2>\n<dl>\n");
	for (size_t i = 0; i < MIN(inputs, INPUTS_SHOWN_MAX); i++)
		write_input(session, i, out);
	if (inputs > INPUTS_SHOWN_MAX)
		write_fact(out, "Further files", format_count(inputs - INPUTS_SHOWN_MAX).text);
	write_period(job->summary, out);
	write_fact(out, "Only", job->selection);
	out_str(out, "</dl></section>\n");
}

static void write_figure(struct outbuf *out, const char *name, u64 count, u64 expected)
{
	out_printf(out, "<div%s><b>%s</b>%s</div>\n", count > expected ? " class=\"amiss\"" : "",
		   format_count(count).text, name);
}

static void write_finding(struct outbuf *out, const struct finding *finding)
{
	out_printf(out, "<li%s><b>", finding->serious ? " class=\"serious\"" : "");
	out_element(out, "", finding_title(finding).text, "</b>: ");
	out_markup(out, finding->reason);
	if (finding->remedy)
		out_element(out, "; ", finding->remedy, "");
	out_str(out, "</li>\n");
}

static void write_quality(const struct export_job *job, struct outbuf *out)
{
	const struct quality *quality = &job->quality;
	struct finding findings[FINDINGS_MAX + 1];
	size_t count = quality_findings(quality, findings);
	bool flawless = !count && !job->notices->lines.count;

	if (quality->unpaired_expected)
		findings[count++] = expected_unpaired_finding(quality);
	out_str(out, "<section id=\"quality\"><h2>Quality</h2>\n<div class=\"figures\">\n");
	write_figure(out, "lost", quality->lost + quality->lost_sideband, 0);
	write_figure(out, "truncated stacks", quality->truncated_stacks, 0);
	write_figure(out, "unresolved frames", quality->unresolved_frames, 0);
	write_figure(out, "unpaired", quality->unpaired, quality->unpaired_expected);
	out_str(out, "</div>\n<ul>\n");
	for (size_t i = 0; i < count; i++)
		write_finding(out, &findings[i]);
	/* Such as why a binary has no names. */
	vec_for_each(notice, &job->notices->lines)
		out_element(out, "<li>", *notice, "</li>\n");
	if (flawless)
		out_str(out, "<li>Nothing was lost, cut or left without a name.</li>\n");
	out_str(out, "</ul></section>\n");
}

static int by_self(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?:
	       COMPARE(a->function, b->function);
}

static void write_functions(const struct slice *slice, struct outbuf *out)
{
	struct key_list keys = keys_named("sym,dso");
	enum column_type weight = weight_is_time(slice) ? COLUMN_TIME : COLUMN_COUNT;
	const struct table_column columns[] = {
		{ NULL, "Self", weight, .at = offsetof(struct row, self) },
		{ NULL, "Share", COLUMN_SHARE, .at = offsetof(struct row, self) },
		{ NULL, "Total", weight, .at = offsetof(struct row, total) },
		{ NULL, "Share", COLUMN_SHARE, .at = offsetof(struct row, total) },
		{ NULL, "Count", COLUMN_COUNT, .at = offsetof(struct row, total_count) },
	};
	AUTO_POINTER(rows_free) struct rows *rows = rows_new(slice, &keys, true);
	AUTO_POINTER(table_free) struct table *table =
		table_new(TABLE_HTML, "functions", "Functions");

	/* Intervals end in waits and syscall wrappers, so there the callers tell more. */
	if (!slice_event(slice)->type->has_durations)
		vec_sort(rows, by_self);
	table->whole = slice->weight;
	table_add_key(table, "Function", 0);
	table_add_key(table, "Binary", 1);
	table_add_columns(table, columns, ARRAY_SIZE(columns));
	table_add_rows(table, rows, FUNCTIONS_SHOWN_MAX);
	table_write_html(table, out);
}

static void write_parked(const struct slice *slice, struct outbuf *out)
{
	AUTO(out_release) struct outbuf text = { 0 };

	if (!slice->parked.count)
		return;
	describe_parked(slice, &text);
	out_element(out,
		    "<p class=\"aside parked\">Left out (--idle shows them): ", out_cstr(&text),
		    "</p>\n");
}

static void write_event(const struct export_job *job, u32 index, u64 frames_max, bool open,
			struct outbuf *out)
{
	AUTO_POINTER(slice_free) struct slice *slice = job_slice(job, index);
	const struct event *event = slice_event(slice);
	AUTO(named_stacks_release) struct named_stacks stacks = { 0 };
	AUTO(out_release) struct outbuf total = { 0 };

	out_printf(out, "<details class=\"event\"%s><summary><h2>", open ? " open" : "");
	out_element(out, "", event->name, "</h2><span>");
	job_describe_total(job, slice, &total);
	out_markup(out, out_cstr(&total));
	out_str(out, "</span></summary>\n");
	write_parked(slice, out);
	out_element(out, "<h3>Stacks by ", weight_name(&job->weight, slice->weight_kind),
		    "</h3>\n<div class=\"window\">\n");

	named_stacks_add(&stacks, slice, SIDE_NEW, &job->shape, NULL);
	flame_write(&(struct flame){ .stacks = &stacks,
				     .event = event,
				     .weight_kind = slice->weight_kind,
				     .boxes_max = frames_max,
				     .notices = job->notices },
		    out);
	out_str(out, "</div>\n");
	write_timeline(job, slice, out);
	write_heat_maps(job, slice, out);
	for (summary_builder *const *build = summaries; *build; build++) {
		AUTO_POINTER(table_free) struct table *table =
			(*build)(TABLE_HTML, slice, job->summary);

		if (table && table->rows.count)
			table_write_html(table, out);
	}
	write_functions(slice, out);
	out_str(out, "</details>\n");
}

/* The events share the budget of frames, so that a page with many opens as fast as any. */
static void write_events(const struct export_job *job, struct outbuf *out)
{
	struct event_set events = session_events(profile_session(job->profile));
	AUTO(words_release) struct words empty = { 0 };
	u64 frames_max = job->frames_max;
	u32 written = 0;

	for (u32 i = 0; i < events.count; i++)
		if (!profile_timeline(job->profile, i))
			words_add(&empty, events.items[i].name);
	if (frames_max > FRAMES_PER_EVENT_MIN && empty.count < events.count)
		frames_max = MAX(frames_max / (events.count - empty.count), FRAMES_PER_EVENT_MIN);

	for (u32 i = 0; i < events.count; i++)
		if (profile_timeline(job->profile, i))
			write_event(job, i, frames_max, !written++, out);
	if (empty.count) {
		AUTO_FREE char *names = words_join(&empty, ", ");

		out_element(out, "<p class=\"aside\">Nothing to show for ", names, ".</p>\n");
	}
}

void export_html(const struct export_job *job, struct outbuf *out)
{
	AUTO_FREE char *title = job_title(job);

	out_str(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"" CONTENT_POLICY "\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>");
	out_markup(out, title);
	out_printf(out, "</title>\n<style>\n%s\n%s</style>\n</head>\n<body>\n<h1>", page_css,
		   flame_css);
	out_element(out, "", title, "</h1>\n<div class=\"overview\">\n");
	write_recording(job, out);
	write_quality(job, out);
	out_str(out, "</div>\n");
	write_events(job, out);
	out_str(out, "<p class=\"aside\">Written by tpprof " TPPROF_VERSION ".</p>\n");
	out_printf(out, "<script>\n%s\n%s\n%s</script>\n</body>\n</html>\n", flame_js, page_js,
		   charts_js);
}
