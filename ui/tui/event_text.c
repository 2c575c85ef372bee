/* Describing single samples. */
#include "ui/tui/event_text.h"

#include <stdio.h>

#include "tpprof/base/units.h"
#include "tpprof/interval/function.h"
#include "tpprof/syscall/decode.h"

static const char *const extent_remarks[] = {
	[EXTENT_UNFINISHED] = " (unfinished)",
	[EXTENT_LATE_START] = " (began before the recording)",
	[EXTENT_THROUGHOUT] = " (throughout the recording)",
	[EXTENT_END_LOST] = " (its end was lost)",
	[EXTENT_END_ONLY] = " (refused before it began)",
};

static void describe_call(const struct sample *sample, struct outbuf *out)
{
	const struct call_entry call = sample_call(sample);

	out_str(out, sample->syscall->name);
	out_char(out, '(');
	if (sample->has_args)
		call_print_arguments(&call, out);
	else
		out_str(out, "...");
	out_char(out, ')');
	if (sample->has_ret) {
		out_str(out, " = ");
		call_print_result(&call, sample->ret, out);
	}
}

static void describe_wait(const struct sample *sample, struct outbuf *out)
{
	out_str(out, sample->state == STATE_PREEMPTED ? "preempted" : "blocked");
	if (sample->syscall) {
		out_str(out, " in ");
		describe_call(sample, out);
	}
	if (sample->wakeup.waker)
		out_printf(out, ", woken by %s", sample->wakeup.waker);
}

void describe_sample(const struct browser *browser, const struct sample *sample, struct outbuf *out)
{
	struct stacks *stacks = browser->stacks;

	if (sample->type->has_functions) {
		function_print_call(sample, out);
		function_print_outcome(sample, out);
	} else if (sample->type->has_bytes) {
		out_printf(out, "%s: %llu bytes, %llu still in use", sample->function,
			   sample->args[0], sample->period);
	} else if (sample->type->has_results) {
		describe_call(sample, out);
	} else if (sample->type->has_waits) {
		describe_wait(sample, out);
	} else if (sample->start.format) {
		session_print_payload(browser->options.session, sample->start, out);
		if (sample->end.format) {
			out_str(out, " -> ");
			session_print_payload(browser->options.session, sample->end, out);
		}
	} else {
		u32 function =
			stacks_frame(stacks, stack_shown_leaf(stacks, sample->stack))->function;

		out_str(out, stacks_function(stacks, function)->name);
	}
	out_str(out, extent_remarks[sample->extent] ?: "");
}

struct short_text duration_text(const struct sample *sample)
{
	struct short_text result = { "" };

	if (sample_is_timed(sample))
		snprintf(result.text, sizeof(result.text), "%s%.20s",
			 sample->extent == EXTENT_WHOLE ? "" : ">",
			 format_duration(sample->duration).text);
	return result;
}

bool sample_matches(struct browser *browser, const struct sample *sample, struct outbuf *room)
{
	struct id_list frames = stack_shown_frames(browser->stacks, sample->stack);
	const bool *marks = search_marks(&browser->search, browser->stacks);

	for (u32 i = 0; i < frames.count; i++)
		if (marks[stacks_frame(browser->stacks, frames.ids[i])->function])
			return true;
	room->size = 0;
	describe_sample(browser, sample, room);
	return search_matches(&browser->search, out_cstr(room)) ||
	       search_matches(&browser->search, sample->comm);
}
