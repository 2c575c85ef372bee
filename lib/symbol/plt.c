/*
 * Names PLT entries. Their layout differs with the linker and its options, so each is decoded: the
 * jump gives a GOT slot, and the slot's relocation gives the name.
 */
#include "elf_symbols.h"
#include "tpprof/base/words.h"

struct relocation {
	u64 symbol, addend;
	size_t symbols; /* the index of its symbol section */
};

static const struct plt *find_plt(struct image *image, u64 address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; !image->plts_tried && i < ARRAY_SIZE(names); i++)
		if (image_section(image, names[i], &header))
			vec_push(&image->plts,
				 (struct plt){ image, header.sh_addr,
					       image_section_bytes(image, names[i]) });
	image->plts_tried = true;
	vec_for_each(plt, &image->plts)
		if (address - plt->start < plt->code.left)
			return plt;
	return NULL;
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	size_t length = strlen(bytes);

	return code->left >= length && !memcmp(code->at, bytes, length) &&
	       cursor_bytes(code, length);
}

/* The GOT slot that the entry at @offset jumps through, or 0. */
static u64 x86_slot(const struct plt *plt, u64 offset)
{
	struct cursor code = plt->code;
	GElf_Shdr got;

	cursor_bytes(&code, offset);
	if (!skip_bytes(&code, "\xf3\x0f\x1e\xfa"))    /* endbr64 */
		skip_bytes(&code, "\xf3\x0f\x1e\xfb"); /* endbr32 */
	skip_bytes(&code, "\xf2");                     /* bnd */
	if (skip_bytes(&code, "\xff\x25")) {           /* jmp *address, or jmp *distance(%rip) */
		u32 operand = cursor_u32(&code);

		if (plt->image->header.e_machine == EM_386)
			return operand;
		return plt->start + (plt->code.left - code.left) + (u64)(s32)operand;
	}
	if (skip_bytes(&code, "\xff\xa3") && /* jmp *distance(%ebx) */
	    (image_section(plt->image, ".got.plt", &got) ||
	     image_section(plt->image, ".got", &got)))
		return (u32)(got.sh_addr + cursor_u32(&code));
	return 0;
}

static u64 arm64_slot(const struct plt *plt, u64 offset)
{
	struct cursor code = plt->code;
	u32 adrp, ldr;
	u64 pages;

	cursor_bytes(&code, offset);
	adrp = cursor_u32(&code);
	ldr = cursor_u32(&code);
	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	pages -= (pages & 1 << 20) << 1;
	return ((plt->start + offset) & ~0xfffULL) + (pages << 12) + (u64)(ldr >> 10 & 0xfff) * 8;
}

static bool search_relocations(Elf_Data *data, u32 type, u64 slot, struct relocation *found)
{
	GElf_Rela with_addend;
	GElf_Rel plain;

	for (int i = 0; type == SHT_RELA && gelf_getrela(data, i, &with_addend); i++) {
		if (with_addend.r_offset == slot) {
			found->symbol = GELF_R_SYM(with_addend.r_info);
			found->addend = (u64)with_addend.r_addend;
			return true;
		}
	}
	for (int i = 0; type == SHT_REL && gelf_getrel(data, i, &plain); i++) {
		if (plain.r_offset == slot) {
			found->symbol = GELF_R_SYM(plain.r_info);
			return true;
		}
	}
	return false;
}

static bool find_relocation(const struct image *image, u64 slot, struct relocation *found)
{
	/* The short table first: the other can have a million entries. */
	static const char *const names[] = { ".rela.plt", ".rel.plt", ".rela.dyn", ".rel.dyn" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		GElf_Shdr header;
		Elf_Scn *section = image_section(image, names[i], &header);

		*found = (struct relocation){ .symbols = section ? header.sh_link : 0 };
		if (section &&
		    search_relocations(elf_getdata(section, NULL), header.sh_type, slot, found))
			return true;
	}
	return false;
}

static const char *target_name(const struct image *image, struct symbol_table *table,
			       const struct relocation *relocation)
{
	Elf_Scn *section = elf_getscn(image->elf, relocation->symbols);
	struct table_symbol resolver;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!relocation->symbol) {
		bool known = table_find(table, relocation->addend, &resolver);

		return known && resolver.start == relocation->addend ? resolver.name : NULL;
	}
	if (!gelf_getshdr(section, &header) ||
	    !gelf_getsym(elf_getdata(section, NULL), (int)relocation->symbol, &symbol))
		return NULL;
	return elf_strptr(image->elf, header.sh_link, symbol.st_name);
}

/* Tries each place where the entry that holds @address could start, nearest first. */
static void decode_entry(const struct plt *plt, struct symbol_table *table, u64 address,
			 struct table_symbol *entry)
{
	u16 machine = plt->image->header.e_machine;
	bool x86 = machine == EM_X86_64 || machine == EM_386;
	u64 (*slot_at)(const struct plt *, u64) = x86 ? x86_slot : arm64_slot;
	const u64 step = x86 ? 8 : 4, size = 16;
	u64 offset = (address - plt->start) / step * step;
	struct relocation relocation;

	if (!x86 && machine != EM_AARCH64)
		return;
	for (u64 back = 0; back < size && back <= offset; back += step) {
		u64 start = offset - back, slot = slot_at(plt, start);

		if (!slot || !find_relocation(plt->image, slot, &relocation))
			continue;
		entry->name = target_name(plt->image, table, &relocation);
		if (entry->name) {
			entry->start = plt->start + start;
			entry->end = MIN(entry->end,
					 entry->start + (slot_at(plt, start + step) ? step : size));
		}
		return;
	}
}

bool elf_plt_entry(struct image *image, struct symbol_table *table, u64 address,
		   struct table_symbol *entry)
{
	const struct plt *plt = find_plt(image, address);

	if (!plt)
		return false;
	*entry = (struct table_symbol){ .start = plt->start, .end = plt->start + plt->code.left };
	decode_entry(plt, table, address, entry);
	return true;
}
