/* Lays out one call. */
#include "ui/call_line.h"

#include "tpprof/base/json.h"
#include "tpprof/base/units.h"
#include "tpprof/interval/function.h"
#include "tpprof/render/wording.h"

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
	line->add_outcome = call->syscall ? NULL
			    : style->json ? add_function_outcome
					  : function_print_outcome;
	line->syscall = call->syscall;
	line->abi = entry->abi;
	line->compat = call->compat;
	line->stack = call->stack;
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

static void print_time(struct outbuf *out, u64 time)
{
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
	struct call_entry entry = { line->syscall, line->abi, .compat = line->compat };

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

static void print_text(const struct call_line *line, enum line_kind kind, u64 now,
		       struct outbuf *out)
{
	print_time(out, kind == LINE_RESUMED ? now : line->time);
	if (kind != LINE_WAITING && extent_is_timed(line->extent))
		print_duration(out, line->duration);
	else
		out_repeat(out, ' ', DURATION_WIDTH);
	out_str(out, kind == LINE_RESUMED ? "  ... " : "  ");
	out_bytes(out, line->text.data, line->text.size);
	if (kind == LINE_WAITING)
		out_str(out, " <waiting>");
	else
		print_outcome(line, out);
	out_char(out, '\n');
}

static void print_members(const struct call_line *line, struct outbuf *out)
{
	int errnum = line->has_result && !line->add_outcome ? syscall_errno(line->result) : 0;
	struct short_text room;

	json_open(out, NULL, '{');
	json_u64(out, "time", line->time);
	json_splice(out, line->text.data, line->text.size);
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

void call_line_print(const struct call_line *line, const struct line_style *style,
		     enum line_kind kind, u64 now, struct outbuf *out)
{
	/* The traced command may share the stream, so no write ends in the middle of a line. */
	out_reserve(out, line->text.size + TRIMMINGS_MAX);
	if (style->json)
		print_members(line, out);
	else
		print_text(line, kind, now, out);
	if (style->stacks && style->json)
		json_key(out, "stack");
	if (style->stacks)
		print_stack(style->stacks, line->stack, out);
	if (style->json)
		json_finish(out, '}');
}
