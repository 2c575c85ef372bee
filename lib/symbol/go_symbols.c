/* The function table that Go's runtime needs for itself, and so keeps when it is stripped. */
#include "elf_symbols.h"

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

static struct cursor skipping(struct cursor cursor, u64 offset)
{
	cursor_bytes(&cursor, offset);
	return cursor;
}

static bool read_header(struct cursor in, u64 header[HEADER_WORDS])
{
	u32 magic = cursor_u32(&in);
	u8 word_size;

	cursor_bytes(&in, 3);
	word_size = cursor_u8(&in);
	for (int i = 0; i < HEADER_WORDS; i++)
		header[i] = word_size == 8 ? cursor_u64(&in) : cursor_u32(&in);
	/* Where the start of the text is left to a relocation, every name would be misplaced. */
	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !in.overrun && header[TEXT_START];
}

void go_symbols_add(struct symbol_table *table, const struct image *image)
{
	struct cursor all = image_section_bytes(image, ".gopclntab"), functions, index;
	u64 header[HEADER_WORDS], start;

	if (!all.left)
		all = image_section_bytes(image, ".data.rel.ro.gopclntab");
	if (!read_header(all, header))
		return;
	index = functions = skipping(all, header[FUNCTIONS_OFFSET]);
	start = header[TEXT_START] + cursor_u32(&index);
	for (u64 i = 0; i < header[FUNCTION_COUNT]; i++) {
		/* A function's description has its start once more, and then its name. */
		struct cursor function = skipping(functions, cursor_u32(&index) + sizeof(u32));
		struct cursor name = skipping(all, header[NAMES_OFFSET] + cursor_u32(&function));
		struct table_symbol symbol = { cursor_string(&name), start,
					       header[TEXT_START] + cursor_u32(&index),
					       BINDING_LOCAL, false };

		if (index.overrun || function.overrun || name.overrun)
			return;
		table_add(table, &symbol);
		start = symbol.end;
	}
}
