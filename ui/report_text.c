/* report --stdio */
#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "tpprof/render/wording.h"
#include "ui/call_table.h"
#include "ui/header.h"
#include "ui/quality.h"
#include "ui/report.h"

#define HISTOGRAMS_SHOWN 3
#define THREADS_SHOWN 20

static void print_heading(const struct report *report, const struct event *event,
			  const struct slice *slice, struct output *output)
{
	struct outbuf *out = &output->out;

	out_str(out, output->colour ? "\n\033[1m# " : "\n# ");
	out_text(out, event->name);
	out_printf(out, ": %s %s", format_count(slice->count).text,
		   event_noun(event, slice->count));
	if (slice->weight_kind == WEIGHT_TIME) {
		out_printf(out, ", weighed by %s: %s", event->type->time_meaning,
			   format_duration(slice->weight).text);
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

static void print_durations(const struct report *report, const struct slice *slice,
			    struct outbuf *out)
{
	struct call_table *table = call_table_new(slice);
	size_t shown = report->all_histograms ? table->count
		       : report->brief        ? 0
					      : MIN(table->count, HISTOGRAMS_SHOWN);

	out_char(out, '\n');
	print_call_table(out, table);
	for (size_t i = 0; i < shown && table->items[i].durations.count; i++) {
		out_str(out, "\n# Durations of ");
		out_text(out, table->items[i].name);
		out_char(out, '\n');
		print_call_histogram(out, &table->items[i]);
	}
	if (shown < table->count && !report->brief)
		out_str(out, "# --histograms shows those of the other syscalls\n");
	call_table_free(table);
}

static void print_thread(struct outbuf *out, const struct thread_times *thread, const char *tid)
{
	const u64 times[] = { thread->elapsed, thread->running, thread->blocked, thread->preempted,
			      thread_remainder(thread) };

	out_printf(out, " %8s  ", tid);
	out_text_column(out, thread->comm, 16);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		out_text_column(out, format_duration(times[i]).text, -11);
	out_printf(out, " (%.1f%%)\n", percent_of(thread_remainder(thread), thread->elapsed));
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_times *a = left, *b = right;

	return COMPARE(b->elapsed, a->elapsed) ?: COMPARE(a->tid, b->tid);
}

static void add_times(struct thread_times *sum, const struct thread_times *thread)
{
	sum->elapsed += thread->elapsed;
	sum->running += thread->running;
	sum->blocked += thread->blocked;
	sum->preempted += thread->preempted;
}

static void print_threads(const struct query_summary *summary, struct outbuf *out)
{
	struct thread_times total = { .comm = "total" }, others = { .comm = "others" };
	VEC(struct thread_times) threads = { 0 };

	vec_for_each(thread, &summary->threads)
		vec_push(&threads, *thread);
	vec_sort(&threads, compare_threads);
	out_printf(out,
		   "\n# Every thread; the remainder is time that no stack accounts for\n"
		   " %8s  %-16s%11s%11s%11s%11s%11s\n",
		   "tid", "command", "elapsed", "running", "blocked", "preempted", "remainder");
	for (size_t i = 0; i < threads.count; i++) {
		char *tid = mem_printf("%d", threads.items[i].tid);

		add_times(&total, &threads.items[i]);
		if (i < THREADS_SHOWN)
			print_thread(out, &threads.items[i], tid);
		else
			add_times(&others, &threads.items[i]);
		free(tid);
	}
	if (threads.count > THREADS_SHOWN)
		print_thread(out, &others, format_count(threads.count - THREADS_SHOWN).text);
	if (threads.count > 1)
		print_thread(out, &total, "");
	vec_release(&threads);
}

static void print_event(const struct report *report, const struct event *event, u32 index,
			struct output *output)
{
	struct slice *slice = report_slice(report, index);
	struct key_list keys = report_keys(report, event);

	print_heading(report, event, slice, output);
	if (slice->count) {
		if (event->type->table_name)
			print_durations(report, slice, &output->out);
		if (event->type->has_thread_times && !report->brief)
			print_threads(report->summary, &output->out);
		out_char(&output->out, '\n');
		print_rows(output, slice, &keys, &report->style,
			   slice->weight_kind == WEIGHT_TIME ? "Time" : report->weight.field.name);
	}
	slice_free(slice);
}

void report_print_text(const struct report *report, struct output *output)
{
	struct session *session = profile_session(report->profile);
	struct event_set events = session_events(session);

	for (size_t i = 0; report->header && i < session_input_count(session); i++) {
		header_print(&output->out, session_metadata(session, i));
		out_str(&output->out, "#\n");
	}
	print_quality(&output->out, &report->quality, "# ");
	for (u32 i = 0; i < events.count && !output->out.errnum; i++)
		print_event(report, &events.items[i], i, output);
	if (!events.count)
		out_str(&output->out, "\n# The recording has no events that take samples.\n");
}
