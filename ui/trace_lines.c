/* trace without -s: follows calls and descriptors, and queues a line for each call. */
#include "tpprof/base/units.h"
#include "tpprof/syscall/descriptors.h"
#include "ui/call_queue.h"
#include "ui/trace.h"

#define PATIENCE (500 * NSEC_PER_MSEC)

struct trace_lines {
	struct trace_view view;
	struct trace_options *options;
	struct notices *notices;
	struct line_style style;
	struct call_queue *queue;
	struct descriptors *descriptors;
	enum syscall_abi abis[2]; /* native, then compat */
	s32 pid;                  /* of the call being described */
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

static const char *name_descriptor(void *context, int fd)
{
	const struct trace_lines *lines = context;

	return descriptors_name(lines->descriptors, lines->pid, fd);
}

static struct call_entry entry_of(struct trace_lines *lines, const struct sample *call)
{
	lines->pid = call->pid;
	return (struct call_entry){
		.syscall = call->syscall,
		.abi = lines->abis[call->compat],
		.compat = call->compat,
		.registers = call->args,
		.format = call->start.format,
		.raw = call->start.raw,
		.descriptor_name = name_descriptor,
		.context = lines,
	};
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

static void start_call(struct sink *sink, const struct sample *call)
{
	struct trace_lines *lines = lines_of(sink);
	struct call_entry entry = entry_of(lines, call);

	catch_up(&lines->view);
	if (call_filter_admits(&lines->options->filter, call))
		call_line_begin(call_queue_start(lines->queue, call->tid, call->time),
				&lines->style, call, &entry);
	descriptors_on_start(lines->descriptors, call->pid, &entry);
}

static void end_call(struct sink *sink, const struct sample *call)
{
	struct trace_lines *lines = lines_of(sink);
	struct call_entry entry;
	struct call_line *line;

	if (!call->type->has_results)
		return;
	entry = entry_of(lines, call);
	catch_up(&lines->view);
	line = call_queue_find(lines->queue, call->tid);
	if (line) {
		bool wanted = call_filter_keeps(&lines->options->filter, call);

		if (wanted && !lines->told_of_paths && call->extent == EXTENT_WHOLE &&
		    call_lacks_path(&entry))
			explain_missing_path(lines, call);
		call_line_end(line, call);
		call_queue_finish(lines->queue, call->tid, wanted);
	}
	if (call->has_ret)
		descriptors_on_result(lines->descriptors, call->pid, &entry, call->ret);
}

static void follow_record(struct sink *sink, struct replay *replay UNUSED,
			  const struct replay_record *record)
{
	struct trace_lines *lines = lines_of(sink);
	struct lost_record lost;
	char *remark;

	descriptors_on_record(lines->descriptors, record->header);
	if (record->header->type != PERF_RECORD_LOST || !lost_decode(record->header, &lost))
		return;
	catch_up(&lines->view);
	remark = mem_printf("--- %s event%s lost ---\n", format_count(lost.count).text,
			    lost.count == 1 ? "" : "s");
	call_queue_remark(lines->queue, remark);
	free(remark);
}

static void print_the_rest(struct trace_view *view, const struct quality *quality UNUSED)
{
	call_queue_advance(lines_of(&view->sink)->queue, UINT64_MAX);
}

static void lines_free(struct trace_view *view)
{
	struct trace_lines *lines = lines_of(&view->sink);

	call_queue_free(lines->queue);
	descriptors_free(lines->descriptors);
	stack_text_free(lines->style.stacks);
	free(lines);
}

struct trace_view *trace_lines_new(struct session *session, struct trace_options *options,
				   struct notices *notices, struct outbuf *out)
{
	const struct metadata *metadata = session_metadata(session, 0);
	struct frame_style frames = { options->json, .symbol = true, .dso = true,
				      .source_line = true, .brief = true };
	struct trace_lines *lines = mem_new(struct trace_lines);
	struct call_queue_options queue = {
		/* So a call that is shown as waiting has already lasted --min-time. */
		.patience = MAX(PATIENCE, options->filter.min_time),
		.shows_waiting = !options->json && !options->filter.failed,
	};

	lines->view = (struct trace_view){
		.sink = { end_call, start_call, follow_record, .wants_stacks = options->stacks },
		.step_done = catch_up,
		.finish = print_the_rest,
		.free = lines_free,
	};
	lines->options = options;
	lines->notices = notices;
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
	lines->descriptors = descriptors_new(metadata);
	for (int compat = 0; compat <= 1; compat++)
		lines->abis[compat] = syscall_abi_of(metadata->arch, compat);
	return &lines->view;
}
