/* Finds the CFI and the code in an ELF file. */
#include "code_image.h"

static void read_segments(struct code_image *image)
{
	size_t file_size = 0, count = 0;
	const u8 *file = (const u8 *)elf_rawfile(image->elf, &file_size);
	GElf_Phdr header;

	if (!file || elf_getphdrnum(image->elf, &count))
		return;
	for (size_t i = 0; i < count && gelf_getphdr(image->elf, (int)i, &header); i++) {
		if (header.p_type == PT_INTERP)
			image->is_program = true;
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) ||
		    header.p_offset >= file_size)
			continue;
		vec_push(&image->segments,
			 (struct code){ file + header.p_offset, header.p_vaddr,
					MIN(header.p_filesz, file_size - header.p_offset) });
	}
}

struct code_image *code_image_new(struct binary *binary, const struct machine *machine)
{
	Elf *elf = binary_elf(binary);
	struct code_image *image;
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header) || header.e_machine != machine->elf_machine ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	image = mem_new(struct code_image);
	image->binary = binary;
	image->machine = machine;
	image->elf = elf;
	image->eh_frame = binary_eh_frame(binary);
	image->entry = header.e_entry;
	image->is_program = header.e_type == ET_EXEC;
	image->is_go = binary_is_go(binary);
	read_segments(image);
	return image;
}

void code_image_free(struct code_image *image)
{
	if (!image)
		return;
	vec_release(&image->segments);
	vec_release(&image->fde_table);
	vec_release(&image->function_starts);
	free(image);
}

bool code_image_is_intact(struct code_image *image)
{
	return binary_elf(image->binary) == image->elf;
}

Dwarf_Frame *code_image_cfi_row(struct code_image *image, u64 address)
{
	Dwarf_Frame *row;

	if (image->eh_frame && !dwarf_cfi_addrframe(image->eh_frame, address, &row))
		return row;
	/* Go's .debug_frame leaves out the frame pointer, which alone gets past a stack switch. */
	if (!image->tried_debug_frame && !image->is_go) {
		image->tried_debug_frame = true;
		image->debug_frame = binary_debug_frame(image->binary);
	}
	if (image->debug_frame && !dwarf_cfi_addrframe(image->debug_frame, address, &row))
		return row;
	return NULL;
}

static int compare_fde_entries(const void *a, const void *b)
{
	return COMPARE(((const struct fde_entry *)a)->start, ((const struct fde_entry *)b)->start);
}

/*
 * Every toolchain writes an FDE's start as four bytes, relative to themselves. With any other
 * encoding the entry is merely useless: libunwind checks the FDE's own range.
 */
static void list_fdes(struct code_image *image, Elf_Data *data)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(image->elf, NULL);
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	for (Dwarf_Off at = 0; !dwarf_next_cfi(ident, data, true, at, &next, &entry); at = next) {
		u32 start;

		if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < 8)
			continue;
		start = (u32)(entry.fde.start - (const u8 *)data->d_buf) +
			load_u32(entry.fde.start);
		vec_push(&image->fde_table, (struct fde_entry){ (s32)start, (s32)at });
	}
	vec_sort(&image->fde_table, compare_fde_entries);
}

bool code_image_load_fde_table(struct code_image *image)
{
	if (!image->tried_fde_table) {
		GElf_Shdr header;
		Elf_Scn *section = binary_section(image->binary, ".eh_frame", &header);
		Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

		image->tried_fde_table = true;
		if (!image->eh_frame || !data || !data->d_buf)
			return false;
		image->eh_frame_bytes = (struct code){ data->d_buf, header.sh_addr, data->d_size };
		list_fdes(image, data);
	}
	return image->fde_table.count;
}

struct code code_image_at(const struct code_image *image, u64 address)
{
	vec_for_each(segment, &image->segments) {
		u64 skip = address - segment->address;

		if (skip < segment->size)
			return (struct code){ segment->bytes + skip, address,
					      segment->size - skip };
	}
	return (struct code){ 0 };
}

bool code_image_matches(const struct code_image *image, u64 address,
			const struct code_pattern *pattern)
{
	struct code code = code_image_at(image, address);

	return pattern->size && code.size >= pattern->size &&
	       !memcmp(code.bytes, pattern->bytes, pattern->size);
}

bool code_image_is_plt(const struct code_image *image, u64 address)
{
	static const char *const names[] = { ".plt", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (binary_section(image->binary, names[i], &header) &&
		    address - header.sh_addr < header.sh_size)
			return true;
	return false;
}
