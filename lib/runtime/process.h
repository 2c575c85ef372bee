/* Looking into a running process, without stopping it. */
#pragma once

#include <gelf.h>

#include "tpprof/abi/records.h"
#include "tpprof/base/error.h"

/* All of it, or false with errno set. It takes the right to ptrace @pid. */
bool process_read(s32 pid, void *to, size_t size, u64 address);

/* The ELF file behind one of its mappings. */
struct mapped_elf {
	int fd;
	Elf *elf;
	u64 bias; /* from an address in the file's tables to the process's */
};

/* False if the file is gone, has been replaced, or is not a 64-bit ELF file. */
bool mapped_elf_open(struct mapped_elf *file, const struct mmap_record *mmap);
void mapped_elf_close(struct mapped_elf *file);

#define SYMBOL_IMPORTED 1

/* For each of @names, its address in the process; or SYMBOL_IMPORTED; or 0 if it is unknown. */
void mapped_elf_find(const struct mapped_elf *file, const char *const *names, size_t count,
		     u64 *addresses);
/* What the file has for an @address in the process: the first value of a variable. */
bool mapped_elf_read(const struct mapped_elf *file, void *to, size_t size, u64 address);
