/* Instructions of both architectures, as their manuals encode them. */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tpprof/disasm/disasm.h"

#define START 0x1000

struct example {
	const char *bytes;
	u8 length;
	enum flow flow;
	u64 target;
	bool can_probe;
	const char *text;
};

static void check_examples(unsigned machine, const struct example *examples, size_t count)
{
	struct disassembler *disassembler;

	assert_null(disassembler_new(machine, true, &disassembler));
	for (const struct example *example = examples; example < examples + count; example++) {
		const u8 *bytes = (const u8 *)example->bytes;
		AUTO(out_release) struct outbuf text = { 0 };
		struct instruction found;

		assert_false(disassembler_decode(disassembler, bytes, example->length - 1U, START,
						 &found));
		assert_true(
			disassembler_decode(disassembler, bytes, example->length, START, &found));
		disassembler_print(disassembler, bytes, &found, &text);
		assert_string_equal(out_cstr(&text), example->text);
		assert_int_equal(found.flow, example->flow);
		assert_int_equal(found.target, example->target);
		assert_int_equal(found.can_probe, example->can_probe);
	}
	disassembler_free(disassembler);
}

static void x86(UNUSED void **state)
{
	static const struct example examples[] = {
		{ "\xc3", 1, FLOW_RETURN, 0, true, "ret" },
		{ "\x7f\xfc", 2, FLOW_BRANCH, START - 2, true, "jg 0xffe" },
		{ "\xe8\x0b\0\0\0", 5, FLOW_CALL, START + 16, true, "call 0x1010" },
		{ "\xff\xe0", 2, FLOW_JUMP, 0, true, "jmp *%rax" },
		{ "\xc5\xf8\x77", 3, FLOW_NEXT, 0, false, "vzeroupper" },
		{ "\xf0\xff\x07", 3, FLOW_NEXT, 0, false, "lock incl (%rdi)" },
		{ "\x66\x0f\x6f\x07", 4, FLOW_NEXT, 0, true, "movdqa (%rdi), %xmm0" },
		{ "\x0f\xb6\x07", 3, FLOW_NEXT, 0, true, "movzbl (%rdi), %eax" },
		{ "\x48\x83\x3f\x01", 4, FLOW_NEXT, 0, true, "cmpq $0x1, (%rdi)" },
		{ "\x0f\x94\x07", 3, FLOW_NEXT, 0, true, "sete (%rdi)" },
		{ "\x0f\x1f\x00", 3, FLOW_NEXT, 0, true, "nopl (%rax)" },
		{ "\xd9\x07", 2, FLOW_NEXT, 0, true, "flds (%rdi)" },
	};

	check_examples(EM_X86_64, examples, ARRAY_SIZE(examples));
}

static void arm64(UNUSED void **state)
{
	static const struct example examples[] = {
		{ "\x00\x04\x00\x91", 4, FLOW_NEXT, 0, true, "add x0, x0, #1" },
		{ "\xe0\xff\xff\xb5", 4, FLOW_BRANCH, START - 4, true, "cbnz x0, #0xffc" },
		{ "\x02\x00\x00\x94", 4, FLOW_CALL, START + 8, true, "bl #0x1008" },
		{ "\x20\x02\x1f\xd6", 4, FLOW_JUMP, 0, true, "br x17" },
		{ "\xc0\x03\x5f\xd6", 4, FLOW_RETURN, 0, true, "ret" },
		{ "\x01\x00\x00\xd4", 4, FLOW_NEXT, 0, false, "svc #0" },
	};

	check_examples(EM_AARCH64, examples, ARRAY_SIZE(examples));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(x86), cmocka_unit_test(arm64) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
