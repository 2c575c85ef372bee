/*
 * The table of functions that Go's runtime needs for its own tracebacks, and so keeps when it is
 * stripped. For each function it has a name, and tables that give the file, the line and the
 * inlined call at each instruction.
 */
#pragma once

#include "image.h"
#include "tpprof/base/intern.h"
#include "tpprof/symbol/binary.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words of the header, in order. */
enum {
	FUNCTION_COUNT,
	FILE_COUNT,
	TEXT_START,
	NAMES_OFFSET,
	UNITS_OFFSET,
	FILES_OFFSET,
	LINES_OFFSET,
	FUNCTIONS_OFFSET,
	HEADER_WORDS,
};

struct go_table {
	u64 address;
	struct cursor bytes;
	u32 magic;
	u8 instruction_size, word_size;
	u64 header[HEADER_WORDS];
};

static inline struct cursor skipping(struct cursor cursor, u64 offset)
{
	cursor_bytes(&cursor, offset);
	return cursor;
}

bool go_find_table(const struct image *image, struct go_table *table);

struct go_lines;

/* NULL unless @image has such a table. It borrows @image and @strings; release it with free(). */
struct go_lines *go_lines_new(const struct image *image, struct intern_table *strings);
/* As lines_find(), but the last frame has its name too. */
size_t go_lines_find(struct go_lines *lines, u64 address, struct source_frame **frames);
