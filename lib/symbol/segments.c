/* Reads an ELF image through its program headers. */
#include "segments.h"

#include "tpprof/base/words.h"

struct cursor image_bytes_at(const struct image *image, u64 address)
{
	struct cursor file = cursor_over(image->data, image->size);

	file.swap = image_is_swapped(image);
	vec_for_each(load, &image->loads) {
		u64 skipped = address - load->p_vaddr;

		if (skipped < load->p_filesz) {
			cursor_bytes(&file, load->p_offset + skipped);
			return cursor_part(&file, MIN(load->p_filesz - skipped, file.left));
		}
	}
	return (struct cursor){ 0 };
}

u64 image_take_word(const struct image *image, struct cursor *bytes)
{
	return image->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(bytes)
							     : cursor_u32(bytes);
}

static struct cursor dynamic_table(const struct image *image)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_DYNAMIC)
			return image_bytes_at(image, segment.p_vaddr);
	return (struct cursor){ 0 };
}

/* The value of the next entry with @tag, or 0. */
static u64 next_dynamic_value(const struct image *image, struct cursor *table, u64 tag)
{
	u64 found;

	while ((found = image_take_word(image, table))) {
		u64 value = image_take_word(image, table);

		if (found == tag)
			return value;
	}
	return 0;
}

static u64 dynamic_value(const struct image *image, u64 tag)
{
	struct cursor table = dynamic_table(image);

	return next_dynamic_value(image, &table, tag);
}

/* The bytes that the entry with @tag points at. */
static struct cursor dynamic_bytes(const struct image *image, u64 tag)
{
	u64 address = dynamic_value(image, tag);

	return address ? image_bytes_at(image, address) : (struct cursor){ 0 };
}

u64 image_pointer_at(const struct image *image, u64 address)
{
	struct cursor stored = image_bytes_at(image, address), all, relocations;
	u64 pointer = image_take_word(image, &stored);

	if (pointer)
		return pointer;
	all = dynamic_bytes(image, DT_RELA);
	relocations = cursor_part(&all, dynamic_value(image, DT_RELASZ));
	while (relocations.left) {
		u64 target = image_take_word(image, &relocations);

		image_take_word(image, &relocations); /* its type and symbol */
		pointer = image_take_word(image, &relocations);
		if (target == address)
			return pointer;
	}
	return 0;
}

/* The last symbol is at the end of the chain that starts at the highest index. */
static u64 count_by_gnu_hash(const struct image *image)
{
	struct cursor table = dynamic_bytes(image, DT_GNU_HASH);
	u32 buckets = cursor_u32(&table), first = cursor_u32(&table);
	u32 filter_words = cursor_u32(&table);
	u64 last = 0;

	cursor_u32(&table);
	cursor_array(&table, filter_words, gelf_fsize(image->elf, ELF_T_ADDR, 1, EV_CURRENT));
	for (u32 i = 0; i < buckets && table.left; i++) {
		u64 start = cursor_u32(&table);

		last = MAX(last, start);
	}
	if (last < first)
		return first;
	cursor_array(&table, last - first, sizeof(u32));
	while (table.left && !(cursor_u32(&table) & 1))
		last++;
	return table.overrun ? 0 : last + 1;
}

/* Only the hash tables tell how many symbols there are. */
static u64 count_dynamic_symbols(const struct image *image)
{
	struct cursor table = dynamic_bytes(image, DT_HASH);

	cursor_u32(&table);
	return cursor_u32(&table) ?: count_by_gnu_hash(image);
}

static Elf_Data *dynamic_array(const struct image *image, u64 tag, Elf_Type type, u64 count)
{
	struct cursor bytes = dynamic_bytes(image, tag);
	size_t size = gelf_fsize(image->elf, type, count, EV_CURRENT);

	if (!size || size > bytes.left)
		return NULL;
	return elf_getdata_rawchunk(image->elf, (const char *)bytes.at - image->data, size, type);
}

struct dynamic_symbols image_dynamic_symbols(const struct image *image)
{
	u64 count = count_dynamic_symbols(image);

	return (struct dynamic_symbols){
		.symbols = dynamic_array(image, DT_SYMTAB, ELF_T_SYM, count),
		.versions = dynamic_array(image, DT_VERSYM, ELF_T_HALF, count),
		.names = dynamic_bytes(image, DT_STRTAB),
	};
}

/* Only a program has the entry through which debuggers find the loader. */
bool image_is_program(const struct image *image)
{
	struct cursor table = dynamic_table(image);
	u64 tag;

	while ((tag = image_take_word(image, &table)) && tag != DT_DEBUG)
		image_take_word(image, &table);
	return tag || image->header.e_type == ET_EXEC;
}

bool image_needs_library(const struct image *image, const char *path)
{
	struct cursor table = dynamic_table(image);
	u64 offset;

	while ((offset = next_dynamic_value(image, &table, DT_NEEDED))) {
		struct cursor names = dynamic_bytes(image, DT_STRTAB);
		const char *version;

		cursor_bytes(&names, offset);
		/* libz.so.1 is a link to libz.so.1.2.13. */
		version = skip_prefix(path_basename(path), path_basename(cursor_string(&names)));
		if (version && !names.overrun && (!*version || *version == '.'))
			return true;
	}
	return false;
}
