/* The parts of a binary that rules are made from. Addresses are those of the ELF file's tables. */
#pragma once

#include "machine.h"
#include "tpprof/symbol/elf.h"

struct code {
	const u8 *bytes;
	u64 address, size;
};

/* One row of a search table in the layout of .eh_frame_hdr, relative to .eh_frame. */
struct fde_entry {
	s32 start, fde;
};

struct code_image {
	struct binary *binary;
	const struct machine *machine;
	Elf *elf;
	Dwarf_CFI *eh_frame;
	VEC(struct code) segments; /* the executable ones */
	u64 entry;
	bool is_program; /* not a library, whose entry point may be any function */
	bool is_go;

	/* Loaded when first needed. */
	bool tried_debug_frame, tried_fde_table, tried_function_starts;
	Dwarf_CFI *debug_frame;
	struct code eh_frame_bytes;
	VEC(struct fde_entry) fde_table;
	VEC(u64) function_starts;
};

/* NULL if @binary cannot be read, or is not for @machine. */
struct code_image *code_image_new(struct binary *binary, const struct machine *machine);
void code_image_free(struct code_image *image);
/* False once the file has been overwritten, after which it must not be read. */
bool code_image_is_intact(struct code_image *image);

/* The row of CFI at @address, for the caller to free; or NULL. */
Dwarf_Frame *code_image_cfi_row(struct code_image *image, u64 address);
/* Fills @eh_frame_bytes and @fde_table, whether or not the file has an index. False if empty. */
bool code_image_load_fde_table(struct code_image *image);

/* From @address to the end of its segment: empty if there is no code there. */
struct code code_image_at(const struct code_image *image, u64 address);
bool code_image_matches(const struct code_image *image, u64 address,
			const struct code_pattern *pattern);
bool code_image_is_plt(const struct code_image *image, u64 address);
