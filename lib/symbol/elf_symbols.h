/* The symbols of an ELF image. Names are borrowed from it. */
#pragma once

#include "image.h"
#include "table.h"

/*
 * Adds the code symbols of the image's SHT_SYMTAB or SHT_DYNSYM; false if it has no such table.
 * Those of a kernel module get their distance from the start of its text.
 */
bool elf_symbols_add(struct symbol_table *table, const struct image *image, u32 section_type);

/* The same for the variables that have a size. */
bool elf_variables_add(struct symbol_table *table, const struct image *image, u32 section_type);

bool image_is_go(const struct image *image);
/* Adds nothing unless the image was built by Go 1.18 or later. */
void go_symbols_add(struct symbol_table *symbols, const struct image *image);

/* The image inside .gnu_debugdata (MiniDebugInfo), for the caller to free; or NULL. */
struct image *elf_embedded_symbols(const struct image *image);

/* False where the unwind tables show that @address is in another function than @symbol's start. */
bool elf_label_reaches(struct image *image, const struct table_symbol *symbol, u64 address);

/*
 * The PLT entry at @address, under the name of its target; for other code in a PLT the name is
 * NULL. @table names the targets that are indirect functions. False outside a PLT.
 */
bool elf_plt_entry(struct image *image, struct symbol_table *table, u64 address,
		   struct table_symbol *entry);
