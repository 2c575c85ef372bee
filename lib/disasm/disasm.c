/* Chooses the decoder for an architecture. */
#include <elf.h>

#include "machine.h"

struct error *disassembler_new(unsigned machine, bool with_text, struct disassembler **disassembler)
{
	if (machine == EM_X86_64 || machine == EM_386)
		return x86_disassembler_new(machine == EM_X86_64, disassembler);
	if (machine == EM_AARCH64)
		return arm64_disassembler_new(with_text, disassembler);
	return error_new("only the instructions of x86 and arm64 can be decoded");
}

void disassembler_free(struct disassembler *disassembler)
{
	if (disassembler && disassembler->release)
		disassembler->release(disassembler);
	free(disassembler);
}

bool disassembler_decode(struct disassembler *disassembler, const u8 *bytes, size_t size,
			 u64 address, struct instruction *instruction)
{
	*instruction = (struct instruction){ .address = address };
	return disassembler->decode(disassembler, bytes, size, instruction);
}

void disassembler_print(struct disassembler *disassembler, const u8 *bytes,
			const struct instruction *instruction, struct outbuf *out)
{
	disassembler->print(disassembler, bytes, instruction, out);
}
