/* The columns and rows of the summary tables. */
#include "tpprof/render/summaries.h"

#include <stdio.h>

#include "tpprof/base/json.h"
#include "tpprof/render/wording.h"

#define THREADS_IN_TEXT 20
#define THREADS_IN_HTML 50

#define CALL(member) offsetof(struct call_row, member)
#define THREAD(member) offsetof(struct thread_times, member)

summary_builder *const summaries[] = { durations_table, threads_table, NULL };

static struct table_cell read_time(struct table *table UNUSED, const void *row, size_t at)
{
	return (struct table_cell){ load_u64((const char *)row + at),
				    .absent = !((const struct call_row *)row)->durations.count };
}

static struct table_cell read_percentile(struct table *table UNUSED, const void *row,
					 size_t percent)
{
	const struct histogram *durations = &((const struct call_row *)row)->durations;

	return (struct table_cell){ histogram_percentile(durations, (unsigned)percent),
				    .absent = !durations->count };
}

static void write_errnos(const struct table *table UNUSED, const void *row, struct outbuf *out)
{
	struct short_text room;

	json_open(out, NULL, '{');
	vec_for_each(error, &((const struct call_row *)row)->errnos)
		json_u64(out, errno_word(error->errnum, &room), error->count);
	json_close(out, '}');
}

static void write_remarks(const struct table *table, const void *row, struct outbuf *out)
{
	const struct call_row *call = row;
	const char *separator = "  ";
	struct short_text room;

	vec_for_each(error, &call->errnos) {
		const char *name = errno_word(error->errnum, &room);

		if (table->format == TABLE_HTML)
			out_printf(out, "<span class=\"errno\">%s %s</span> ",
				   format_count(error->count).text, name);
		else
			out_printf(out, "%s%s %llu", separator, name, error->count);
		separator = ", ";
	}
	if (call->negative_results) {
		out_printf(out, "%s%llu returned a negative number", separator,
			   call->negative_results);
		separator = ", ";
	}
	if (call->left_early) {
		out_printf(out, "%s%llu left by an exception or longjmp", separator,
			   call->left_early);
		separator = ", ";
	}
	if (call->ended_in_jump) {
		out_printf(out, "%s%llu timed until a tail call", separator, call->ended_in_jump);
		separator = ", ";
	}
	if (call->unfinished && table->format == TABLE_HTML)
		out_printf(out, "<span class=\"unfinished\">%s unfinished</span>",
			   format_count(call->unfinished).text);
	else if (call->unfinished)
		out_printf(out, "%s%llu unfinished (times are at least these)", separator,
			   call->unfinished);
}

static const struct table_column duration_columns[] = {
	{ "name", "Syscall", COLUMN_TEXT, .at = CALL(name), .only = ~TABLE_BROWSER },
	{ "calls", "Calls", COLUMN_COUNT, CALL(calls), .width = 9 },
	{ "errors", "Errors", COLUMN_COUNT, CALL(errors), .width = 7 },
	{ "total", "Total", COLUMN_TIME, CALL(time), read_time, .width = 8 },
	{ "self", "Self", COLUMN_TIME, CALL(self_time), read_time, .width = 8 },
	{ NULL, "Share", COLUMN_SHARE, CALL(time), .only = TABLE_HTML },
	{ "p50", "p50", COLUMN_TIME, 50, read_percentile, .width = 8 },
	{ "p99", "p99", COLUMN_TIME, 99, read_percentile, .width = 8 },
	{ "max", "Max", COLUMN_TIME, CALL(durations.max), read_time, .width = 8 },
	{ "min", NULL, COLUMN_TIME, .at = CALL(durations.min) },
	{ "unfinished", NULL, COLUMN_COUNT, .at = CALL(unfinished) },
	{ "negative_results", NULL, COLUMN_COUNT, .at = CALL(negative_results) },
	{ "left_early", NULL, COLUMN_COUNT, .at = CALL(left_early) },
	{ "until_tail_call", NULL, COLUMN_COUNT, .at = CALL(ended_in_jump) },
	{ "errnos", .write = write_errnos },
	{ "histogram", "", COLUMN_DURATIONS, CALL(durations), .only = ~TABLE_BROWSER },
	{ NULL, "Remarks", .write = write_remarks, .only = ~TABLE_BROWSER },
};

/* A function's result has no agreed meaning, so its negative results are not called errors. */
static bool has_column(const struct event_type *type, const struct table_column *column)
{
	if (column->read == read_percentile)
		return true;
	if (type->has_functions)
		return column->at != CALL(errors) && column->write != write_errnos;
	return column->at != CALL(self_time) && column->at != CALL(left_early) &&
	       column->at != CALL(ended_in_jump) && column->at != CALL(negative_results);
}

static void free_calls(void *calls)
{
	call_table_free(calls);
}

struct table *durations_table(enum table_format format, const struct slice *slice,
			      const struct query_summary *summary UNUSED)
{
	const struct event_type *type = slice_event(slice)->type;
	struct call_table *calls;
	struct table *table;

	if (format != TABLE_BROWSER &&
	    !(format == TABLE_HTML ? type->table_title : type->table_name))
		return NULL;
	table = table_new(format, type->table_name ?: "waits", type->table_title);
	table->context = calls = call_table_new(slice);
	table->free_context = free_calls;
	table->whole = calls->total.time;
	for (size_t i = 0; i < ARRAY_SIZE(duration_columns); i++)
		if (has_column(type, &duration_columns[i]))
			table_add_columns(table, &duration_columns[i], 1);
	table_add_rows(table, calls, SIZE_MAX);
	if (calls->count != 1)
		table_add_footer(table, &calls->total);
	vec_for_each(column, &table->columns) {
		if (column->at == CALL(name) && type->has_functions)
			column->title = "Function";
		else if (column->at == CALL(name) && !type->has_results)
			column->title = type->has_waits ? "Sleeps in" : "Pair";
		else if (column->at == CALL(calls) && !type->has_results)
			column->title = type->has_waits ? "Sleeps" : "Count";
	}
	if (type->has_waits)
		table->note =
			"These are the times of single sleeps, preemptions included, and not of "
			"whole calls: one call may sleep many times.";
	return table;
}

/* The time that no stack accounts for. */
static struct table_cell read_remainder(struct table *table UNUSED, const void *row,
					size_t at UNUSED)
{
	const struct thread_times *thread = row;
	u64 parts = thread->running + thread->blocked + thread->preempted;

	return (struct table_cell){ .number = thread->elapsed - MIN(parts, thread->elapsed) };
}

/* JSON's "blocked" includes the time in the run queue; for people the two stand side by side. */
static struct table_cell read_asleep(struct table *table UNUSED, const void *row, size_t at UNUSED)
{
	const struct thread_times *thread = row;

	return (struct table_cell){ .number = thread->blocked - thread->run_queue };
}

static void write_remainder_share(const struct table *table UNUSED, const void *row,
				  struct outbuf *out)
{
	out_printf(out, " (%.1f%%)",
		   percent_of(read_remainder(NULL, row, 0).number,
			      ((const struct thread_times *)row)->elapsed));
}

/* A row that adds up several threads has no tid. */
static struct table_cell read_tid(struct table *table UNUSED, const void *row, size_t at UNUSED)
{
	s32 tid = ((const struct thread_times *)row)->tid;

	return (struct table_cell){ (u64)tid, .absent = tid < 0 };
}

static const struct table_column thread_columns[] = {
	{ "pid", NULL, COLUMN_ID, .at = THREAD(pid) },
	{ "tid", "Tid", COLUMN_ID, .read = read_tid, .width = 8 },
	{ "comm", "Command", COLUMN_TEXT, THREAD(comm), .width = 16 },
	{ "elapsed", "Elapsed", COLUMN_TIME, THREAD(elapsed), .width = 9 },
	{ "running", "Running", COLUMN_TIME, THREAD(running), .width = 9 },
	{ "blocked", NULL, COLUMN_TIME, .at = THREAD(blocked) },
	{ NULL, "Blocked", COLUMN_TIME, .read = read_asleep, .width = 9 },
	{ "run_queue", "Run queue", COLUMN_TIME, THREAD(run_queue), .width = 9 },
	{ "preempted", "Preempted", COLUMN_TIME, THREAD(preempted), .width = 9 },
	{ "remainder", "Remainder", COLUMN_TIME, .read = read_remainder, .width = 9 },
	{ NULL, "", .write = write_remainder_share, .only = TABLE_TEXT },
};

static int by_elapsed(const void *left, const void *right)
{
	const struct thread_times *a = *(const void *const *)left, *b = *(const void *const *)right;

	return COMPARE(b->elapsed, a->elapsed) ?: COMPARE(a->tid, b->tid);
}

static void add_thread(struct thread_times *sum, const struct thread_times *thread)
{
	sum->elapsed += thread->elapsed;
	sum->running += thread->running;
	sum->blocked += thread->blocked;
	sum->run_queue += thread->run_queue;
	sum->preempted += thread->preempted;
}

struct thread_sums {
	struct thread_times others, parked, total;
	char parked_name[32];
};

/* Keeps the first @shown threads that were not parked. The rest are only added up. */
static void fold_threads(struct table *table, const struct slice *slice, size_t shown,
			 struct thread_sums *sums)
{
	size_t kept = 0;

	vec_for_each(row, &table->rows) {
		const struct thread_times *thread = *row;

		add_thread(&sums->total, thread);
		if (parked_thread(&slice->parked, thread->tid)) {
			add_thread(&sums->parked, thread);
		} else if (kept < shown) {
			table->rows.items[kept++] = thread;
		} else {
			add_thread(&sums->others, thread);
			table->left_out++;
		}
	}
	table->rows.count = kept;
}

struct table *threads_table(enum table_format format, const struct slice *slice,
			    const struct query_summary *summary)
{
	struct thread_sums *sums;
	size_t shown = format == TABLE_TEXT ? THREADS_IN_TEXT : THREADS_IN_HTML;
	struct table *table;

	if (!summary || !slice_event(slice)->type->has_thread_times)
		return NULL;
	table = table_new(format, "threads", "Threads");
	table->note = "Every thread; the remainder is time that no stack accounts for.";
	table_add_columns(table, thread_columns, ARRAY_SIZE(thread_columns));
	table_add_rows(table, &summary->threads, SIZE_MAX);
	if (format == TABLE_JSON)
		return table;
	vec_sort(&table->rows, by_elapsed);
	table->context = sums = mem_new(struct thread_sums);
	table->free_context = free;
	snprintf(sums->parked_name, sizeof(sums->parked_name), "%zu parked", slice->parked.count);
	sums->others = (struct thread_times){ .tid = -1, .comm = "others" };
	sums->parked = (struct thread_times){ .tid = -1, .comm = sums->parked_name };
	sums->total = (struct thread_times){ .tid = -1, .comm = "total" };
	fold_threads(table, slice, shown, sums);
	if (sums->parked.elapsed)
		vec_push(&table->rows, &sums->parked);
	if (table->left_out)
		table_add_footer(table, &sums->others);
	if (table->rows.count > 1)
		table_add_footer(table, &sums->total);
	return table;
}
