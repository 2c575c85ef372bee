/* Prepares an image's DWARF sections for libdw. */
#include <elfutils/libdwelf.h>
#include <stdio.h>

#include "expansion.h"
#include "image.h"
#include "tpprof/base/words.h"

/* libdw decompresses every section that it knows, and those about variables are a third of all. */
static const char *const needed_sections[] = {
	"abbrev",   "addr",   "frame",    "info", "line",
	"line_str", "ranges", "rnglists", "str",  "str_offsets",
};

bool image_has_debug(const struct image *image, const char *name)
{
	char plain[32], compressed[32];

	snprintf(plain, sizeof(plain), ".debug_%s", name);
	snprintf(compressed, sizeof(compressed), ".zdebug_%s", name);
	return image_section(image, plain, NULL) || image_section(image, compressed, NULL);
}

/* "info" for .debug_info; NULL for a section that is not DWARF. */
static const char *debug_kind(const char *name)
{
	return skip_prefix(name, ".debug_") ?: skip_prefix(name, ".zdebug_");
}

static bool is_needed(const char *kind)
{
	for (size_t i = 0; kind && i < ARRAY_SIZE(needed_sections); i++)
		if (!strcmp(kind, needed_sections[i]))
			return true;
	return false;
}

static bool should_hide(const struct image *image, const char *name)
{
	/* libdw would open the path in it by itself, even if that is a FIFO. */
	if (!strcmp(name, ".gnu_debugaltlink"))
		return true;
	if (image->wants_locations && list_has_word("loc,loclists", debug_kind(name) ?: name))
		return false;
	return debug_kind(name) && !is_needed(debug_kind(name));
}

static u64 expanded_size(const struct image *image, Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr compression;

	if (header->sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compression))
		return compression.ch_size;
	if (starts_with(image_section_name(image, header), ".zdebug_"))
		return (u64)MAX(dwelf_scn_gnu_compressed_size(section), 0);
	return header->sh_size;
}

u64 image_dwarf_size(const struct image *image)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	u64 size = 0;

	while ((section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header))
		if (is_needed(debug_kind(image_section_name(image, &header))))
			size += expanded_size(image, section, &header);
	return size;
}

static bool is_too_large(const struct image *image, Elf_Scn *section, const GElf_Shdr *header)
{
	return expanded_size(image, section, header) > MAX(header->sh_size, DECOMPRESSED_MAX);
}

/* Starts one if there is none yet. NULL if the section is damaged. */
static struct expansion *expansion_of(struct image *image, Elf_Scn *section)
{
	size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *raw = elf_rawdata(section, NULL);
	struct map_slot *slot;

	if (!raw || !raw->d_buf || raw->d_size <= skipped)
		return NULL;
	slot = map_insert(&image->expansions, elf_ndxscn(section));
	if (!slot->pointer)
		slot->pointer = expansion_start((u8 *)raw->d_buf + skipped, raw->d_size - skipped,
						DECOMPRESSED_MAX);
	return slot->pointer;
}

void image_start_expanding(struct image *image)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header))
		if (header.sh_flags & SHF_COMPRESSED &&
		    is_needed(debug_kind(image_section_name(image, &header))) &&
		    !is_too_large(image, section, &header))
			expansion_of(image, section);
}

/*
 * libelf expands one section at a time, and before 0.189 knows only zlib. So it is handed the
 * result as the section's data. False if the section is too large or damaged.
 */
static bool prepare_compressed(struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
	struct expansion *expansion;
	const struct outbuf *expanded;
	Elf_Data *raw, *data;

	if (is_too_large(image, section, header))
		return false;
	if (!(header->sh_flags & SHF_COMPRESSED))
		return true;
	expansion = expansion_of(image, section);
	expanded = expansion ? expansion_finish(expansion) : NULL;
	raw = elf_rawdata(section, NULL);
	data = elf_getdata(section, NULL);
	if (!expanded || !data)
		return false;
	header->sh_flags &= ~(u64)SHF_COMPRESSED;
	header->sh_size = raw->d_size = data->d_size = expanded->size;
	raw->d_type = data->d_type = ELF_T_BYTE;
	raw->d_buf = data->d_buf = expanded->data;
	return gelf_update_shdr(section, header);
}

static struct cursor decompressed_bytes(struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
	struct cursor bytes = { .swap = image_is_swapped(image) };
	Elf_Data *data;

	if (!prepare_compressed(image, section, header))
		return bytes;
	/* This fails, and does no harm, if it has been done before. */
	if (starts_with(image_section_name(image, header), ".zdebug_"))
		elf_compress_gnu(section, 0, 0);
	data = elf_getdata(section, NULL);
	if (data && data->d_buf) {
		bytes.at = data->d_buf;
		bytes.left = data->d_size;
	}
	return bytes;
}

struct cursor image_debug_bytes(struct image *image, const char *kind, Elf_Scn **section)
{
	GElf_Shdr header;

	while ((*section = elf_nextscn(image->elf, *section)))
		if (gelf_getshdr(*section, &header) && header.sh_type != SHT_NOBITS &&
		    !strcmp(debug_kind(image_section_name(image, &header)) ?: "", kind))
			return decompressed_bytes(image, *section, &header);
	return (struct cursor){ 0 };
}

/* .debug_sup is DWARF 5's form of the link. The shared file has one too, for its checksum. */
static struct shared_debug_link read_debug_sup(struct image *image, bool of_shared_file)
{
	struct cursor bytes = image_debug_bytes(image, "sup", &(Elf_Scn *){ NULL }), checksum;
	struct shared_debug_link link = { 0 };
	bool is_shared_file;

	cursor_u16(&bytes); /* the version */
	is_shared_file = cursor_u8(&bytes);
	link.path = cursor_string(&bytes);
	checksum = cursor_part(&bytes, cursor_leb128(&bytes));
	if (bytes.overrun || is_shared_file != of_shared_file)
		return (struct shared_debug_link){ 0 };
	if (checksum.left)
		link.id = build_id_from(checksum.at, checksum.left);
	return link;
}

static struct shared_debug_link read_shared_debug_link(struct image *image)
{
	struct cursor bytes = image_section_bytes(image, ".gnu_debugaltlink");
	const char *path = cursor_string(&bytes);

	if (!bytes.left)
		return read_debug_sup(image, false);
	return (struct shared_debug_link){ path, build_id_from(bytes.at, bytes.left) };
}

struct build_id image_debug_id(struct image *image)
{
	struct shared_debug_link own = read_debug_sup(image, true);

	return own.id.size ? own.id : image->build_id;
}

Dwarf *image_dwarf(struct image *image)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	if (image->dwarf_tried)
		return image->dwarf;
	image->dwarf_tried = true;
	image_start_expanding(image);
	image->shared_debug = read_shared_debug_link(image);
	while ((section = elf_nextscn(image->elf, section))) {
		if (gelf_getshdr(section, &header) &&
		    (should_hide(image, image_section_name(image, &header)) ||
		     !prepare_compressed(image, section, &header))) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	return image->dwarf;
}
