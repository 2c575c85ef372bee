/* Prepares an image's DWARF sections for libdw. */
#include <stdio.h>

#include "decompress.h"
#include "image.h"
#include "tpprof/base/words.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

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

static bool should_hide(const char *name)
{
	const char *kind = skip_prefix(name, ".debug_") ?: skip_prefix(name, ".zdebug_");

	/* libdw would open the path in it by itself, even if that is a FIFO. */
	if (!strcmp(name, ".gnu_debugaltlink"))
		return true;
	if (!kind)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(needed_sections); i++)
		if (!strcmp(kind, needed_sections[i]))
			return false;
	return true;
}

/* libelf before 0.189 knows only zlib, so it is handed the result as the section's data. */
static bool decompress_zstd_section(struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
	size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
	struct outbuf out = { 0 };

	if (!raw || !data || raw->d_size < skipped ||
	    !decompress((char *)raw->d_buf + skipped, raw->d_size - skipped, DECOMPRESSED_MAX,
			&out)) {
		out_release(&out);
		return false;
	}
	header->sh_flags &= ~(u64)SHF_COMPRESSED;
	header->sh_size = raw->d_size = data->d_size = out.size;
	raw->d_type = data->d_type = ELF_T_BYTE;
	raw->d_buf = data->d_buf = out_detach(&out);
	vec_push(&image->decompressed, data->d_buf);
	return gelf_update_shdr(section, header);
}

/* False if libdw must not see the section. */
static bool prepare_section(struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
	GElf_Chdr compression;

	if (should_hide(image_section_name(image, header)))
		return false;
	if (!(header->sh_flags & SHF_COMPRESSED) || !gelf_getchdr(section, &compression))
		return true;
	if (compression.ch_size > DECOMPRESSED_MAX)
		return false;
	return compression.ch_type != ELFCOMPRESS_ZSTD ||
	       decompress_zstd_section(image, section, header);
}

Dwarf *image_dwarf(struct image *image)
{
	Elf_Scn *section = NULL;
	struct cursor link;
	GElf_Shdr header;

	if (image->dwarf_tried)
		return image->dwarf;
	image->dwarf_tried = true;
	link = image_section_bytes(image, ".gnu_debugaltlink");
	image->shared_debug_link = link.at;
	image->shared_debug_link_size = link.left;
	while ((section = elf_nextscn(image->elf, section))) {
		if (gelf_getshdr(section, &header) && !prepare_section(image, section, &header)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	return image->dwarf;
}
