/* Finds functions by name, and their code. */
#include "tpprof/symbol/functions.h"

#include <dwarf.h>
#include <fcntl.h>

#include "demangle.h"
#include "state.h"

#define FRAME_INDEX_HEAD 12

struct error *binaries_open_file(struct binaries *binaries, int fd, const char *path,
				 struct binary **binary)
{
	struct binary_id id = { BINARY_FILE, path, .build_id = build_id_of_file(fd) };

	*binary = binaries_get(binaries, &id);
	if ((*binary)->elf.image)
		return NULL;
	(*binary)->elf.image_tried = true;
	return binary_adopt_file(*binary, fcntl(fd, F_DUPFD_CLOEXEC, 0), path);
}

void binary_visit_functions(struct binary *binary,
			    void (*visit)(void *context, const struct function_symbol *symbol),
			    void *context)
{
	vec_for_each(symbol, &elf_table(binary)->symbols)
		if (symbol->name)
			visit(context, &(struct function_symbol){
					       demangle(&binary->owner->strings, symbol->name),
					       symbol->name, symbol->start });
}

/* Looks in the file's own tables: for @name, or with NULL for an ifunc at @address. */
static u64 find_in_tables(struct binary *binary, const char *name, u64 address)
{
	Elf *elf = binary_elf(binary);
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	while (elf && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		Elf_Data *data = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM
					 ? elf_getdata(section, NULL)
					 : NULL;

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			if (name ? symbol.st_value && !strcmp(name, elf_strptr(elf, header.sh_link,
									       symbol.st_name)
									    ?: "")
				 : symbol.st_value == address &&
					    GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
				return symbol.st_value;
	}
	return 0;
}

bool binary_is_ifunc(struct binary *binary, u64 address)
{
	return find_in_tables(binary, NULL, address);
}

u64 binary_find_object(struct binary *binary, const char *name)
{
	return find_in_tables(binary, name, 0);
}

struct cursor binary_bytes_at(struct binary *binary, u64 address, u64 *offset)
{
	const struct image *image = binary_image(binary);

	for (size_t i = 0; image && i < image->loads.count; i++) {
		const GElf_Phdr *load = &image->loads.items[i];
		u64 inside = address - load->p_vaddr, at = load->p_offset + inside;

		if (address < load->p_vaddr || inside >= load->p_filesz || at >= image->size)
			continue;
		if (offset)
			*offset = at;
		return cursor_over(image->data + at,
				   MIN(load->p_filesz - inside, image->size - at));
	}
	return cursor_over(NULL, 0);
}

static u64 relative_to(u64 base, const u8 *distance)
{
	return base + (u64)(s64)(s32)load_u32(distance);
}

/* .eh_frame_hdr is a sorted list of each function's start and where its unwind entry is. */
static bool bounds_by_unwind_table(struct binary *binary, u64 address, u64 *start, u64 *end)
{
	static const u8 usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
				    DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor index, entry;
	size_t low = 0, high;
	GElf_Shdr header;
	const u8 *rows;
	u64 place;

	if (!binary_section(binary, ".eh_frame_hdr", &header))
		return false;
	index = binary_bytes_at(binary, header.sh_addr, NULL);
	if (index.left < FRAME_INDEX_HEAD || memcmp(index.at, usual, sizeof(usual)) != 0)
		return false;
	rows = index.at + FRAME_INDEX_HEAD;
	high = MIN(load_u32(rows - 4), (index.left - FRAME_INDEX_HEAD) / 8);
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (relative_to(header.sh_addr, rows + middle * 8) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*start = relative_to(header.sh_addr, rows + low * 8 - 8);
	place = relative_to(header.sh_addr, rows + low * 8 - 4);
	/* An entry has its length, a link, the function's start and its size. */
	entry = binary_bytes_at(binary, place, NULL);
	if (entry.left < 16 || relative_to(place + 8, entry.at + 8) != *start)
		return false;
	*end = *start + load_u32(entry.at + 12);
	return address < *end;
}

bool binary_function_bounds(struct binary *binary, u64 address, u64 *start, u64 *end)
{
	struct table_symbol found;

	/* A Go program's own table gives no sizes, but leaves no gaps either. */
	if (!table_find(elf_table(binary), address, &found) ||
	    (found.unsized && !binary_is_go(binary)))
		return bounds_by_unwind_table(binary, address, start, end);
	*start = found.start;
	*end = found.end;
	return true;
}
