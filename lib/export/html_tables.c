/* Tables for the HTML page. A numeric cell carries its exact value, by which page.js sorts. */
#include "html_tables.h"

#include "tpprof/base/escape.h"
#include "tpprof/profile/call_table.h"
#include "tpprof/profile/rows.h"
#include "tpprof/render/wording.h"
#include "tpprof/syscall/syscalls.h"

#define ROWS_MAX 50

/* @columns is a list with commas. A name that starts with "<" is of text, not of numbers. */
static void begin_table(struct outbuf *out, const char *heading, const char *style,
			const char *columns)
{
	struct words names = { 0 };

	out_printf(out, "<h3>%s</h3>\n<div class=\"scroll\"><table class=\"%s\">\n<thead><tr>",
		   heading, style);
	words_split(&names, columns, ",");
	vec_for_each(name, &names) {
		const char *of_text = skip_prefix(*name, "<");

		out_printf(out, "<th%s>%s</th>", of_text ? " class=\"text\"" : "",
			   of_text ?: *name);
	}
	out_str(out, "</tr></thead>\n");
	words_release(&names);
}

static void end_table(struct outbuf *out, size_t shown, size_t rows, const char *which)
{
	out_str(out, "</table></div>\n");
	if (shown < rows)
		out_printf(out,
			   "<p class=\"aside\">%zu of %s: %s. tpprof report has them all.</p>\n",
			   shown, format_count(rows).text, which);
}

static void text_cell(struct outbuf *out, const char *text)
{
	out_str(out, "<td class=\"text\">");
	out_markup(out, text);
	out_str(out, "</td>");
}

static void number_cell(struct outbuf *out, enum weight_kind kind, u64 value)
{
	out_printf(out, "<td data-value=\"%llu\">%s</td>", value, format_weight(kind, value).text);
}

static void share_cell(struct outbuf *out, u64 part, u64 whole)
{
	out_printf(out,
		   "<td data-value=\"%llu\" class=\"share\" style=\"--share:%.1f%%\">%.2f%%</td>",
		   part, percent_of(part, whole), percent_of(part, whole));
}

struct octaves {
	u64 counts[OCTAVES];
	u64 fullest;
	unsigned first, end; /* of those in use */
};

static struct octaves octaves_of(const struct histogram *histogram)
{
	struct octaves octaves = { .first = OCTAVES };

	histogram_octaves(histogram, octaves.counts);
	for (unsigned i = 0; i < OCTAVES; i++) {
		if (!octaves.counts[i])
			continue;
		octaves.fullest = MAX(octaves.fullest, octaves.counts[i]);
		octaves.first = MIN(octaves.first, i);
		octaves.end = i + 1;
	}
	return octaves;
}

static struct short_text octave_start(unsigned octave)
{
	return format_duration(octave >= OCTAVES ? UINT64_MAX : octave ? 1ULL << (octave - 1) : 0);
}

/* All rows share the axis of @range, so that their shapes compare. */
static void spark_cell(struct outbuf *out, const struct octaves *own, const struct octaves *range)
{
	out_str(out, "<td><div class=\"spark\">");
	for (unsigned i = range->first; i < range->end; i++)
		if (own->counts[i])
			out_printf(out, "<i style=\"height:%.0f%%\"></i>",
				   MAX(percent_of(own->counts[i], own->fullest), 12));
		else
			out_str(out, "<i></i>");
	out_str(out, "</div></td>");
}

static void write_histogram(struct outbuf *out, const struct octaves *octaves)
{
	out_str(out, "<tr class=\"histogram\"><td colspan=\"10\"><div>\n");
	for (unsigned i = octaves->first; i < octaves->end; i++)
		out_printf(out,
			   "<span>%s &ndash; %s</span><b>%s</b><i style=\"width:%.1f%%\"></i>\n",
			   octave_start(i).text, octave_start(i + 1).text,
			   format_count(octaves->counts[i]).text,
			   octaves->counts[i]
				   ? MAX(percent_of(octaves->counts[i], octaves->fullest), 0.4)
				   : 0);
	out_str(out, "</div></td></tr>");
}

static void remarks_cell(struct outbuf *out, const struct call_row *row)
{
	out_str(out, "<td class=\"text\">");
	vec_for_each(failure, &row->errnos) {
		const char *name = errno_name(failure->errnum);

		out_printf(out, "<span class=\"errno\">%s ", format_count(failure->count).text);
		if (name)
			out_printf(out, "%s</span> ", name);
		else
			out_printf(out, "errno %d</span> ", failure->errnum);
	}
	if (row->unfinished)
		out_printf(out, "<span class=\"unfinished\">%s unfinished</span>",
			   format_count(row->unfinished).text);
	out_str(out, "</td>");
}

static void write_call(struct outbuf *out, const struct call_row *row, const struct histogram *all,
		       bool open)
{
	struct octaves own = octaves_of(&row->durations), range = octaves_of(all);

	out_printf(out, "<tbody%s><tr tabindex=\"0\">", open ? " class=\"open\"" : "");
	text_cell(out, row->name);
	number_cell(out, WEIGHT_COUNT, row->calls);
	number_cell(out, WEIGHT_COUNT, row->errors);
	number_cell(out, WEIGHT_TIME, row->time);
	share_cell(out, row->time, all->total);
	if (row->durations.count) {
		number_cell(out, WEIGHT_TIME, histogram_percentile(&row->durations, 50));
		number_cell(out, WEIGHT_TIME, histogram_percentile(&row->durations, 99));
		number_cell(out, WEIGHT_TIME, row->durations.max);
	} else {
		out_str(out, "<td>-</td><td>-</td><td>-</td>");
	}
	spark_cell(out, &own, &range);
	remarks_cell(out, row);
	out_str(out, "</tr>\n");
	if (row->durations.count)
		write_histogram(out, &own);
	out_str(out, "</tbody>\n");
}

void html_write_calls(const struct event *event, const struct slice *slice, struct outbuf *out)
{
	struct call_table *table = call_table_new(slice);
	struct histogram all = { 0 };
	bool of_calls = event->type->has_results;

	vec_for_each(row, table)
		histogram_merge(&all, &row->durations);
	if (table->count) {
		struct octaves range = octaves_of(&all);
		char *columns = mem_printf("<%s,Errors,Total,Share,p50,p99,Max,%s to %s,<Remarks",
					   of_calls ? "Syscall,Calls" : "Name,Count",
					   octave_start(MIN(range.first, range.end)).text,
					   octave_start(range.end).text);

		begin_table(out, event->type->table_title,
			    of_calls ? "intervals calls" : "intervals", columns);
		vec_for_each(row, table)
			write_call(out, row, &all, row == table->items);
		end_table(out, table->count, table->count, "");
		out_str(out, "<p class=\"aside\">Click a row for its histogram, "
			     "or a heading to sort.</p>\n");
		free(columns);
	}
	histogram_release(&all);
	call_table_free(table);
}

static int by_self(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?:
	       COMPARE(a->function, b->function);
}

static void write_function(struct outbuf *out, const struct row *row, const struct slice *slice)
{
	out_str(out, "<tbody><tr tabindex=\"0\">");
	text_cell(out, row->values[0].text);
	text_cell(out, row->values[1].kind == DATUM_TEXT ? row->values[1].text : "");
	number_cell(out, slice->weight_kind, row->self);
	share_cell(out, row->self, slice->weight);
	number_cell(out, slice->weight_kind, row->total);
	share_cell(out, row->total, slice->weight);
	number_cell(out, WEIGHT_COUNT, row->total_count);
	out_str(out, "</tr></tbody>\n");
}

/* Where the weight lies in waits and syscall wrappers, it is their callers that tell something. */
void html_write_functions(const struct event *event, const struct slice *slice, struct outbuf *out)
{
	static const struct key_list keys = { { { KEY_SYM, "sym" }, { KEY_DSO, "dso" } }, 2 };
	struct rows *rows = rows_new(slice, &keys, true);
	size_t shown = MIN(rows->count, ROWS_MAX);
	bool self_first = !event->type->has_durations;

	if (self_first)
		vec_sort(rows, by_self);
	begin_table(out, "Functions", "functions",
		    "<Function,<Binary,Self,Share,Total,Share,Count");
	for (size_t i = 0; i < shown; i++)
		write_function(out, &rows->items[i], slice);
	end_table(out, shown, rows->count,
		  self_first ? "the heaviest by self" : "the heaviest by total");
	rows_free(rows);
}

static int by_elapsed(const void *left, const void *right)
{
	const struct thread_times *a = left, *b = right;

	return COMPARE(b->elapsed, a->elapsed) ?: COMPARE(a->tid, b->tid);
}

void html_write_threads(const struct query_summary *summary, struct outbuf *out)
{
	VEC(struct thread_times) threads = { 0 };
	size_t shown = MIN(summary->threads.count, ROWS_MAX);

	vec_for_each(thread, &summary->threads)
		vec_push(&threads, *thread);
	vec_sort(&threads, by_elapsed);
	begin_table(out, "Threads", "threads",
		    "<Thread,TID,Elapsed,Running,Blocked,Preempted,Remainder");
	for (const struct thread_times *thread = threads.items;
	     shown && thread < threads.items + shown; thread++) {
		u64 seen = thread->running + thread->blocked + thread->preempted;

		out_str(out, "<tbody><tr>");
		text_cell(out, thread->comm);
		out_printf(out, "<td data-value=\"%d\">%d</td>", thread->tid, thread->tid);
		number_cell(out, WEIGHT_TIME, thread->elapsed);
		number_cell(out, WEIGHT_TIME, thread->running);
		number_cell(out, WEIGHT_TIME, thread->blocked);
		number_cell(out, WEIGHT_TIME, thread->preempted);
		number_cell(out, WEIGHT_TIME, thread->elapsed - MIN(seen, thread->elapsed));
		out_str(out, "</tr></tbody>\n");
	}
	end_table(out, shown, threads.count, "the longest-lived");
	vec_release(&threads);
}
