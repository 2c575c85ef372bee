/* Reads .symtab, .dynsym and MiniDebugInfo. */
#include "elf_symbols.h"

#include "decompress.h"
#include "segments.h"
#include "tpprof/base/words.h"

#define EMBEDDED_SIZE_MAX (256 * MIB)
#define VERSION_HIDDEN 0x8000

/* Empty for a section without code. */
struct code_span {
	u64 start, end;
};

struct symbol_reader {
	const struct image *image;
	VEC(struct code_span) sections;
	Elf_Data *symbols, *versions;
	size_t names;                /* the index of the string section */
	struct cursor dynamic_names; /* in its place, where the segments are all there is */
};

/* The kernel loads a module's code sections one after another, and keeps its init code apart. */
static u64 place_in_module(const GElf_Shdr *header, u64 *text_size)
{
	u64 start = ALIGN_UP(*text_size, MAX(header->sh_addralign, 1));

	*text_size = start + header->sh_size;
	return start;
}

static void read_sections(struct symbol_reader *reader, u32 section_type)
{
	const struct image *image = reader->image;
	bool module = image->header.e_type == ET_REL;
	Elf_Scn *section = NULL;
	u64 text_size = 0;
	GElf_Shdr header;

	while ((section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header)) {
		u64 start;

		if (header.sh_type == section_type) {
			reader->symbols = elf_getdata(section, NULL);
			reader->names = header.sh_link;
		} else if (header.sh_type == SHT_GNU_versym && section_type == SHT_DYNSYM) {
			reader->versions = elf_getdata(section, NULL);
		}
		if (!(header.sh_flags & SHF_EXECINSTR) ||
		    (module && starts_with(image_section_name(image, &header), ".init")))
			continue;
		start = module ? place_in_module(&header, &text_size) : header.sh_addr;
		vec_resize(&reader->sections, elf_ndxscn(section));
		vec_push(&reader->sections, (struct code_span){ start, start + header.sh_size });
	}
}

static void read_segments(struct symbol_reader *reader)
{
	struct dynamic_symbols dynamic = image_dynamic_symbols(reader->image);

	reader->symbols = dynamic.symbols;
	reader->versions = dynamic.versions;
	reader->dynamic_names = dynamic.names;
	reader->sections.count = 0;
	vec_for_each(load, &reader->image->loads)
		if (load->p_flags & PF_X)
			vec_push(
				&reader->sections,
				(struct code_span){ load->p_vaddr, load->p_vaddr + load->p_memsz });
}

/* The section or segment that @symbol is defined in, or NULL. */
static const struct code_span *span_of(const struct symbol_reader *reader, const GElf_Sym *symbol)
{
	if (!reader->dynamic_names.left)
		return symbol->st_shndx < reader->sections.count
			       ? &reader->sections.items[symbol->st_shndx]
			       : NULL;
	vec_for_each(span, &reader->sections)
		if (symbol->st_shndx != SHN_UNDEF && symbol->st_value >= span->start &&
		    symbol->st_value < span->end)
			return span;
	return NULL;
}

static const char *name_of(const struct symbol_reader *reader, const GElf_Sym *symbol)
{
	struct cursor names = reader->dynamic_names;

	if (!names.left)
		return elf_strptr(reader->image->elf, reader->names, symbol->st_name);
	cursor_bytes(&names, symbol->st_name);
	return cursor_string(&names);
}

static bool is_obsolete_version(const struct symbol_reader *reader, int index, const char *name)
{
	const char *at = strchr(name, '@');
	GElf_Versym version;

	if (reader->versions && gelf_getversym(reader->versions, index, &version))
		return version & VERSION_HIDDEN;
	return at && at[1] != '@';
}

static enum binding binding_of(const GElf_Sym *symbol)
{
	switch (GELF_ST_BIND(symbol->st_info)) {
	case STB_LOCAL:
		return BINDING_LOCAL;
	case STB_WEAK:
		return BINDING_WEAK;
	default:
		return BINDING_GLOBAL;
	}
}

static bool is_code_symbol(const GElf_Sym *symbol, const char *name)
{
	if (!name || !*name)
		return false;
	if (GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE)
		return GELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
		       GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
	/* Labels in assembly count, but not ARM's "$x" or a compiler's ".L1" and ".annobin". */
	return *name != '$' && *name != '.';
}

static void add_symbol(struct symbol_table *table, const struct symbol_reader *reader, int index,
		       const GElf_Sym *from)
{
	const GElf_Ehdr *header = &reader->image->header;
	const struct code_span *section = span_of(reader, from);
	struct table_symbol symbol;

	if (!section)
		return;
	symbol.start = from->st_value + (header->e_type == ET_REL ? section->start : 0);
	if (header->e_machine == EM_ARM)
		symbol.start &= ~1ULL; /* the mark of Thumb code */
	if (symbol.start < section->start || symbol.start >= section->end)
		return;
	symbol.name = name_of(reader, from);
	if (!is_code_symbol(from, symbol.name))
		return;
	symbol.unsized = !from->st_size;
	symbol.end = symbol.unsized ? section->end : symbol.start + from->st_size;
	symbol.binding =
		is_obsolete_version(reader, index, symbol.name) ? BINDING_MARKER : binding_of(from);
	table_add(table, &symbol);
}

bool elf_symbols_add(struct symbol_table *table, const struct image *image, u32 section_type)
{
	struct symbol_reader reader = { .image = image };
	size_t first = table->symbols.count;
	GElf_Sym symbol;

	read_sections(&reader, section_type);
	if (!reader.symbols && section_type == SHT_DYNSYM)
		read_segments(&reader);
	for (int i = 0; reader.symbols && gelf_getsym(reader.symbols, i, &symbol); i++)
		add_symbol(table, &reader, i, &symbol);
	/* The next exported symbol says nothing about where one without a size ends. */
	for (size_t i = first; section_type == SHT_DYNSYM && i < table->symbols.count; i++)
		if (table->symbols.items[i].unsized)
			table->symbols.items[i].end = table->symbols.items[i].start + 1;
	vec_release(&reader.sections);
	return reader.symbols;
}

bool elf_variables_add(struct symbol_table *table, const struct image *image, u32 section_type)
{
	struct symbol_reader reader = { .image = image };
	GElf_Sym from;

	read_sections(&reader, section_type);
	for (int i = 0; reader.symbols && gelf_getsym(reader.symbols, i, &from); i++) {
		struct table_symbol symbol = { name_of(&reader, &from), from.st_value,
					       from.st_value + from.st_size, binding_of(&from),
					       false };

		if (GELF_ST_TYPE(from.st_info) == STT_OBJECT && from.st_shndx != SHN_UNDEF &&
		    from.st_size && symbol.name && *symbol.name)
			table_add(table, &symbol);
	}
	vec_release(&reader.sections);
	return reader.symbols;
}

struct image *elf_embedded_symbols(const struct image *image)
{
	struct cursor packed = image_section_bytes(image, ".gnu_debugdata");
	struct image *embedded = NULL;
	struct outbuf out = { 0 };

	if (decompress(packed.at, packed.left, EMBEDDED_SIZE_MAX, &out)) {
		size_t size = out.size;

		error_free(image_from_memory(out_detach(&out), size, image->path, &embedded));
	}
	out_release(&out);
	return embedded;
}

static bool has_frame_rules(Dwarf_CFI *rules, u64 address)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(rules, address, &frame))
		return false;
	free(frame);
	return true;
}

bool elf_label_reaches(struct image *image, const struct table_symbol *symbol, u64 address)
{
	Dwarf_CFI *rules = image_eh_frame(image);

	return !rules || has_frame_rules(rules, address) == has_frame_rules(rules, symbol->start);
}
