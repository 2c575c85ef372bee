/* The unwinder on made-up programs and stacks: splicing, reasons for a cut, and arm64. */
#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tiny_program.h"

/* Functions, by the return address in each. */
#define ROOT (TINY_CODE + 0x010)
#define LEAF (TINY_CODE + 0x110)   /* no frame */
#define FRAMED (TINY_CODE + 0x210) /* a frame pointer */
#define FRAMED_TOO (TINY_CODE + 0x218)
#define FRAMELESS (TINY_CODE + 0x310) /* 16 bytes, with the return address */
#define SPECIAL (TINY_CODE + 0x410)   /* left to each test */
#define GENERATED (TINY_GENERATED + 0x10)
#define SLOT(index) (TINY_STACK + 8 * (index))

/* Indexes of a sample's values. */
enum {
	X86_FP = 6,
	X86_SP,
	X86_PC,
	ARM64_FP = 29,
	ARM64_LINK,
	ARM64_SP,
	ARM64_PC
};

struct fixture {
	struct tiny_program program;
	struct unwinder *unwinder;
	struct unwind_input input;
	u64 values[33];
	u64 stack[128];
	u64 ips[64];
	u32 count;
};

#define BYTES(...) (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ })
#define WORDS(...) (const u64[]){ __VA_ARGS__ }, ARRAY_SIZE(((const u64[]){ __VA_ARGS__ }))

static void describe(struct fixture *f, u64 function, const u8 *instructions, size_t length)
{
	tiny_add_fde(&f->program, function - 0x10, 0x40, instructions, length);
}

static void set_stack(struct fixture *f, const u64 *words, size_t count)
{
	memcpy(f->stack, words, count * sizeof(u64));
	f->input.stack = (struct byte_span){ (const u8 *)f->stack, (u32)(count * sizeof(u64)) };
	f->input.stack_room = f->input.stack.size;
}

static void set_chain(struct fixture *f, const u64 *chain, size_t count)
{
	f->input.chain = chain;
	f->input.chain_length = (u32)count;
}

static struct fixture *fixture_new(enum unwind_arch arch)
{
	struct fixture *f = mem_new(struct fixture);

	f->program.arch = arch;
	f->unwinder = unwinder_new();
	f->input = tiny_input(&f->program);
	f->input.regs.values = f->values;
	f->input.max_frames = ARRAY_SIZE(f->ips);
	return f;
}

static int set_up_x86(void **state)
{
	static const u64 calls[] = { ROOT, FRAMED, FRAMED_TOO, FRAMELESS, SPECIAL };
	struct fixture *f = *state = fixture_new(UNWIND_X86_64);

	memset(f->program.code, 0xcc, TINY_CODE_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		memcpy(f->program.code + (calls[i] - TINY_CODE - 2), BYTES(0xff, 0xd0));
	describe(f, ROOT, BYTES(DW_CFA_undefined, 16));
	describe(f, LEAF, BYTES(DW_CFA_nop));
	describe(f, FRAMED, BYTES(DW_CFA_def_cfa, 6, 16, DW_CFA_offset | 6, 2));
	describe(f, FRAMELESS, BYTES(DW_CFA_def_cfa_offset, 16));
	f->values[X86_PC] = LEAF;
	f->values[X86_SP] = TINY_STACK;
	return 0;
}

static int set_up_arm64(void **state)
{
	struct fixture *f = *state = fixture_new(UNWIND_ARM64);

	memcpy(f->program.code + (FRAMED - TINY_CODE - 4), BYTES(0, 0, 0x3f, 0xd6)); /* blr x0 */
	describe(f, ROOT, BYTES(DW_CFA_undefined, 30));
	describe(f, LEAF, BYTES(DW_CFA_nop));
	/* As gcc has it: the record at the bottom of the frame, and the CFA by sp. */
	describe(f, FRAMED,
		 BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 32,
		       DW_CFA_offset | 29, 4, DW_CFA_offset | 30, 3));
	f->values[ARM64_PC] = LEAF;
	f->values[ARM64_SP] = TINY_STACK;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	unwinder_free(f->unwinder);
	tiny_release(&f->program);
	free(f);
	return 0;
}

static void expect(struct fixture *f, enum stack_cut cut, const u64 *ips, size_t count)
{
	if (!f->program.binary)
		tiny_load(&f->program);
	assert_int_equal(unwind(f->unwinder, &f->input, f->ips, &f->count), cut);
	assert_int_equal(f->count, count);
	assert_memory_equal(f->ips, ips, count * sizeof(u64));
}

static void test_the_frame_limit_is_exact(void **state)
{
	struct fixture *f = *state;

	set_stack(f, WORDS(FRAMELESS, 0, ROOT));
	f->input.max_frames = 3;
	expect(f, STACK_WHOLE, WORDS(LEAF, FRAMELESS, ROOT));
	f->input.max_frames = 2;
	expect(f, STACK_CUT_DEPTH, WORDS(LEAF, FRAMELESS));
}

static void test_each_cut_has_its_reason(void **state)
{
	struct fixture *f = *state;

	set_stack(f, WORDS(FRAMELESS, 0));
	expect(f, STACK_CUT_COPY_FULL, WORDS(LEAF, FRAMELESS));
	f->input.stack_room = 4096;
	expect(f, STACK_CUT_UNTOUCHED, WORDS(LEAF, FRAMELESS));
	set_stack(f, WORDS(FRAMELESS, 0, 0x123456));
	expect(f, STACK_CUT_NO_BINARY, WORDS(LEAF, FRAMELESS));
	set_stack(f, WORDS(FRAMELESS, 0, 0));
	expect(f, STACK_CUT_BAD_FRAME, WORDS(LEAF, FRAMELESS));
	/* A null frame pointer is no root. */
	set_stack(f, WORDS(GENERATED, 0, ROOT));
	expect(f, STACK_CUT_NO_RULES, WORDS(LEAF, GENERATED));
	f->input.stack.size = f->input.stack_room = 0;
	expect(f, STACK_CUT_BYTES_DROPPED, WORDS(LEAF));
	set_chain(f, WORDS(LEAF, FRAMED, ROOT, 0x55));
	expect(f, STACK_CUT_BYTES_DROPPED, WORDS(LEAF, FRAMED, ROOT));
}

static void test_a_frame_pointer_that_loops_ends(void **state)
{
	struct fixture *f = *state;

	f->values[X86_FP] = SLOT(1);
	set_stack(f, WORDS(FRAMED, SLOT(1), FRAMED));
	expect(f, STACK_CUT_BAD_FRAME, WORDS(LEAF, FRAMED, FRAMED));
}

static void test_a_task_without_memory_has_no_user_frames(void **state)
{
	struct fixture *f = *state;

	f->input.in_kernel = true;
	f->input.stack_room = 4096;
	expect(f, STACK_CUT_UNTOUCHED, WORDS(LEAF));
	f->values[X86_PC] = 0x123456;
	expect(f, STACK_WHOLE, f->stack, 0);
	f->input.stack_room = 0;
	expect(f, STACK_WHOLE, f->stack, 0);
	f->input.regs = (struct user_regs){ 0 };
	expect(f, STACK_WHOLE, f->stack, 0);
}

/* The kernel's chain lacks the leaf's caller, and FRAMED is in it more than once. */
static void test_splicing_picks_the_right_round_of_a_recursion(void **state)
{
	struct fixture *f = *state;

	f->values[X86_FP] = SLOT(1);
	set_stack(f, WORDS(FRAMED, SLOT(3), FRAMED, SLOT(5), FRAMED));
	set_chain(f, WORDS(LEAF, FRAMED, FRAMED, FRAMED, FRAMED_TOO, ROOT));
	expect(f, STACK_WHOLE, WORDS(LEAF, FRAMED, FRAMED, FRAMED, FRAMED, FRAMED_TOO, ROOT));
	assert_int_equal(unwinder_counts(f->unwinder).by_kernel_chain, 3);
}

static void test_splicing_refuses_a_chain_that_differs(void **state)
{
	struct fixture *f = *state;

	f->values[X86_FP] = SLOT(1);
	set_stack(f, WORDS(FRAMED, SLOT(3), FRAMED));
	set_chain(f, WORDS(LEAF, FRAMED_TOO, FRAMED, ROOT));
	expect(f, STACK_CUT_COPY_FULL, WORDS(LEAF, FRAMED, FRAMED));
}

/* After such a frame, the chain's next entry is its caller's caller. */
static void test_splicing_stops_at_a_frame_without_a_pointer(void **state)
{
	struct fixture *f = *state;

	f->values[X86_FP] = SLOT(1);
	set_stack(f, WORDS(FRAMED));
	set_chain(f, WORDS(LEAF, FRAMELESS, ROOT));
	expect(f, STACK_CUT_COPY_FULL, WORDS(LEAF, FRAMED, FRAMELESS));
	set_stack(f, WORDS(FRAMELESS));
	expect(f, STACK_CUT_COPY_FULL, WORDS(LEAF, FRAMELESS));
}

static void test_a_missing_binary_is_never_whole(void **state)
{
	struct fixture *f = *state;

	tiny_load(&f->program);
	f->program.binary =
		binaries_get(f->program.binaries, &(struct binary_id){ .path = "/gone" });
	f->values[X86_FP] = SLOT(1);
	set_stack(f, WORDS(FRAMED, 0, ROOT));
	expect(f, STACK_CUT_NO_BINARY, WORDS(LEAF, ROOT));
}

static void test_libunwind_takes_a_hard_expression(void **state)
{
	struct fixture *f = *state;

	/* CFA = rsp + 8 * rbx */
	describe(f, SPECIAL,
		 BYTES(DW_CFA_def_cfa_expression, 7, DW_OP_breg7, 0, DW_OP_breg3, 0, DW_OP_lit8,
		       DW_OP_mul, DW_OP_plus));
	f->values[1] = 3;
	set_stack(f, WORDS(SPECIAL, 0, 0, FRAMELESS, 0, ROOT));
	if (unwind_arch_native() != UNWIND_X86_64)
		return;
	expect(f, STACK_WHOLE, WORDS(LEAF, SPECIAL, FRAMELESS, ROOT));
	assert_int_equal(unwinder_counts(f->unwinder).by_libunwind, 1);
	f->values[1] = 30;
	expect(f, STACK_CUT_COPY_FULL, WORDS(LEAF, SPECIAL));
}

static void test_an_expression_that_loops_ends(void **state)
{
	struct fixture *f = *state;

	describe(f, SPECIAL, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff));
	set_stack(f, WORDS(SPECIAL, ROOT));
	expect(f, STACK_CUT_NO_RULES, WORDS(LEAF, SPECIAL));
}

static void test_arm64_leaf_and_signed_return_address(void **state)
{
	struct fixture *f = *state;

	f->values[ARM64_LINK] = FRAMED;
	set_stack(f, WORDS(0, FRAMED_TOO | 0x2aULL << 48, 0, 0, 0, ROOT, 0, 0));
	expect(f, STACK_WHOLE, WORDS(LEAF, FRAMED, FRAMED_TOO, ROOT));
}

static void test_arm64_finds_sp_again_after_generated_code(void **state)
{
	struct fixture *f = *state;

	f->values[ARM64_LINK] = GENERATED;
	f->values[ARM64_FP] = SLOT(0);
	set_stack(f, WORDS(SLOT(6), FRAMED, 1, 1, 1, 1, 0, FRAMED_TOO, 0, 0, 0, ROOT));
	expect(f, STACK_WHOLE, WORDS(LEAF, GENERATED, FRAMED, FRAMED_TOO, ROOT));
}

/* With 39 bits of address, the signature reaches into what is address on other kernels. */
static void test_arm64_signatures_on_a_narrow_kernel(void **state)
{
	const u64 signature = 0x5aa5ULL << 39;
	struct fixture *f = *state;

	f->values[ARM64_LINK] = FRAMED | signature;
	set_stack(f, WORDS(0, FRAMED_TOO | signature, 0, 0, 0, ROOT | 1ULL << 39, 0, 0));
	expect(f, STACK_WHOLE, WORDS(LEAF, FRAMED, FRAMED_TOO, ROOT));
	/* A stack that high up shows that the kernel has all 48. */
	f->values[ARM64_SP] = 0xffff00000000;
	expect(f, STACK_CUT_NO_BINARY, WORDS(LEAF));
}

/* A function without CFI, at SPECIAL. */
static const u32 arm64_function[] = {
	0xd503233f, /* paciasp */
	0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
	0x910003fd, /* mov x29, sp */
	0xb4000060, /* cbz x0, 1f */
	0x97ffffff, /* bl to a function that never returns */
	0xd4200000, /* brk #0 */
	0xa8c27bfd, /* 1: ldp x29, x30, [sp], #32 */
	0xd50323bf, /* autiasp */
	0xd65f03c0, /* ret */
};

static void test_arm64_code_without_cfi_at_every_step(void **state)
{
	static const struct {
		int instruction;
		bool has_frame, walk_skips_caller;
	} steps[] = { { 0, false, true }, { 1, false, true }, { 2, true, true }, { 3, true, false },
		      { 6, true, false }, { 7, false, true }, { 8, false, true } };
	struct fixture *f = *state;

	memcpy(f->program.code + (SPECIAL - TINY_CODE), arm64_function, sizeof(arm64_function));
	f->values[ARM64_LINK] = FRAMED | 0x2aULL << 48;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		u64 pc = f->values[ARM64_PC] = SPECIAL + 4 * steps[i].instruction, caller = 0;

		if (steps[i].has_frame)
			set_stack(f, WORDS(0, FRAMED, 0, 0, 0, ROOT, 0, 0));
		else
			set_stack(f, WORDS(0, ROOT, 0, 0));
		expect(f, STACK_WHOLE, WORDS(pc, FRAMED, ROOT));
		assert_int_equal(unwind_caller_from_link(f->unwinder, &f->input, pc, &caller),
				 steps[i].walk_skips_caller);
		assert_int_equal(caller, steps[i].walk_skips_caller ? FRAMED : 0);
	}
}

static void test_arm64_signal_frame(void **state)
{
	enum {
		REGISTERS = 39,
		END = 80
	};
	u64 stack[END + 4] = { [REGISTERS + ARM64_LINK] = FRAMED,
			       [REGISTERS + ARM64_SP] = SLOT(END),
			       [REGISTERS + ARM64_PC] = LEAF + 4,
			       [END + 1] = ROOT };
	struct fixture *f = *state;

	memcpy(f->program.code + (SPECIAL - TINY_CODE),
	       BYTES(0x68, 0x11, 0x80, 0xd2, 1, 0, 0, 0xd4));
	f->values[ARM64_LINK] = SPECIAL;
	set_stack(f, stack, ARRAY_SIZE(stack));
	expect(f, STACK_WHOLE, WORDS(LEAF, SPECIAL + 1, LEAF + 5, FRAMED, ROOT));
}

static void test_architectures_and_their_masks(UNUSED void **state)
{
	assert_int_equal(unwind_register_mask(unwind_arch_named("x86_64")), 0xff01ff);
	assert_int_equal(unwind_register_mask(unwind_arch_named("i686")), 0x1ff);
	assert_int_equal(unwind_register_mask(unwind_arch_named("aarch64")), 0x1ffffffffULL);
	assert_int_equal(unwind_register_mask(unwind_arch_named("armv7l")), 0);
	assert_int_equal(unwind_register_mask(unwind_arch_named(NULL)), 0);
}

#define X86(test) cmocka_unit_test_setup_teardown(test, set_up_x86, tear_down)
#define ARM64(test) cmocka_unit_test_setup_teardown(test, set_up_arm64, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		X86(test_the_frame_limit_is_exact),
		X86(test_each_cut_has_its_reason),
		X86(test_a_frame_pointer_that_loops_ends),
		X86(test_a_task_without_memory_has_no_user_frames),
		X86(test_splicing_picks_the_right_round_of_a_recursion),
		X86(test_splicing_refuses_a_chain_that_differs),
		X86(test_splicing_stops_at_a_frame_without_a_pointer),
		X86(test_a_missing_binary_is_never_whole),
		X86(test_libunwind_takes_a_hard_expression),
		X86(test_an_expression_that_loops_ends),
		ARM64(test_arm64_leaf_and_signed_return_address),
		ARM64(test_arm64_finds_sp_again_after_generated_code),
		ARM64(test_arm64_signatures_on_a_narrow_kernel),
		ARM64(test_arm64_code_without_cfi_at_every_step),
		ARM64(test_arm64_signal_frame),
		cmocka_unit_test(test_architectures_and_their_masks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
