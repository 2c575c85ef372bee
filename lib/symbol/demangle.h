/* From the linker's names to people's. */
#pragma once

#include "tpprof/base/intern.h"

/* Longer names are cut, and end in "...". */
#define NAME_LENGTH_MAX 4096

bool is_mangled(const char *name);
/* @name without its version and, for C++ and Rust, demangled without parameters or hash. */
const char *demangle(struct intern_table *strings, const char *name);
/* The first @length bytes of @name as they are, within NAME_LENGTH_MAX. */
const char *intern_name(struct intern_table *strings, const char *name, size_t length);
