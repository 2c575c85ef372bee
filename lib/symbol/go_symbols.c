/* Finding Go's table of functions, and taking their names from it. */
#include "elf_symbols.h"
#include "go_table.h"
#include "segments.h"

#define BUILD_INFO_MARK "\xff Go buildinf:"
#define HEADER_PREFIX_SIZE 8

/* Some words of the runtime's moduledata. */
enum {
	MODULE_TABLE = 0,
	MODULE_LOWEST_PC = 20,
	MODULE_TEXT_START = 22,
};

bool image_is_go(const struct image *image)
{
	if (elf_nextscn(image->elf, NULL))
		return image_section(image, ".go.buildinfo", NULL) ||
		       image_section(image, ".gopclntab", NULL);
	vec_for_each(load, &image->loads) {
		struct cursor data = image_bytes_at(image, load->p_vaddr);

		if (load->p_flags & PF_W && data.left &&
		    memmem(data.at, data.left, BUILD_INFO_MARK, strlen(BUILD_INFO_MARK)))
			return true;
	}
	return false;
}

/* The magic alone is too common. The parts of a real table also follow its header in order. */
static bool read_header(const struct image *image, u64 address, struct go_table *table)
{
	struct cursor in = table->bytes = image_bytes_at(image, address);
	u32 magic = cursor_u32(&in);
	u64 *header = table->header;

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&in))
		return false;
	table->magic = magic;
	table->instruction_size = cursor_u8(&in);
	table->address = address;
	table->word_size = cursor_u8(&in);
	for (int i = 0; i < HEADER_WORDS; i++)
		header[i] = image_take_word(image, &in);
	for (int i = NAMES_OFFSET; i < FUNCTIONS_OFFSET; i++)
		if (header[i] >= header[i + 1])
			return false;
	return table->word_size == gelf_fsize(image->elf, ELF_T_ADDR, 1, EV_CURRENT) &&
	       header[FUNCTION_COUNT] && header[FUNCTIONS_OFFSET] < table->bytes.left;
}

static u64 pointer_in(const struct image *image, const struct go_table *table, u64 base, u64 index)
{
	return image_pointer_at(image, base + index * table->word_size);
}

/* From Go 1.26 on, only the moduledata has it. 0 if it is unknown. */
static u64 find_text_start(const struct image *image, const struct go_table *table)
{
	u64 start = pointer_in(image, table, table->address + HEADER_PREFIX_SIZE, TEXT_START);
	struct cursor index = skipping(table->bytes, table->header[FUNCTIONS_OFFSET]);
	GElf_Shdr module;

	if (start || !image_section(image, ".go.module", &module) ||
	    pointer_in(image, table, module.sh_addr, MODULE_TABLE) != table->address)
		return start;
	start = pointer_in(image, table, module.sh_addr, MODULE_TEXT_START);
	if (start + cursor_u32(&index) !=
	    pointer_in(image, table, module.sh_addr, MODULE_LOWEST_PC))
		return 0;
	return start;
}

/* A Go program may embed another, whose table describes other code. */
static bool describes_image(const struct image *image, struct go_table *table)
{
	struct cursor index = skipping(table->bytes, table->header[FUNCTIONS_OFFSET]);
	u64 start = table->header[TEXT_START] = find_text_start(image, table), end;

	cursor_array(&index, table->header[FUNCTION_COUNT], 2 * sizeof(u32));
	end = start + cursor_u32(&index);
	vec_for_each(load, &image->loads)
		if (load->p_flags & PF_X && start >= load->p_vaddr &&
		    end <= load->p_vaddr + load->p_memsz)
			return start && !index.overrun;
	return false;
}

/* An external linker merges the table into .data.rel.ro. False unless there is exactly one. */
static bool search_for_table(const struct image *image, struct go_table *table)
{
	struct go_table candidate;
	int found = 0;

	vec_for_each(load, &image->loads) {
		struct cursor data = image_bytes_at(image, load->p_vaddr);

		cursor_bytes(&data, -load->p_vaddr % sizeof(u32));
		for (const u8 *first = data.at; data.left;) {
			u64 address = ALIGN_UP(load->p_vaddr, sizeof(u32)) + (u64)(data.at - first);

			if ((cursor_u32(&data) | 1) == MAGIC_1_20 &&
			    read_header(image, address, &candidate) &&
			    describes_image(image, &candidate)) {
				*table = candidate;
				found++;
			}
		}
	}
	return found == 1;
}

bool go_find_table(const struct image *image, struct go_table *table)
{
	GElf_Shdr section;

	if (image_section(image, ".gopclntab", &section) ||
	    image_section(image, ".data.rel.ro.gopclntab", &section))
		return read_header(image, section.sh_addr, table) && describes_image(image, table);
	return image_is_go(image) && search_for_table(image, table);
}

void go_symbols_add(struct symbol_table *symbols, const struct image *image)
{
	struct cursor functions, index;
	struct go_table table;
	const u64 *header = table.header;
	u64 start;

	if (!go_find_table(image, &table))
		return;
	index = functions = skipping(table.bytes, header[FUNCTIONS_OFFSET]);
	start = header[TEXT_START] + cursor_u32(&index);
	for (u64 i = 0; i < header[FUNCTION_COUNT]; i++) {
		/* A function's description has its start once more, and then its name. */
		struct cursor function = skipping(functions, cursor_u32(&index) + sizeof(u32));
		struct cursor name =
			skipping(table.bytes, header[NAMES_OFFSET] + cursor_u32(&function));
		struct table_symbol symbol = { cursor_string(&name), start,
					       header[TEXT_START] + cursor_u32(&index),
					       BINDING_LOCAL, false };

		if (index.overrun || function.overrun || name.overrun)
			return;
		table_add(symbols, &symbol);
		start = symbol.end;
	}
}
