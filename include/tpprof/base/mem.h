/*
 * Allocation that cannot fail. Sizes that come from a file are checked against a stated limit
 * before they get here, so running out is the machine's state and not the input's fault.
 */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "tpprof/base/cleanup.h"
#include "tpprof/base/types.h"

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* The program defines this to report and exit. Without a definition, it aborts. */
_Noreturn void out_of_memory(void);

ALLOCATES void *mem_alloc(size_t size);
/* Zeroed. */
ALLOCATES void *mem_array(size_t count, size_t size);
ALLOCATES void *mem_resize(void *memory, size_t count, size_t size);
ALLOCATES void *mem_dup(const void *memory, size_t size);
ALLOCATES char *mem_strndup(const char *text, size_t length);
ALLOCATES PRINTF_LIKE(1) char *mem_printf(const char *format, ...);
ALLOCATES char *mem_vprintf(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0)));
/* NULL gives NULL. */
char *mem_strdup(const char *text);

/* One zeroed object. */
#define mem_new(type) ((type *)mem_array(1, sizeof(type)))
