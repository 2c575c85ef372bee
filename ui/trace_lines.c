/* trace without -s: queues a line for each call. */
#include "tpprof/base/units.h"
#include "ui/call_queue.h"
#include "ui/trace.h"

#define PATIENCE (500 * NSEC_PER_MSEC)

struct trace_lines {
	struct trace_view view;
	struct notices *notices;
	struct line_style style;
	struct call_queue *queue;
	struct trace_view *summary; /* or NULL */
	u64 calls_left;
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

static void explain_missing_path(struct trace_lines *lines, const struct sample *call)
{
	const char *name = call->syscall->name;

	lines->told_of_paths = true;
	if (lines->has_path_events && !call->compat)
		notices_add(
			lines->notices,
			"paths are unavailable for some less common calls, such as %s; where the "
			"kernel has them, -e %s or -e %%file shows them",
			name, name);
	else
		notices_add(
			lines->notices,
			"paths are unavailable where the kernel's event gives only a pointer, as "
			"for %s%s",
			name, call->compat ? " in a 32-bit program" : "");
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

	if (lines->view.is_full) {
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
	if (!lines->told_of_paths && call->syscall && call->extent == EXTENT_WHOLE &&
	    call_lacks_path(&entry))
		explain_missing_path(lines, call);
	call_line_end(call_queue_find(lines->queue, queue_key(call)), call);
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
			  .wants_stacks = options->stacks, .wants_files = true },
		.step_done = catch_up,
		.finish = print_the_rest,
		.free = lines_free,
	};
	lines->notices = notices;
	lines->calls_left = options->max_calls ?: UINT64_MAX;
	if (options->with_summary)
		lines->summary = trace_summary_new(session, options, out);
	lines->style.json = options->json;
	if (options->stacks)
		lines->style.stacks = stack_text_new(session_stacks(session), &frames);
	vec_for_each(event, &metadata->events) {
		lines->has_path_events |= (*event)->role == ROLE_SYSCALL_PATH;
		/* Under a kernel filter, a call with no end may well have ended. */
		queue.shows_waiting &= !(*event)->filter;
	}
	queue.style = lines->style;
	lines->queue = call_queue_new(&queue, out);
	return &lines->view;
}
