/*
 * An ELF image as the loader sees it: segments and the dynamic table. Section headers are optional,
 * and a linker may merge a section into another, but these are always there. Addresses are those
 * of the file's own tables.
 */
#pragma once

#include "image.h"

/* From @address to the end of its segment; empty if the file has no bytes there. */
struct cursor image_bytes_at(const struct image *image, u64 address);
/* Takes a word of the image's own size. */
u64 image_take_word(const struct image *image, struct cursor *bytes);
/* The pointer stored at @address, which a linker may have left to a relocation. */
u64 image_pointer_at(const struct image *image, u64 address);

struct dynamic_symbols {
	Elf_Data *symbols, *versions; /* either may be NULL */
	struct cursor names;
};

struct dynamic_symbols image_dynamic_symbols(const struct image *image);
bool image_is_program(const struct image *image);
/* Whether the loader keeps the library at @path loaded for as long as the program @image runs. */
bool image_needs_library(const struct image *image, const char *path);
