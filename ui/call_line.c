/* Lays out one call. */
#include "ui/call_line.h"

#include <time.h>

#include "tpprof/base/json.h"
#include "tpprof/base/units.h"
#include "tpprof/interval/function.h"
#include "tpprof/render/wording.h"
#include "tpprof/syscall/copies.h"

#define MILLISECONDS_WIDTH 4
#define DURATION_WIDTH (MILLISECONDS_WIDTH + (long)strlen(".000 ms"))
#define INDENTED_DEPTH_MAX 16
/* Enough for the time, the duration and the result. */
#define TRIMMINGS_MAX 256

static void describe(struct outbuf *out, const struct sample *call, const struct call_entry *entry)
{
	out_text(out, call->comm);
	out_char(out, '/');
	out_s64(out, call->tid);
	out_char(out, ' ');
	if (call->type->has_functions) {
		out_repeat(out, ' ', 2L * MIN(call->depth, INDENTED_DEPTH_MAX));
		function_print_call(call, out);
		return;
	}
	out_text(out, call->syscall->name);
	out_char(out, '(');
	if (call->has_args)
		call_print_arguments(entry, out);
	else
		out_char(out, '?');
	out_char(out, ')');
}

static void describe_json(struct outbuf *out, const struct sample *call,
			  const struct call_entry *entry)
{
	json_s64(out, "pid", call->pid);
	json_s64(out, "tid", call->tid);
	json_string(out, "comm", call->comm);
	if (call->type->has_functions) {
		json_string(out, "function", call->function);
		json_open(out, "args", '{');
		function_print_arguments(call, true, out);
		json_close(out, '}');
		return;
	}
	json_string(out, "syscall", call->syscall->name);
	json_key(out, "args");
	if (call->has_args)
		call_print_arguments_json(entry, out);
	else
		out_str(out, "{}");
}

static void add_function_outcome(const struct sample *call, struct outbuf *out)
{
	if (sample_is_timed(call))
		json_u64(out, "self", call->duration - MIN(call->inner_time, call->duration));
	if (call->extent == EXTENT_NO_RETURN)
		json_bool(out, "left_early", true);
	if (call->ends_in_jump)
		json_bool(out, "until_tail_call", true);
}

void call_line_begin(struct call_line *line, const struct line_style *style,
		     const struct sample *call, const struct call_entry *entry)
{
	line->add_outcome = !call->type->has_functions ? NULL
			    : style->json              ? add_function_outcome
						       : function_print_outcome;
	line->syscall = call->syscall;
	line->abi = entry->abi;
	line->compat = call->compat;
	memcpy(line->registers, call->args, sizeof(line->registers));
	line->stack = call->stack;
	line->copied = call->copies.size;
	line->time = call->time;
	line->text.size = 0;
	(style->json ? describe_json : describe)(&line->text, call, entry);
}

void call_line_end(struct call_line *line, const struct sample *call)
{
	if (line->add_outcome)
		line->add_outcome(call, &line->text);
	line->extent = call->extent;
	line->has_result = call->has_ret;
	line->result = call->ret;
	line->duration = call->duration;
}

static void describe_event(struct outbuf *out, const struct process_event *event)
{
	out_text(out, event->comm);
	out_printf(out, "/%d ", event->tid);
	if (event->siginfo.size) {
		out_str(out, "--- ");
		signal_print_name((int)load_u32(event->siginfo.data), out);
		out_char(out, ' ');
		siginfo_print(event->siginfo, false, out);
		out_str(out, " ---");
	} else if (event->end.cause == END_EXITED) {
		out_printf(out, "+++ exited with %d +++", event->end.code);
	} else if (event->end.code) {
		out_str(out, "+++ killed by ");
		signal_print_name(event->end.code, out);
		out_str(out, event->end.dumped_core ? " (core dumped) +++" : " +++");
	} else {
		out_str(out, event->end.cause ? "+++ killed by a signal +++" : "+++ ended +++");
	}
}

static void json_signal(struct outbuf *out, const char *key, int signal)
{
	json_open(out, key, '"');
	signal_print_name(signal, out);
	json_close(out, '"');
}

static void describe_event_json(struct outbuf *out, const struct process_event *event)
{
	json_s64(out, "pid", event->pid);
	json_s64(out, "tid", event->tid);
	json_string(out, "comm", event->comm);
	if (event->siginfo.size) {
		json_signal(out, "signal", (int)load_u32(event->siginfo.data));
		json_key(out, "info");
		siginfo_print(event->siginfo, true, out);
		return;
	}
	if (event->end.cause == END_EXITED)
		json_s64(out, "exit_status", event->end.code);
	else
		json_null(out, "exit_status");
	if (event->end.cause == END_KILLED && event->end.code)
		json_signal(out, "killed_by", event->end.code);
	else if (event->end.cause == END_KILLED)
		json_null(out, "killed_by");
}

void call_line_of_event(struct call_line *line, const struct line_style *style,
			const struct process_event *event)
{
	line->time = event->time;
	line->text.size = 0;
	(style->json ? describe_event_json : describe_event)(&line->text, event);
}

static void print_time(struct outbuf *out, struct line_style *style, u64 sample_time)
{
	u64 time = sample_time;
	time_t seconds;
	struct tm day;

	if (style->time == STAMP_RELATIVE)
		time -= MIN(style->previous ?: time, time);
	else if (style->time != STAMP_MONOTONIC)
		time += style->boot_time;
	style->previous = sample_time;
	seconds = (time_t)(time / NSEC_PER_SEC);
	if (style->time == STAMP_OF_DAY && localtime_r(&seconds, &day))
		out_printf(out, "%02d:%02d:%02d", day.tm_hour, day.tm_min, day.tm_sec);
	else
		out_padded(out, time / NSEC_PER_SEC, 10, 5, ' ');
	out_char(out, '.');
	out_padded(out, time % NSEC_PER_SEC / NSEC_PER_USEC, 10, 6, '0');
	out_char(out, ' ');
}

static void print_duration(struct outbuf *out, u64 duration)
{
	u64 microseconds = (duration + NSEC_PER_USEC / 2) / NSEC_PER_USEC;

	out_padded(out, microseconds / 1000, 10, MILLISECONDS_WIDTH, ' ');
	out_char(out, '.');
	out_padded(out, microseconds % 1000, 10, 3, '0');
	out_str(out, " ms");
}

static void print_outcome(const struct call_line *line, struct outbuf *out)
{
	struct call_entry entry = { line->syscall, line->abi, line->compat,
				    .registers = line->registers };

	if (!line->add_outcome)
		out_str(out, line->has_result ? " = " : " = ?");
	if (!line->add_outcome && line->has_result)
		call_print_result(&entry, line->result, out);
	if (line->extent == EXTENT_END_LOST)
		out_str(out, " <end not seen>");
	if (line->extent == EXTENT_END_ONLY)
		out_str(out, " <refused before it began>");
	if (!extent_is_unfinished(line->extent) && !extent_began_earlier(line->extent))
		return;
	out_str(out, extent_began_earlier(line->extent) ? " <began before tracing, " : " <");
	out_str(out, extent_is_unfinished(line->extent) ? "unfinished, at least " : "at least ");
	out_str(out, format_duration(line->duration).text);
	out_char(out, '>');
}

static void print_text(const struct call_line *line, struct line_style *style, enum line_kind kind,
		       u64 now, struct outbuf *out)
{
	print_time(out, style, kind == LINE_RESUMED ? now : line->time);
	if (kind != LINE_WAITING && kind != LINE_EVENT && extent_is_timed(line->extent))
		print_duration(out, line->duration);
	else
		out_repeat(out, ' ', DURATION_WIDTH);
	out_str(out, kind == LINE_RESUMED ? "  ... " : "  ");
	out_bytes(out, line->text.data, line->text.size);
	if (kind == LINE_WAITING)
		out_str(out, " <waiting>");
	else if (kind != LINE_EVENT)
		print_outcome(line, out);
	out_char(out, '\n');
}

static void print_members(const struct call_line *line, struct outbuf *out)
{
	int errnum = line->has_result && !line->add_outcome ? syscall_errno(line->result) : 0;
	struct short_text room;

	if (line->has_result)
		json_s64(out, "ret", line->result);
	else
		json_null(out, "ret");
	json_string(out, "errno", errnum ? errno_word(errnum, &room) : NULL);
	if (extent_is_timed(line->extent))
		json_u64(out, "duration", line->duration);
	else
		json_null(out, "duration");
	if (extent_is_unfinished(line->extent))
		json_bool(out, "unfinished", true);
	if (extent_began_earlier(line->extent))
		json_bool(out, "began_earlier", true);
	if (line->extent == EXTENT_END_ONLY)
		json_bool(out, "without_enter", true);
	if (line->extent == EXTENT_END_LOST)
		json_bool(out, "end_lost", true);
}

void call_line_print(const struct call_line *line, struct line_style *style, enum line_kind kind,
		     u64 now, struct outbuf *out)
{
	/* The traced command may share the stream, so no write ends in the middle of a line. */
	out_reserve(out, line->text.size + TRIMMINGS_MAX);
	if (style->json) {
		json_open(out, NULL, '{');
		json_u64(out, "time", line->time);
		json_splice(out, line->text.data, line->text.size);
		if (kind != LINE_EVENT)
			print_members(line, out);
	} else {
		print_text(line, style, kind, now, out);
	}
	if (style->stacks && kind != LINE_EVENT) {
		if (style->json)
			json_key(out, "stack");
		print_stack(style->stacks, line->stack, out);
	}
	if (style->json)
		json_finish(out, '}');
}
