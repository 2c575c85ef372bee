/* Prints the syscall summary. */
#include "ui/call_table.h"

#include "tpprof/base/json.h"
#include "tpprof/base/units.h"
#include "tpprof/render/wording.h"
#include "tpprof/syscall/syscalls.h"

#define BAR_WIDTH 40
#define NAME_WIDTH_MIN 12

static void write_errno(struct outbuf *out, int errnum)
{
	if (errno_name(errnum))
		out_str(out, errno_name(errnum));
	else
		out_u64(out, (u64)errnum);
}

static void print_time(struct outbuf *out, const struct call_row *row, u64 time)
{
	out_text_column(out, row->durations.count ? format_duration(time).text : "-", -10);
}

static void print_row(struct outbuf *out, const struct call_row *row, int name_width)
{
	const char *separator = "  ";

	out_char(out, ' ');
	out_text_column(out, row->name, name_width);
	out_printf(out, " %10llu %8llu", row->calls, row->errors);
	print_time(out, row, row->time);
	print_time(out, row, histogram_percentile(&row->durations, 50));
	print_time(out, row, histogram_percentile(&row->durations, 99));
	print_time(out, row, row->durations.max);
	vec_for_each(error, &row->errnos) {
		out_str(out, separator);
		write_errno(out, error->errnum);
		out_printf(out, " %llu", error->count);
		separator = ", ";
	}
	if (row->unfinished)
		out_printf(out, "%s%llu unfinished (times are at least these)", separator,
			   row->unfinished);
	out_char(out, '\n');
}

void print_call_table(struct outbuf *out, const struct call_table *table)
{
	struct call_row total = { .name = "total" };
	size_t width = NAME_WIDTH_MIN;

	vec_for_each(row, table)
		width = MAX(width, text_width(row->name));
	out_printf(out, " %-*s %10s %8s %9s %9s %9s %9s\n", (int)width,
		   table->count == 1 && !table->items->syscall ? "" : "syscall", "calls", "errors",
		   "total", "p50", "p99", "max");
	vec_for_each(row, table) {
		print_row(out, row, (int)width);
		total.calls += row->calls;
		total.errors += row->errors;
		total.time += row->time;
		histogram_merge(&total.durations, &row->durations);
	}
	if (table->count != 1)
		print_row(out, &total, (int)width);
	histogram_release(&total.durations);
}

static u64 octave_start(int octave)
{
	return octave ? (u64)1 << (octave - 1) : 0;
}

static u64 octave_end(int octave)
{
	return octave + 1 < OCTAVES ? octave_start(octave + 1) : UINT64_MAX;
}

void print_call_histogram(struct outbuf *out, const struct call_row *row)
{
	int first = OCTAVES, last = 0;
	u64 counts[OCTAVES], most = 0;

	histogram_octaves(&row->durations, counts);
	for (int i = 0; i < OCTAVES; i++) {
		first = counts[i] ? MIN(first, i) : first;
		last = counts[i] ? i : last;
		most = MAX(most, counts[i]);
	}
	for (int i = first; i <= last; i++) {
		out_text_column(out, format_duration(octave_start(i)).text, -11);
		out_str(out, " ..");
		out_text_column(out, format_duration(octave_end(i)).text, -9);
		out_printf(out, " %10llu%s", counts[i], counts[i] ? "  " : "");
		out_repeat(out, '#', (long)((counts[i] * BAR_WIDTH + most - 1) / MAX(most, 1)));
		out_char(out, '\n');
	}
}

static void print_row_json(struct outbuf *out, const struct call_row *row)
{
	struct short_text room;
	u64 counts[OCTAVES];

	json_open(out, NULL, '{');
	json_string(out, "name", row->name);
	json_u64(out, "calls", row->calls);
	json_u64(out, "errors", row->errors);
	json_u64(out, "total", row->time);
	json_u64(out, "p50", histogram_percentile(&row->durations, 50));
	json_u64(out, "p99", histogram_percentile(&row->durations, 99));
	json_u64(out, "max", row->durations.max);
	json_u64(out, "min", row->durations.min);
	json_u64(out, "unfinished", row->unfinished);
	json_open(out, "errnos", '{');
	vec_for_each(error, &row->errnos)
		json_u64(out, errno_word(error->errnum, &room), error->count);
	json_close(out, '}');
	json_open(out, "histogram", '[');
	histogram_octaves(&row->durations, counts);
	for (int i = 0; i < OCTAVES; i++) {
		if (!counts[i])
			continue;
		json_open(out, NULL, '{');
		json_u64(out, "from", octave_start(i));
		json_u64(out, "to", octave_end(i));
		json_u64(out, "count", counts[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}

void print_call_table_json(struct outbuf *out, const struct call_table *table)
{
	json_open(out, NULL, '[');
	vec_for_each(row, table)
		print_row_json(out, row);
	json_close(out, ']');
}
