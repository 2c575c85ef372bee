/* The BPF programs that the kernel has loaded. Without CAP_SYS_ADMIN there seem to be none. */
#pragma once

#include "tpprof/base/types.h"

/* The lowest id above @id, or 0. */
u32 bpf_next_program(u32 id);

typedef void bpf_function_fn(void *context, u32 program, u64 start, u32 size, const char *name);

/* Calls @found for each compiled function of the program @id, by its name in kallsyms. */
void bpf_list_functions(u32 id, bpf_function_fn *found, void *context);
