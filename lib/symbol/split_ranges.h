/*
 * The addresses of a function in a split unit. They are indexes into a table that stayed with the
 * skeleton, and libdw follows them only for a unit that it has opened by itself.
 */
#pragma once

#include "split_units.h"

typedef void code_range_fn(void *context, u64 start, u64 end);

/* Calls @found for each range of code of @die. */
void split_ranges_of(const struct split_unit *unit, Dwarf_Die *die, code_range_fn *found,
		     void *context);
