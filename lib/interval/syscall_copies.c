/* Matching the copies of --args with their calls. */
#include "lib/interval/syscall_copies.h"

void copies_plan(struct copy_plans *plans, const struct recorded *recorded)
{
	const struct syscall *syscall;

	for (size_t i = 0; recorded->copies && (syscall = syscall_at(i)); i++)
		for (int compat = 0; compat <= 1; compat++)
			copy_plans_add(plans, syscall, recorded->abis[compat], compat,
				       (u32)recorded->copies->desc->attr.config1);
}

void copies_expect(const struct copy_plans *plans, struct interval *call)
{
	struct call_entry entry = sample_call(&call->sample);
	struct call_copies *copies = &call->copies;

	copies->plan = copy_plan_of(plans, &entry);
	if (!copies->plan)
		return;
	copies->call = (u16)copy_plan_key(entry.compat, (u32)entry.syscall->numbers[entry.abi]);
	copies->check = copy_check(copies->plan->checked, entry.registers);
	copies->awaits_enter = copy_plan_applies(copies->plan, &entry, COPY_IN);
}

static bool is_for(const struct interval *call, const struct copy_header *header)
{
	return call->copies.plan && header->call == call->copies.call &&
	       header->check == call->copies.check;
}

static void keep_pieces(struct interval *call, struct byte_span pieces)
{
	struct outbuf *kept = &call->copies.pieces;

	out_bytes(kept, pieces.data, pieces.size);
	call->sample.copies = (struct byte_span){ (const u8 *)kept->data, (u32)kept->size };
}

void copies_adopt(const struct copy_plans *plans, struct interval *call, struct byte_span raw)
{
	struct copy_header header;
	struct byte_span pieces;

	copies_expect(plans, call);
	if (copy_decode(raw, &header, &pieces) && is_for(call, &header))
		keep_pieces(call, pieces);
	/* The BPF program did not see it begin, and will not copy at its exit. */
	call->copies.plan = NULL;
	call->copies.awaits_enter = false;
}

/* Shows a socketcall as the call that it stands for. */
static void unwrap_socketcall(struct interval *call)
{
	const struct syscall *target = socketcall_target((u32)call->sample.args[0]);
	struct piece arguments;

	if (!target ||
	    !piece_find(call->sample.copies, (struct piece_key){ .role = PIECE_ARGUMENTS },
			&arguments) ||
	    !piece_is_readable(&arguments)) {
		call->sample.copies.size = 0;
		call->copies.plan = NULL;
		return;
	}
	call->copies.wrapper = call->sample.syscall;
	call->sample.syscall = target;
	for (size_t i = 0; i < SYSCALL_ARGS_MAX; i++)
		call->sample.args[i] =
			4 * (i + 1) <= arguments.head.size ? load_u32(arguments.data + 4 * i) : 0;
}

bool copies_give_up(struct interval *call)
{
	struct call_copies *copies = &call->copies;

	if (!copies->awaits_enter && !copies->returned_at)
		return false;
	call->tracker->engine->client->counts.lost_copies += call->sample.event != NO_EVENT;
	copies->awaits_enter = false;
	/* Without the real arguments, the rest of a socketcall's copies would mean nothing. */
	if (copies->plan->in_memory)
		copies->plan = NULL;
	if (!copies->returned_at)
		return false;
	interval_close(call, copies->returned_at);
	return true;
}

bool copies_hold_open(struct interval *call, u64 time)
{
	struct call_entry entry = sample_call(&call->sample);
	struct call_copies *copies = &call->copies;
	struct byte_span *end = &call->sample.end.raw;

	copies_give_up(call);
	if (!copies->plan ||
	    (!copies->will_retry &&
	     !copy_plan_applies(copies->plan, &entry, copy_times_of(call->sample.ret))))
		return false;
	copies->returned_at = time;
	copies->exit.size = 0;
	out_bytes(&copies->exit, end->data, end->size);
	end->data = (const u8 *)copies->exit.data;
	return true;
}

void copies_take(struct tracker *tracker, struct tracked_thread *thread,
		 const struct copy_header *header, struct byte_span pieces)
{
	for (struct interval *call = thread->innermost, *outer; call; call = outer) {
		struct call_copies *copies = &call->copies;

		outer = call->outer;
		if (call->tracker != tracker ||
		    engine_lost_since(tracker->engine, call->sample.time))
			continue;
		if (copies->awaits_enter && header->kind == COPY_AT_ENTER && is_for(call, header)) {
			keep_pieces(call, pieces);
			copies->awaits_enter = false;
			copies->will_retry = header->will_retry;
			if (copies->plan->in_memory)
				unwrap_socketcall(call);
			interval_announce(call);
		} else if (copies->returned_at &&
			   (header->kind == COPY_AT_EXEC
				    ? call->spans_exec && !call->sample.ret
				    : header->kind == COPY_AT_EXIT && is_for(call, header))) {
			keep_pieces(call, pieces);
			interval_close(call, copies->returned_at);
		}
	}
}
