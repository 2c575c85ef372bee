/* Finding where a main thread's frames end. */
#include "stack_base.h"

#include "tpprof/kernel/process.h"
#include "tpprof/unwind/unwind.h"

/* Asking /proc pays only for a process that is sampled often. It is asked again after an exec. */
#define ASK_AFTER_MISSES 32
#define ASK_AGAIN_EVERY 1024
#define KEPT_ABOVE_BASE 64 /* start-up code pops argc, and the unwinder may look beside it */

/* The pid may have been reused, or have run another program: so the copy must bear @base out. */
static bool is_in_copy(const struct stack_base *base, struct byte_span copy, u64 offset)
{
	return offset < copy.size && copy.size - offset > KEPT_ABOVE_BASE &&
	       load_u64(copy.data + offset + sizeof(u64)) == base->first_argument;
}

u32 stack_bytes_in_use(struct stack_bases *bases, const struct sample_record *sample)
{
	struct stack_base *base = &bases->by_pid[(u32)sample->id.pid % STACK_BASES];
	u64 offset;

	if (sample->id.pid != sample->id.tid || sample->regs.abi != PERF_SAMPLE_REGS_ABI_64)
		return sample->stack.size;
	if (base->pid != sample->id.pid)
		*base = (struct stack_base){ .pid = sample->id.pid };

	offset = base->address - unwind_stack_pointer(unwind_arch_native(), &sample->regs);
	if (base->address && is_in_copy(base, sample->stack, offset))
		return (u32)offset + KEPT_ABOVE_BASE;
	if (++base->misses % ASK_AGAIN_EVERY == ASK_AFTER_MISSES)
		process_stack_start(base->pid, &base->address, &base->first_argument);
	return sample->stack.size;
}
