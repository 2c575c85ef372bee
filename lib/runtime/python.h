/*
 * CPython. While recording, python_watch.c tells the BPF program which processes run it and passes
 * on the walks; python.c then gives each sample its walk, and merges that into the native stack.
 */
#pragma once

#include "tpprof/abi/records.h"
#include "tpprof/base/error.h"
#include "tpprof/bpf/python_walk.h"

/* python_interpreter.c */
/* Going by its name alone. */
bool python_may_be_interpreter(const struct mmap_record *mmap);
/* Leaves process->runtime 0 if it is no interpreter. An error is for one that cannot be walked. */
MUST_CHECK struct error *python_inspect(const struct mmap_record *mmap,
					struct python_process *process);

/* python_code.c */
/* As UTF-8, for the caller to free; or NULL. */
char *python_text_decode(const struct python_text *text);
/* The line of an instruction, from a code object's table; 0 if it has none. */
u32 python_line(u32 minor, const u8 *bytes, size_t size, u32 first_line, s32 instruction);
