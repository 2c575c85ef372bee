/* The kernel refuses with a bare errno. These find the cause, and the least-privileged remedy. */
#pragma once

#include "tpprof/kernel/kernel.h"

/* Why kernel_open() of the event called @name gave -@errnum, which the error keeps. */
MUST_CHECK struct error *explain_open(struct kernel *kernel, int errnum, const char *name,
				      const struct perf_event_attr *attr, struct slot slot);
/* Why a ring of @size bytes, one of @count, could not be mapped. */
MUST_CHECK struct error *explain_mmap(int errnum, size_t size, size_t count);

/* Whether a failed open means that the machine has no such counter, whoever asks. */
bool open_unsupported(int errnum, const struct perf_event_attr *attr);

/* Why /proc/kallsyms does not show the kernel's addresses to this process. */
MUST_CHECK struct error *explain_hidden_symbols(void);
/* An error if the kernel is locked down so far that it refuses tracing; else NULL. */
MUST_CHECK struct error *explain_lockdown(void);

/* For the caller to free: @before, then the command that gives this very program @capabilities. */
char *setcap_advice(const char *before, const char *capabilities);
