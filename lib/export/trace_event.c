/*
 * Items as events on their thread's track. Slices there must nest: waits do so inside calls, but
 * sampled stacks cut across calls, so they become a flame chart only where there are none. Spans
 * may overlap anything, and are asynchronous events.
 */
#include "tpprof/export/trace_event.h"

#include "tpprof/base/escape.h"
#include "tpprof/base/units.h"
#include "tpprof/export/wording.h"
#include "tpprof/tracepoint/decode.h"
#include "tpprof/tracepoint/print.h"
#include "tracks.h"

#define NO_CHART UINT32_MAX
#define CALLERS_SHOWN 6
#define EVENTS_MANY 100000 /* speedscope's time to load grows with the square */
/* Viewers guess at the order of an end and a beginning that fall on one instant. */
#define SLICE_GAP 20

struct trace_writer {
	struct sink sink;
	struct dataset *dataset;
	struct stacks *stacks;
	struct tracks tracks;
	u32 chart_topic;
	enum syscall_abi abis[2]; /* native and compat; unknown if the inputs differ */
	u64 spans;
	u64 events_max;
	u64 left_out, left_out_from;
	struct track *last_track;
	struct outbuf text;
};

static void begin_member(struct outbuf *out, const char *name)
{
	out_str(out, ",\"");
	out_str(out, name);
	out_str(out, "\":");
}

/* Writes writer->text as a string, and empties it. */
static void write_text_member(struct trace_writer *writer, const char *name)
{
	begin_member(writer->tracks.out, name);
	out_json(writer->tracks.out, out_cstr(&writer->text));
	writer->text.size = 0;
}

/* Every event repeats this, so it is kept short: kernel frames only where there are no others. */
static void write_callers(struct trace_writer *writer, u32 stack)
{
	struct id_list frames = stack_frames(writer->stacks, stack);
	u32 first = 0;

	for (; first < frames.count; first++) {
		u32 id = stacks_frame(writer->stacks, frames.ids[first])->function;
		const struct function *function = stacks_function(writer->stacks, id);

		if (!function->kernel && !function->label)
			break;
	}
	if (first == frames.count)
		first = 0;
	for (u32 i = first; i < MIN(frames.count, first + CALLERS_SHOWN); i++) {
		u32 id = stacks_frame(writer->stacks, frames.ids[i])->function;

		out_str(&writer->text, i > first ? " ← " : "");
		out_str(&writer->text, stacks_function(writer->stacks, id)->name);
	}
	out_str(&writer->text, frames.count > first + CALLERS_SHOWN ? " ← ..." : "");
	write_text_member(writer, "stack");
}

static void write_call_details(struct trace_writer *writer, const struct item *item)
{
	const struct call_entry call = {
		.syscall = item->syscall,
		.abi = writer->abis[item->compat],
		.compat = item->compat,
		.registers = item->args,
		.format = item->start.format,
		.raw = item->start.raw,
	};

	if (item->has_args) {
		call_print_arguments(&call, &writer->text);
		write_text_member(writer, "arguments");
	}
	if (item->has_ret) {
		call_print_result(&call, item->ret, &writer->text);
		write_text_member(writer, "result");
	}
}

static const char *const extent_names[] = {
	[EXTENT_WHOLE] = "whole",
	[EXTENT_UNFINISHED] = "unfinished",
	[EXTENT_LATE_START] = "began before the recording",
	[EXTENT_THROUGHOUT] = "began before the recording, unfinished",
	[EXTENT_NO_RETURN] = "does not return",
	[EXTENT_END_LOST] = "end unknown",
	[EXTENT_END_ONLY] = "start unknown",
};

/* Ends the event. speedscope tells slices apart by their args, so only the telling ones go in. */
static void write_details(struct trace_writer *writer, const struct item *item, bool with_stack)
{
	struct outbuf *out = writer->tracks.out;

	if (item->kind == ITEM_SAMPLE) {
		out_str(out, ",\"args\":{\"period\":");
		out_u64(out, item->period);
	} else {
		out_str(out, ",\"args\":{\"seen\":");
		out_json(out, extent_names[item->extent]);
	}
	if (item->kind == ITEM_CALL) {
		write_call_details(writer, item);
	} else if (item->start.format) {
		begin_member(out, "fields");
		format_print_json(item->start.format, item->start.raw, out);
	}
	if (with_stack && item->stack != STACK_EMPTY)
		write_callers(writer, item->stack);
	out_str(out, "}}");
}

/* A slice, or an instant for what has no duration. */
static void write_event(struct trace_writer *writer, const struct track *track,
			const struct item *item, const char *name, const char *category)
{
	struct outbuf *out = writer->tracks.out;

	event_begin(&writer->tracks, track, item_is_timed(item) ? 'X' : 'i', name, item->time);
	begin_member(out, "cat");
	out_json(out, category);
	if (item_is_timed(item)) {
		begin_member(out, "dur");
		out_microseconds(out, item->duration);
	} else {
		out_str(out, ",\"s\":\"t\"");
	}
	write_details(writer, item, item->kind != ITEM_WAIT || item->topic != writer->chart_topic);
}

static void write_span(struct trace_writer *writer, const struct track *track,
		       const struct item *item, const char *name)
{
	struct outbuf *out = writer->tracks.out;

	writer->spans++;
	for (int end = 0; end <= 1; end++) {
		event_begin(&writer->tracks, track, end ? 'e' : 'b', name,
			    item->time + (end ? item->duration : 0));
		out_str(out, ",\"cat\":\"span\",\"id\":");
		out_u64(out, writer->spans);
		if (end)
			out_char(out, '}');
		else
			write_details(writer, item, true);
	}
}

static void write_wait(struct trace_writer *writer, struct track *track, const struct item *item)
{
	struct id_list frames = stack_frames(writer->stacks, item->stack);
	u32 label = stacks_frame(writer->stacks, frames.ids[0])->function;

	if (item->topic == writer->chart_topic) {
		/* The frames reach just past the wait, so that no rounding makes it stick out. */
		u64 start = MAX(item->time - MIN(item->time, SLICE_GAP), track->drawn_until);

		track_draw_stack(&writer->tracks, track, writer->stacks,
				 (struct id_list){ frames.ids + 1, frames.count - 1 }, start,
				 MAX(start, item->time + item->duration) + SLICE_GAP);
	}
	write_event(writer, track, item, stacks_function(writer->stacks, label)->name, "off-cpu");
}

/* A sample stands for the time that led up to it. Returns false if that is not known. */
static bool chart_sample(struct trace_writer *writer, struct track *track, const struct item *item)
{
	const struct perf_event_attr *attr = &item->step->event->attr;
	u64 length = item->duration, start;

	if (!length && attr->freq && attr->sample_freq)
		length = NSEC_PER_SEC / attr->sample_freq;
	start = MAX(item->time - MIN(length, item->time), track->drawn_until + SLICE_GAP);
	/* The idle task has one tid on every CPU. */
	if (item->tid <= 0 || start >= item->time)
		return false;
	track->patience = 2 * length;
	track_draw_stack(&writer->tracks, track, writer->stacks,
			 stack_frames(writer->stacks, item->stack), start, item->time);
	return true;
}

static void take_item(struct sink *sink, const struct item *item)
{
	struct trace_writer *writer = container_of(sink, struct trace_writer, sink);
	const char *topic = dataset_topics(writer->dataset).items[item->topic].name;
	struct track *track;

	if (writer->events_max && writer->tracks.events >= writer->events_max) {
		if (!writer->left_out++)
			writer->left_out_from =
				item->time + (item_is_timed(item) ? item->duration : 0);
		return;
	}
	track = writer->last_track = track_of(&writer->tracks, item);
	if (item->kind == ITEM_CALL)
		write_event(writer, track, item, item->syscall->name, "syscall");
	else if (item->kind == ITEM_WAIT)
		write_wait(writer, track, item);
	else if (item->kind == ITEM_SPAN)
		write_span(writer, track, item, topic);
	else if (item->topic != writer->chart_topic || !chart_sample(writer, track, item))
		write_event(writer, track, item, topic, "sample");
}

static u32 choose_chart_topic(struct topic_list topics)
{
	u32 chosen = NO_CHART;

	for (u32 i = topics.count; i--;) {
		const struct topic *topic = &topics.items[i];

		if (topic->kind == TOPIC_CALLS || topic->kind == TOPIC_OFF_CPU)
			return NO_CHART;
		if (topic->kind == TOPIC_WALL ||
		    (topic->kind == TOPIC_SAMPLES && !topic->is_tracepoint &&
		     (chosen == NO_CHART || topics.items[chosen].kind != TOPIC_WALL)))
			chosen = i;
	}
	return chosen;
}

static enum syscall_abi common_abi(const struct dataset *dataset, bool compat)
{
	enum syscall_abi abi = syscall_abi_of(dataset_metadata(dataset, 0)->arch, compat);

	for (size_t i = 1; i < dataset_input_count(dataset); i++)
		if (syscall_abi_of(dataset_metadata(dataset, i)->arch, compat) != abi)
			return SYSCALL_ABI_UNKNOWN;
	return abi;
}

struct trace_writer *trace_writer_new(struct dataset *dataset, u64 events_max, struct outbuf *out)
{
	struct trace_writer *writer = mem_new(struct trace_writer);

	writer->sink = (struct sink){ .item = take_item, .wants_stacks = true };
	writer->dataset = dataset;
	writer->stacks = dataset_stacks(dataset);
	writer->chart_topic = choose_chart_topic(dataset_topics(dataset));
	writer->abis[false] = common_abi(dataset, false);
	writer->abis[true] = common_abi(dataset, true);
	writer->events_max = events_max;
	tracks_init(&writer->tracks, dataset, out);
	return writer;
}

struct sink *trace_writer_sink(struct trace_writer *writer)
{
	return &writer->sink;
}

static void mark_cut(struct trace_writer *writer, struct notices *notices)
{
	char *text = mem_printf(
		"the timeline stops at %llu.%06llu, after %s events, and leaves out %s "
		"calls, waits or samples",
		writer->left_out_from / NSEC_PER_SEC,
		writer->left_out_from % NSEC_PER_SEC / NSEC_PER_USEC,
		format_count(writer->tracks.events).text, format_count(writer->left_out).text);

	event_begin(&writer->tracks, writer->last_track, 'i', text, writer->left_out_from);
	out_str(writer->tracks.out, ",\"cat\":\"tpprof\",\"s\":\"g\"}");
	notices_add(notices, "%s; choose a part with --time or --where, or raise --limit", text);
	free(text);
}

void trace_writer_finish(struct trace_writer *writer, const struct quality *quality,
			 struct notices *notices)
{
	struct outbuf *out = writer->tracks.out;

	if (writer->left_out)
		mark_cut(writer, notices);
	else if (writer->tracks.events > EVENTS_MANY)
		notices_add(notices,
			    "the timeline has %s events; if a viewer is slow to load that many, "
			    "choose a part with --time or --where",
			    format_count(writer->tracks.events).text);
	if (!writer->tracks.events)
		notices_add(notices, EXPORT_IS_EMPTY);
	tracks_finish(&writer->tracks, writer->stacks);
	out_printf(
		out,
		",\n\"displayTimeUnit\":\"ns\",\n\"otherData\":{\"writer\":\"tpprof " TPPROF_VERSION
		"\",\"left_out\":%llu,\"quality\":",
		writer->left_out);
	quality_write_json(quality, out);
	out_str(out, "}}\n");
}

void trace_writer_free(struct trace_writer *writer)
{
	tracks_release(&writer->tracks);
	out_release(&writer->text);
	free(writer);
}
