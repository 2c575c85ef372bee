/* The register tables. */
#include "machine.h"

#include <elf.h>

#include "tpprof/base/words.h"

#define NONE REGISTER_NONE
#define BIT REGISTER_BIT

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};
enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};
enum {
	X19 = 19,
	X29 = 29,
	X30,
	ARM64_SP,
	ARM64_PC
};

/* clang-format off */
static const struct machine x86_64 = {
	.elf_machine = EM_X86_64, .word_size = 8, .is_x86 = true, .code_mask = ~0ULL,
	.sp = RSP, .fp = RBP, .pc = RIP, .link = NONE, .result = RAX,
	.callee_saved = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
	.syscall_arguments = { RDI, RSI, RDX, R10, R8, R9 },
	.perf_count = 24,
	.from_perf = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP,
		       NONE, NONE, NONE, NONE, NONE, NONE, NONE, /* flags and segments */
		       R8, R9, R10, R11, R12, R13, R14, R15 },
	.signal_returns = {
		/* mov $15, %rax; syscall */
		{ { 9, { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 } }, 40 },
		/* mov $15, %eax; syscall */
		{ { 7, { 0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05 } }, 40 },
	},
	.context_count = 17,
	.context_order = { R8, R9, R10, R11, R12, R13, R14, R15,
			   RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP },
	.context_exit = { 3, { 0x48, 0x89, 0xdc } }, /* mov %rbx, %rsp */
};

static const struct machine x86_32 = {
	.elf_machine = EM_386, .word_size = 4, .is_x86 = true, .code_mask = UINT32_MAX,
	.sp = ESP, .fp = EBP, .pc = EIP, .link = NONE, .result = EAX,
	.callee_saved = BIT(EBX) | BIT(EBP) | BIT(ESI) | BIT(EDI),
	/* The sixth is on the stack when the call goes through the vDSO. */
	.syscall_arguments = { EBX, ECX, EDX, ESI, EDI, NONE },
	.perf_count = 9,
	.from_perf = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP },
	.signal_returns = {
		/* pop %eax; mov $119, %eax; int $0x80 */
		{ { 8, { 0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80 } }, 20 },
		/* mov $173, %eax; int $0x80 */
		{ { 7, { 0xb8, 0xad, 0, 0, 0, 0xcd, 0x80 } }, 176 },
	},
	.context_count = 11,
	.context_order = { EDI, ESI, EBP, ESP, EBX, EDX, ECX, EAX, NONE, NONE, EIP },
	.context_exit = { 3, { 0x8d, 0x24, 0x9c } }, /* lea (%esp,%ebx,4), %esp */
};

#define ARM64_IN_ORDER { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, \
			 20, 21, 22, 23, 24, 25, 26, 27, 28, X29, X30, ARM64_SP, ARM64_PC }

static const struct machine arm64 = {
	.elf_machine = EM_AARCH64, .word_size = 8, .code_mask = BIT(48) - 1,
	.sp = ARM64_SP, .fp = X29, .pc = ARM64_PC, .link = X30, .result = 0,
	.callee_saved = BIT(X30) - BIT(X19), .lost_in_call = BIT(X30),
	.syscall_arguments = { NONE, 1, 2, 3, 4, 5 },
	.perf_count = 33,
	.from_perf = ARM64_IN_ORDER,
	.signal_returns = {
		/* mov x8, #139; svc #0 */
		{ { 8, { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 } }, 312 },
	},
	.context_count = 33,
	.context_order = ARM64_IN_ORDER,
	.context_exit = { 4, { 0xe0, 0x03, 0x13, 0xaa } }, /* mov x0, x19 */
};
/* clang-format on */

const struct machine *machine_of(enum unwind_arch arch, u64 abi)
{
	switch (arch) {
	case UNWIND_X86_64:
		return abi == PERF_SAMPLE_REGS_ABI_32 ? &x86_32 : &x86_64;
	case UNWIND_I386:
		return &x86_32;
	case UNWIND_ARM64:
		return abi == PERF_SAMPLE_REGS_ABI_32 ? NULL : &arm64;
	default:
		return NULL;
	}
}

enum unwind_arch unwind_arch_named(const char *machine)
{
	if (!machine)
		return UNWIND_ARCH_UNKNOWN;
	if (!strcmp(machine, "x86_64") || !strcmp(machine, "amd64"))
		return UNWIND_X86_64;
	if (!strcmp(machine, "aarch64") || !strcmp(machine, "arm64"))
		return UNWIND_ARM64;
	if (machine[0] == 'i' && ends_with(machine, "86"))
		return UNWIND_I386;
	return UNWIND_ARCH_UNKNOWN;
}

enum unwind_arch unwind_arch_of_perf_mask(u64 mask)
{
	if (mask == 0xff0fff)
		return UNWIND_X86_64;
	return mask == BIT(arm64.perf_count) - 1 ? UNWIND_ARM64 : UNWIND_ARCH_UNKNOWN;
}

enum unwind_arch unwind_arch_native(void)
{
#if defined(__x86_64__)
	return UNWIND_X86_64;
#elif defined(__i386__)
	return UNWIND_I386;
#elif defined(__aarch64__)
	return UNWIND_ARM64;
#else
	return UNWIND_ARCH_UNKNOWN;
#endif
}

u64 unwind_register_mask(enum unwind_arch arch)
{
	const struct machine *machine = machine_of(arch, PERF_SAMPLE_REGS_ABI_64);
	u64 mask = 0;

	for (u8 bit = 0; machine && bit < machine->perf_count; bit++)
		if (machine->from_perf[bit] != NONE)
			mask |= BIT(bit);
	return mask;
}

u64 unwind_link_mask(enum unwind_arch arch)
{
	return arch == UNWIND_ARM64 ? BIT(X30) : 0;
}

u64 unwind_stack_pointer(enum unwind_arch arch, const struct user_regs *regs)
{
	const struct machine *machine = machine_of(arch, regs->abi);
	const unaligned_u64 *value = regs->values;

	for (u8 bit = 0; machine && bit < machine->perf_count; bit++) {
		if (!(regs->mask & BIT(bit)))
			continue;
		if (machine->from_perf[bit] == machine->sp)
			return *value;
		value++;
	}
	return 0;
}
