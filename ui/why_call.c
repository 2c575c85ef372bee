/* Finds the call that fired a trigger, and prints it. */
#include "ui/why_call.h"

#include "tpprof/base/escape.h"
#include "tpprof/base/json.h"
#include "ui/stack_text.h"

struct fired_call {
	struct sink sink;
	const struct metadata *metadata;
	u32 stack;
	char *file; /* or NULL */
};

bool has_fired_trigger(const struct session *session)
{
	const struct metadata *metadata = session_metadata(session, 0);

	return session_input_count(session) == 1 && metadata->trigger && metadata->trigger_cause;
}

/* By its end, since its start may be older than the file. */
static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct fired_call *call = container_of(sink, struct fired_call, sink);
	const struct metadata *metadata = call->metadata;

	if (!sample->type->has_durations || (u32)sample->tid != metadata->trigger_tid ||
	    sample->time + sample->duration != metadata->trigger_time + metadata->trigger_duration)
		return;
	call->stack = sample->stack;
	free(call->file);
	call->file = mem_strdup(sample_file(sample));
}

static void print_text(struct outbuf *out, const struct fired_call *call, struct stack_text *stacks)
{
	out_str(out, "The trigger '");
	out_text(out, call->metadata->trigger);
	out_str(out, "' fired: ");
	out_text(out, call->metadata->trigger_cause);
	out_str(out, ".\n");
	if (call->file) {
		out_str(out, "\nIts file: ");
		out_text(out, call->file);
		out_char(out, '\n');
	}
	if (call->stack != STACK_EMPTY) {
		out_str(out, "\nIts stack:\n");
		print_stack(stacks, call->stack, out);
	}
	out_str(out,
		"\nThe file does not say what held it up. For that, record with --wall too.\n");
}

static void print_json(struct outbuf *out, const struct fired_call *call, struct stack_text *stacks,
		       const struct quality *quality)
{
	json_open(out, NULL, '{');
	json_string(out, "trigger", call->metadata->trigger);
	json_string(out, "trigger_cause", call->metadata->trigger_cause);
	json_u64(out, "elapsed", call->metadata->trigger_duration);
	json_string(out, "file", call->file);
	json_key(out, "stack");
	print_stack(stacks, call->stack, out);
	quality_write_json(quality, out);
	json_finish(out, '}');
}

struct error *print_fired_call(struct outbuf *out, struct session *session, bool json)
{
	const struct frame_style style = {
		.json = json, .symbol = true, .dso = true, .source_line = true, .brief = true
	};
	struct fired_call call = {
		.sink = { .sample = take_sample, .wants_stacks = true, .wants_files = true },
		.metadata = session_metadata(session, 0),
	};
	struct stack_text *stacks = stack_text_new(session_stacks(session), &style);
	struct query *query = NULL;
	struct error *error = query_new(session, &(struct selection){ 0 }, &call.sink, &query)
				      ?: query_run(query);
	struct quality quality;

	if (!error && json) {
		query_quality(query, &quality);
		print_json(out, &call, stacks, &quality);
	} else if (!error) {
		print_text(out, &call, stacks);
	}
	query_free(query);
	stack_text_free(stacks);
	free(call.file);
	return error;
}
