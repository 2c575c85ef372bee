/* The part of the quality account that is about stacks. */
#include "lib/query/stack_audit.h"

#include "tpprof/symbol/binary.h"

enum verdict {
	VERDICT_PENDING,
	VERDICT_NAMED,
	VERDICT_UNNAMED,
	VERDICT_LABEL,
};

/* The symbol table alone decides, so that a flat report reads no DWARF for callers. */
static enum verdict judge(struct stacks *stacks, u32 id)
{
	const struct location *location = stacks_location(stacks, id);
	const struct frame *frame;
	struct symbol symbol;

	if (location->binary)
		return binary_symbol(location->binary, location->offset, &symbol) ? VERDICT_NAMED
										  : VERDICT_UNNAMED;
	frame = stacks_frame(stacks, location_frames(stacks, id).ids[0]);
	return stacks_function(stacks, frame->function)->kind == FRAME_LABEL ? VERDICT_LABEL
									     : VERDICT_UNNAMED;
}

static enum verdict verdict_of(struct stack_audit *audit, struct stacks *stacks, u32 location)
{
	if (location >= audit->verdicts.count)
		vec_resize(&audit->verdicts, (size_t)location + 1);
	if (!audit->verdicts.items[location])
		audit->verdicts.items[location] = judge(stacks, location);
	return audit->verdicts.items[location];
}

void stack_audit_settle(struct stack_audit *audit, struct stacks *stacks, struct quality *quality)
{
	for (u32 stack = STACK_EMPTY + 1; stack < audit->uses.count; stack++) {
		u64 uses = audit->uses.items[stack];
		struct id_list locations;
		enum stack_cut cut;

		if (!uses)
			continue;
		locations = stack_locations(stacks, stack);
		cut = stack_cut_reason(stacks, stack);
		quality->stacks += uses;
		quality->cuts[cut] += uses;
		quality->truncated_stacks += cut ? uses : 0;
		for (u32 i = 0; i < locations.count; i++) {
			enum verdict verdict = verdict_of(audit, stacks, locations.ids[i]);

			quality->frames += verdict != VERDICT_LABEL ? uses : 0;
			quality->unresolved_frames += verdict == VERDICT_UNNAMED ? uses : 0;
		}
	}
	audit->uses.count = 0;
}

void stack_audit_release(struct stack_audit *audit)
{
	vec_release(&audit->uses);
	vec_release(&audit->verdicts);
}
