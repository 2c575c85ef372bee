/* What each architecture provides. Its own state follows a struct disassembler. */
#pragma once

#include "tpprof/disasm/disasm.h"

struct disassembler {
	bool (*decode)(struct disassembler *self, const u8 *bytes, size_t size,
		       struct instruction *instruction);
	void (*print)(struct disassembler *self, const u8 *bytes,
		      const struct instruction *instruction, struct outbuf *out);
	void (*release)(struct disassembler *self); /* may be NULL */
};

MUST_CHECK struct error *x86_disassembler_new(bool is_64_bit, struct disassembler **result);
MUST_CHECK struct error *arm64_disassembler_new(bool with_text, struct disassembler **result);
