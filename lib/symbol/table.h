/* Symbols by address, with the choice among aliases. Ready when zeroed. */
#pragma once

#include "ranges.h"

#define SMALLEST_PAGE 4096

/* Most preferred first. */
enum binding {
	BINDING_GLOBAL,
	BINDING_WEAK,
	BINDING_LOCAL,
	BINDING_MARKER, /* an obsolete version, or a label that the linker made */
};

struct table_symbol {
	const char *name; /* borrowed and still mangled; NULL only ends the symbol before it */
	u64 start, end;
	enum binding binding;
	bool unsized; /* it runs to the next symbol, and @end is only a limit */
};

struct symbol_table {
	VEC(struct table_symbol) symbols;
	struct ranges ranges;
};

void table_add(struct symbol_table *table, const struct table_symbol *symbol);
/* The innermost symbol that contains @address, under the name that people know it by. */
bool table_find(struct symbol_table *table, u64 address, struct table_symbol *found);
/* Takes linear time. */
const struct table_symbol *table_find_name(const struct symbol_table *table, const char *name);
void table_release(struct symbol_table *table);
