/* Describing single items. */
#include "ui/tui/event_text.h"

#include <stdio.h>

#include "tpprof/base/units.h"
#include "tpprof/tracepoint/decode.h"

static const char *const extent_remarks[] = {
	[EXTENT_UNFINISHED] = " (unfinished)",
	[EXTENT_LATE_START] = " (began before the recording)",
	[EXTENT_THROUGHOUT] = " (throughout the recording)",
	[EXTENT_END_LOST] = " (its end was lost)",
	[EXTENT_END_ONLY] = NULL,
};

static void describe_call(const struct browser *browser, const struct item *item,
			  struct outbuf *out)
{
	const char *arch = dataset_metadata(browser->options.dataset, 0)->arch;
	const struct call_entry call = {
		.syscall = item->syscall,
		.abi = syscall_abi_of(arch, item->compat),
		.compat = item->compat,
		.registers = item->args,
		.format = item->start.format,
		.raw = item->start.raw,
	};

	out_str(out, item->syscall->name);
	out_char(out, '(');
	if (item->has_args)
		call_print_arguments(&call, out);
	else
		out_str(out, "...");
	out_char(out, ')');
	if (item->has_ret) {
		out_str(out, " = ");
		call_print_result(&call, item->ret, out);
	}
}

static void describe_wait(const struct item *item, struct outbuf *out)
{
	out_str(out, item->state == STATE_PREEMPTED ? "preempted" : "blocked");
	if (item->syscall) {
		out_str(out, " in ");
		out_str(out, item->syscall->name);
	}
}

void describe_item(const struct browser *browser, const struct item *item, struct outbuf *out)
{
	struct stacks *stacks = browser->stacks;

	if (item->kind == ITEM_CALL) {
		describe_call(browser, item, out);
	} else if (item->kind == ITEM_WAIT) {
		describe_wait(item, out);
	} else if (item->start.format) {
		dataset_print_payload(browser->options.dataset, item->start, out);
		if (item->end.format) {
			out_str(out, " -> ");
			dataset_print_payload(browser->options.dataset, item->end, out);
		}
	} else {
		u32 function = stacks_frame(stacks, stack_leaf(stacks, item->stack))->function;

		out_str(out, stacks_function(stacks, function)->name);
	}
	out_str(out, extent_remarks[item->extent] ?: "");
}

struct short_text duration_text(const struct item *item)
{
	struct short_text result = { "" };

	if (item_is_timed(item))
		snprintf(result.text, sizeof(result.text), "%s%.20s",
			 item->extent == EXTENT_WHOLE ? "" : ">",
			 format_duration(item->duration).text);
	return result;
}

bool item_matches(struct browser *browser, const struct item *item, struct outbuf *room)
{
	struct id_list frames = stack_frames(browser->stacks, item->stack);
	const bool *marks = search_marks(&browser->search, browser->stacks);

	for (u32 i = 0; i < frames.count; i++)
		if (marks[stacks_frame(browser->stacks, frames.ids[i])->function])
			return true;
	room->size = 0;
	describe_item(browser, item, room);
	return search_matches(&browser->search, out_cstr(room)) ||
	       search_matches(&browser->search, item->comm);
}
