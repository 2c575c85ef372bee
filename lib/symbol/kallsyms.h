/* The kernel's own list of its symbols. The kernel is slow to print it, so it is read as needed. */
#pragma once

#include "table.h"

struct kallsyms;

/* Takes over @fd. */
struct kallsyms *kallsyms_new(int fd);
void kallsyms_free(struct kallsyms *kallsyms);

/* Where "_text" or "_stext" is. 0 if addresses are hidden from this user. */
u64 kallsyms_anchor(struct kallsyms *kallsyms, const char *name);
/* Looks in @module, or in the kernel proper if that is NULL. A module's last symbol has no end. */
bool kallsyms_find(struct kallsyms *kallsyms, const char *module, u64 address,
		   struct table_symbol *found);
