/* Follows a trace through the program's code, and keeps the calls and returns. */
#include "library.h"

#if HAVE_LIBIPT

/* Direct jumps and calls cost no trace, so a few bytes can lead into a loop without end. */
#define INSTRUCTIONS_FREE 100000
#define INSTRUCTIONS_PER_BYTE 256

struct flow {
	struct aux_decoder *decoder;
	struct pt_insn_decoder *instructions;
	u64 budget;
	bool awaits_target; /* the last branch goes to the next instruction */
	u64 stopped_at;     /* where tracing is expected to go on, or 0 */

	aux_code_finder *find_code;
	void *context;
	struct byte_span code; /* the last that was found, and its address */
	u64 code_start;
	u64 missing_code;
};

static int read_code(u8 *buffer, size_t size, UNUSED const struct pt_asid *space, uint64_t address,
		     void *context)
{
	struct flow *flow = context;
	u64 skip = address - flow->code_start;

	if (skip >= flow->code.size) {
		flow->code = flow->find_code(flow->context, address);
		flow->code_start = address;
		skip = 0;
	}
	if (!flow->code.size) {
		flow->missing_code = address;
		return -pte_nomap;
	}
	size = MIN(size, flow->code.size - skip);
	memcpy(buffer, flow->code.data + skip, size);
	return (int)size;
}

static void add_branch(struct flow *flow, enum aux_branch_kind kind, u64 from, u64 to)
{
	vec_push(&flow->decoder->branches, (struct aux_branch){ kind, .from = from, .to = to });
	flow->awaits_target = false;
}

static void arrive(struct flow *flow, u64 address)
{
	if (flow->awaits_target)
		vec_last(&flow->decoder->branches).to = address;
	flow->awaits_target = false;
}

static void add_gap(struct flow *flow, u64 address, const char *why)
{
	add_branch(flow, AUX_GAP, address, 0);
	vec_last(&flow->decoder->branches).why = why;
	flow->stopped_at = 0;
}

static void take_event(struct flow *flow, const struct pt_event *event)
{
	switch (event->type) {
	case ptev_enabled:
		if (flow->stopped_at && flow->stopped_at != event->variant.enabled.ip)
			add_branch(flow, AUX_RESUME, 0, event->variant.enabled.ip);
		break;
	case ptev_disabled:
		arrive(flow, event->ip_suppressed ? 0 : event->variant.disabled.ip);
		break;
	case ptev_async_disabled:
		arrive(flow, event->variant.async_disabled.at);
		flow->stopped_at = event->variant.async_disabled.at;
		break;
	case ptev_async_branch:
		arrive(flow, event->variant.async_branch.from);
		add_branch(flow, AUX_INTERRUPT, event->variant.async_branch.from,
			   event->ip_suppressed ? 0 : event->variant.async_branch.to);
		break;
	case ptev_overflow:
		add_gap(flow, 0, "the processor dropped packets");
		break;
	default:
		break;
	}
}

static void take_instruction(struct flow *flow, const struct pt_insn *instruction)
{
	enum aux_branch_kind kind;

	arrive(flow, instruction->ip);
	flow->stopped_at = instruction->ip + instruction->size;
	switch (instruction->iclass) {
	case ptic_call:
		kind = AUX_CALL;
		break;
	case ptic_return:
		kind = AUX_RETURN;
		break;
	case ptic_far_call:
		kind = AUX_SYSCALL;
		break;
	case ptic_far_return:
		kind = AUX_SYSRET;
		break;
	default:
		return;
	}
	add_branch(flow, kind, instruction->ip, 0);
	flow->awaits_target = true;
}

/* From a PSB until something stops it. Returns libipt's error, or 0 if the budget ran out. */
static int follow(struct flow *flow, int status)
{
	struct aux_decoder *decoder = flow->decoder;

	for (; status >= 0 && flow->budget; flow->budget--) {
		struct pt_insn instruction = { 0 };
		struct pt_event event;

		if (status & pts_event_pending) {
			status = decoder->pt_insn_event(flow->instructions, &event, sizeof(event));
			if (status >= 0)
				take_event(flow, &event);
			continue;
		}
		status = decoder->pt_insn_next(flow->instructions, &instruction,
					       sizeof(instruction));
		/* An instruction that was read has run, even if the way on from it is unknown. */
		if (instruction.iclass != ptic_error)
			take_instruction(flow, &instruction);
	}
	return MIN(status, 0);
}

static void follow_all(struct flow *flow)
{
	struct aux_decoder *decoder = flow->decoder;

	for (bool first = true; flow->budget; first = false) {
		int status = decoder->pt_insn_sync_forward(flow->instructions);

		if (status == -pte_eos && first)
			add_gap(flow, 0, "there is no PSB to start from: take a larger sample");
		flow->budget--;
		status = follow(flow, status);
		if (status == -pte_eos)
			return;
		if (status == -pte_nomap) {
			arrive(flow, flow->missing_code);
			add_gap(flow, flow->missing_code, "the code there cannot be read");
		} else if (status) {
			add_gap(flow, 0, decoder->pt_errstr(pt_errcode(status)));
		}
	}
	add_gap(flow, 0, "the trace leads into a loop without end");
}

size_t aux_branches(struct aux_decoder *decoder, struct byte_span trace, aux_code_finder *find_code,
		    void *context, const struct aux_branch **branches)
{
	/* Looking for a PSB, libipt reads a byte past the end. */
	u8 *padded = mem_array((size_t)trace.size + 1, 1);
	struct pt_config config = decoder_config(decoder, padded, trace.size);
	struct flow flow = {
		.decoder = decoder,
		.budget = INSTRUCTIONS_FREE + (u64)trace.size * INSTRUCTIONS_PER_BYTE,
		.find_code = find_code,
		.context = context,
	};

	decoder->branches.count = 0;
	if (trace.size) {
		memcpy(padded, trace.data, trace.size);
		flow.instructions = decoder->pt_insn_alloc_decoder(&config);
		if (!flow.instructions)
			out_of_memory();
		decoder->pt_image_set_callback(decoder->pt_insn_get_image(flow.instructions),
					       read_code, &flow);
		follow_all(&flow);
		decoder->pt_insn_free_decoder(flow.instructions);
	}
	free(padded);
	*branches = decoder->branches.items;
	return decoder->branches.count;
}

#endif
