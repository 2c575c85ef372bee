/* Unwinds with hostile code, CFI, registers, stack bytes and kernel chain, on each machine. */
#include "tests/unit/tiny_program.h"
#include "tpprof/base/cursor.h"

#define FUNCTIONS 4
#define FUNCTION_SIZE 64
#define WORDS_MAX 96

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Mostly addresses that lead somewhere, since random ones end a walk at once. */
static u64 read_word(struct cursor *in)
{
	u64 choice = cursor_u8(in), value = cursor_u8(in);

	switch (choice % 8) {
	case 0 ... 2:
		return TINY_CODE + value;
	case 3 ... 4:
		return TINY_STACK + 4 * value;
	case 5:
		return TINY_GENERATED + value;
	case 6:
		return value;
	default:
		return cursor_u64(in);
	}
}

static struct cursor read_part(struct cursor *in, size_t longest)
{
	size_t size = cursor_u8(in) % (longest + 1);

	return cursor_part(in, MIN(size, in->left));
}

static void read_program(struct cursor *in, struct tiny_program *program)
{
	program->arch = UNWIND_X86_64 + cursor_u8(in) % 3;
	program->entry = TINY_CODE + 2 * cursor_u8(in);
	for (size_t i = 0; i < FUNCTIONS; i++) {
		struct cursor code = read_part(in, FUNCTION_SIZE), cfi = read_part(in, 31);

		if (code.left)
			memcpy(program->code + i * FUNCTION_SIZE, code.at, code.left);
		if (cfi.left)
			tiny_add_fde(program, TINY_CODE + i * FUNCTION_SIZE, FUNCTION_SIZE, cfi.at,
				     cfi.left);
	}
	/* Damage to the section's own structure. */
	for (int count = cursor_u8(in) % 4; count && program->eh_frame.size; count--) {
		size_t at = cursor_u8(in) % program->eh_frame.size;

		program->eh_frame.data[at] = (char)cursor_u8(in);
	}
	tiny_load(program);
}

static void read_sample(struct cursor *in, struct unwind_input *input, u64 *values, u64 *chain)
{
	bool is_arm64 = input->arch == UNWIND_ARM64;
	size_t word = input->arch == UNWIND_I386 ? 4 : 8;
	struct outbuf stack = { 0 };

	for (int i = 0; i < __builtin_popcountll(input->regs.mask); i++)
		values[i] = read_word(in);
	values[is_arm64 ? 31 : 7] = TINY_STACK;
	input->regs.values = values;
	input->in_kernel = cursor_u8(in) & 1;
	input->max_frames = 1 + cursor_u8(in) % WORDS_MAX;
	input->chain = chain;
	input->chain_length = cursor_u8(in) % 8;
	chain[0] = values[is_arm64 ? 32 : 8];
	for (u32 i = 1; i < input->chain_length; i++)
		chain[i] = read_word(in);
	while (in->left && stack.size < WORDS_MAX * word)
		out_bytes(&stack, &(u64){ read_word(in) }, word);
	/* Exactly as long as it says, so that a sanitizer sees any read beyond. */
	input->stack = (struct byte_span){ mem_dup(out_cstr(&stack), stack.size), (u32)stack.size };
	input->stack_room = 512;
	out_release(&stack);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	struct unwinder *unwinder = unwinder_new();
	struct tiny_program program = { 0 };
	u64 values[33] = { 0 }, chain[8], *first, *again;
	struct unwind_input input;
	u32 count, count_again;
	enum stack_cut cut;

	read_program(&in, &program);
	input = tiny_input(&program);
	read_sample(&in, &input, values, chain);
	first = mem_array(input.max_frames, sizeof(u64));
	again = mem_array(input.max_frames, sizeof(u64));

	/* The second time, every rule comes from the table. */
	cut = unwind(unwinder, &input, first, &count);
	if (cut >= STACK_CUT_COUNT || unwind(unwinder, &input, again, &count_again) != cut ||
	    count != count_again || memcmp(first, again, count * sizeof(u64)) != 0)
		abort();
	unwind_blocked(unwinder, &input,
		       &(struct blocked_record){ .sp = TINY_STACK,
						 .ip = chain[0],
						 .stack = input.stack.data,
						 .stack_size = input.stack.size },
		       again, &count);

	free(first);
	free(again);
	free((void *)input.stack.data);
	unwinder_free(unwinder);
	tiny_release(&program);
	return 0;
}
