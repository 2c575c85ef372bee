/* The ELF image behind a binary, for those who need more than names: unwinding and decoding. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "tpprof/symbol/binary.h"

/*
 * The file or vDSO that was mapped, whole and in memory, so that elf_rawfile() works; or NULL, with
 * a notice. It belongs to @binary. A file can be overwritten while it is being recorded, and then
 * this turns NULL for good: ask again before reading more of it.
 */
Elf *binary_elf(struct binary *binary);
/* Its first section of that name with bytes in the file, or NULL. @header may be NULL. */
Elf_Scn *binary_section(struct binary *binary, const char *name, GElf_Shdr *header);
bool binary_is_go(struct binary *binary);

/*
 * Its unwind tables, which belong to @binary; the second may come from its debug file. NULL if the
 * section is missing or damaged. Ask once: the whole of it is checked.
 */
Dwarf_CFI *binary_eh_frame(struct binary *binary);
Dwarf_CFI *binary_debug_frame(struct binary *binary);

/* From an offset to the address that the ELF file's own tables use. */
bool binary_address(struct binary *binary, u64 offset, u64 *address);

/* The build id of the ELF file open as @fd; its size is 0 if there is none. */
struct build_id build_id_of_file(int fd);
/* That of the running kernel, or of its loaded @module ("ext4") if that is not NULL. */
struct build_id build_id_of_kernel(const char *module);
/* That of this process's vDSO. */
struct build_id build_id_of_vdso(void);
