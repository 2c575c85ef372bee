/* Which code is FRAME_RUNTIME. */
#pragma once

#include <stdbool.h>

/* The source @file may be NULL. */
bool is_runtime_code(const char *dso, const char *name, const char *file);
/* The same for a Python or Java function: whether it is of the standard library. */
bool is_language_library(const char *dso, const char *name, const char *file);
bool is_python_interpreter(const char *dso);
