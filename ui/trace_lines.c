/* trace without -s: queues a line for each call. */
#include "tpprof/base/units.h"
#include "tpprof/syscall/copies.h"
#include "ui/call_queue.h"
#include "ui/trace.h"

#define PATIENCE (500 * NSEC_PER_MSEC)

struct trace_lines {
	struct trace_view view;
	const struct trace_options *options;
	struct notices *notices;
	struct line_style style;
	struct call_queue *queue;
	struct trace_view *summary; /* or NULL */
	u64 calls_left;
	struct stacks *stacks;
	bool has_path_events, told_of_paths;
};

static struct trace_lines *lines_of(struct sink *sink)
{
	return container_of(sink, struct trace_lines, view.sink);
}

static void catch_up(struct trace_view *view)
{
	call_queue_advance(lines_of(&view->sink)->queue, query_time(view->query));
}

#define ARGS_HINT "--args shows whole paths, socket addresses, command lines, structures and data"

/* Once, at the first call that would plainly gain from --args. */
static void suggest_args(struct trace_lines *lines, const struct sample *call)
{
	struct call_entry entry = sample_call(call);
	int index = syscall_first_argument(call->syscall, VALUE_PATH);
	const char *name = call->syscall->name;
	struct field_text path;

	if (call_lacks_path(&entry))
		notices_add(lines->notices, "paths are unavailable %s %s%s; " ARGS_HINT,
			    lines->has_path_events && !call->compat
				    ? "for some less common calls, unless -e names them, such as"
				    : "where the kernel's event gives only a pointer, as for",
			    name, call->compat ? " in a 32-bit program" : "");
	else if (index >= 0 && call_string(&entry, index, &path) && path.cut)
		notices_add(lines->notices, "the kernel has cut a long path; " ARGS_HINT);
	else if (call->syscall->classes & CLASS_NETWORK &&
		 (!strcmp(name, "connect") || !strcmp(name, "bind") || starts_with(name, "accept")))
		notices_add(lines->notices, "the address of %s is only a pointer; " ARGS_HINT,
			    name);
	else
		return;
	lines->told_of_paths = true;
}

/* A thread is in one syscall at a time, but in any number of functions. No tid is below -1. */
static s32 queue_key(const struct sample *call)
{
	return call->type->has_functions ? -2 - (s32)(call->serial % (INT32_MAX - 1)) : call->tid;
}

static void start_call(struct sink *sink, const struct sample *call)
{
	struct trace_lines *lines = lines_of(sink);
	struct call_entry entry = sample_call(call);

	if (!trace_wants(lines->options, call))
		return;
	catch_up(&lines->view);
	call_line_begin(call_queue_start(lines->queue, queue_key(call), call->time), &lines->style,
			call, &entry);
}

static void drop_call(struct sink *sink, const struct sample *call)
{
	lines_of(sink)->view.saw_call = true;
	call_queue_finish(lines_of(sink)->queue, queue_key(call), false);
}

static void end_call(struct sink *sink, const struct sample *call)
{
	struct trace_lines *lines = lines_of(sink);
	struct call_entry entry = sample_call(call);
	struct call_line *line;

	if (lines->view.is_full || !trace_wants(lines->options, call)) {
		drop_call(sink, call);
		return;
	}
	lines->view.is_full = !--lines->calls_left;
	if (lines->summary)
		lines->summary->sink.sample(&lines->summary->sink, call);
	lines->view.saw_call = true;
	catch_up(&lines->view);
	/* Its strings may have come too late for the filter to see them at its start. */
	if (!call_queue_find(lines->queue, queue_key(call)))
		start_call(sink, call);
	line = call_queue_find(lines->queue, queue_key(call));
	if (call->copies.size != line->copied)
		call_line_begin(line, &lines->style, call, &entry);
	if (!lines->told_of_paths && call->syscall && call->extent == EXTENT_WHOLE &&
	    call->syscall->classes & (CLASS_FILE | CLASS_NETWORK))
		suggest_args(lines, call);
	call_line_end(line, call);
	call_queue_finish(lines->queue, queue_key(call), true);
}

static void follow_record(struct sink *sink, struct replay *replay UNUSED,
			  const struct replay_record *record)
{
	struct trace_lines *lines = lines_of(sink);
	struct lost_record lost;
	char *remark;

	if (record->header->type != PERF_RECORD_LOST || !lost_decode(record->header, &lost))
		return;
	catch_up(&lines->view);
	remark = mem_printf("--- %s event%s lost ---\n", format_count(lost.count).text,
			    lost.count == 1 ? "" : "s");
	call_queue_remark(lines->queue, remark);
	free(remark);
}

static void show_event(struct sink *sink, const struct process_event *event)
{
	struct trace_lines *lines = lines_of(sink);
	const struct pid_list *pids = lines->options->pids, *tids = lines->options->tids;

	if (lines->view.is_full)
		return;
	if (pids && (pids->count || tids->count) && !pid_list_has(pids, event->pid) &&
	    !pid_list_has(tids, event->tid))
		return;
	catch_up(&lines->view);
	call_line_of_event(call_queue_event(lines->queue, event->time), &lines->style, event);
}

static void carry_stacks(struct sink *sink)
{
	struct trace_lines *lines = lines_of(sink);

	call_queue_carry_stacks(lines->queue, lines->stacks);
	if (lines->style.stacks)
		stack_text_forget(lines->style.stacks);
}

static void print_the_rest(struct trace_view *view, const struct quality *quality)
{
	struct trace_lines *lines = lines_of(&view->sink);

	call_queue_advance(lines->queue, UINT64_MAX);
	if (lines->summary)
		lines->summary->finish(lines->summary, quality);
}

static void lines_free(struct trace_view *view)
{
	struct trace_lines *lines = lines_of(&view->sink);

	if (lines->summary)
		lines->summary->free(lines->summary);
	call_queue_free(lines->queue);
	stack_text_free(lines->style.stacks);
	free(lines);
}

struct trace_view *trace_lines_new(struct session *session, const struct trace_options *options,
				   struct notices *notices, struct outbuf *out)
{
	const struct metadata *metadata = session_metadata(session, 0);
	struct frame_style frames = { options->json, .symbol = true, .dso = true,
				      .source_line = true, .brief = true };
	struct trace_lines *lines = mem_new(struct trace_lines);
	struct call_queue_options queue = {
		/* So a call that is shown as waiting has already lasted --min-time. */
		.patience = MAX(PATIENCE, options->min_time),
		.shows_waiting = !options->json && !options->selects_by_end && !options->max_calls,
	};

	lines->view = (struct trace_view){
		.sink = { end_call, start_call, drop_call, follow_record,
			  .process_event = options->signals ? show_event : NULL,
			  .wants_stacks = options->stacks, .wants_files = true },
		.step_done = catch_up,
		.finish = print_the_rest,
		.free = lines_free,
	};
	lines->view.sink.carry_stacks = carry_stacks;
	lines->stacks = session_stacks(session);
	lines->notices = notices;
	lines->calls_left = options->max_calls ?: UINT64_MAX;
	if (options->with_summary)
		lines->summary = trace_summary_new(session, options, out);
	lines->options = options;
	lines->style.json = options->json;
	lines->style.time = options->time;
	lines->style.boot_time = metadata->clock_realtime - metadata->clock_sample;
	if (!metadata->clock_realtime && options->time != STAMP_RELATIVE && options->time) {
		notices_add(notices, "the recording does not say what time of day it was");
		lines->style.time = STAMP_MONOTONIC;
	}
	if (options->stacks)
		lines->style.stacks = stack_text_new(session_stacks(session), &frames);
	vec_for_each(event, &metadata->events) {
		lines->told_of_paths |= event_has_copies(*event);
		lines->has_path_events |= (*event)->role == ROLE_SYSCALL_PATH;
		/* Under a kernel filter, a call with no end may well have ended. */
		queue.shows_waiting &= !(*event)->filter;
	}
	queue.style = lines->style;
	lines->queue = call_queue_new(&queue, out);
	return &lines->view;
}
