/* Which code is FRAME_RUNTIME. */
#pragma once

#include <stdbool.h>

/* The source @file may be NULL. */
bool is_runtime_code(const char *dso, const char *name, const char *file);
