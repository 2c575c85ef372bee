/* A process whose one binary is made up on the spot, from given code and CFI. */
#pragma once

#include "tpprof/symbol/binary.h"
#include "tpprof/unwind/unwind.h"

#define TINY_CODE 0x401000 /* where the code is loaded */
#define TINY_CODE_SIZE 0x1000
#define TINY_GENERATED 0x900000 /* a page of anonymous code */
#define TINY_STACK 0x7ff00000

struct tiny_program {
	enum unwind_arch arch;
	u8 code[TINY_CODE_SIZE];
	struct outbuf eh_frame;
	u64 entry;

	int fd;
	struct binaries *binaries;
	struct binary *binary;
};

/*
 * Describes @size bytes from @address. The FDE's CIE sets up a function's first instruction, with
 * a code alignment of 1 and a data alignment of minus one word.
 */
void tiny_add_fde(struct tiny_program *program, u64 address, u32 size, const void *instructions,
		  size_t length);
/* Writes the ELF file, which has no .eh_frame_hdr. */
void tiny_load(struct tiny_program *program);
void tiny_release(struct tiny_program *program);
/* All but the registers and the stack. */
struct unwind_input tiny_input(struct tiny_program *program);
