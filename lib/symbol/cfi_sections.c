/*
 * Opens an image's unwind tables. libdw sizes its memory by the numbers in them, so that one
 * damaged byte could cost gigabytes: they must first keep to what real tables need.
 */
#include <dwarf.h>

#include "image.h"

#define REGISTER_NUMBER_MAX 255
#define REMEMBERED_MAX 1024

/* r: a register; n: a number; b: a block; a: an address; a digit: so many bytes. */
/* clang-format off */
static const char operands[64][3] = {
	[DW_CFA_set_loc] = "a", [DW_CFA_advance_loc1] = "1", [DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4", [DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_restore_extended] = "r", [DW_CFA_undefined] = "r", [DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr", [DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa] = "rn", [DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset] = "n", [DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_offset_extended] = "rn", [DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_val_offset] = "rn", [DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_GNU_negative_offset_extended] = "rn", [DW_CFA_GNU_args_size] = "n",
	[DW_CFA_def_cfa_expression] = "b", [DW_CFA_expression] = "rb",
	[DW_CFA_val_expression] = "rb",
};
/* clang-format on */

struct cfi_scan {
	const unsigned char *ident;
	Elf_Data *data;
	bool is_eh_frame;

	/* Of the last CIE, which most FDEs share with the one before. */
	Dwarf_Off cie;
	u8 address_encoding;
	bool has_augmentation_size;
};

static void skip_address(const struct cfi_scan *scan, struct cursor *in, u8 encoding)
{
	u8 format = encoding & 7;

	if (format == DW_EH_PE_uleb128)
		cursor_leb128(in);
	else if (format == DW_EH_PE_absptr)
		cursor_bytes(in, scan->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
	else
		cursor_bytes(in, 1 << (format - 1));
}

static bool skip_operand(const struct cfi_scan *scan, struct cursor *in, char kind)
{
	if (kind == 'r')
		return cursor_leb128(in) <= REGISTER_NUMBER_MAX;
	if (kind == 'n')
		cursor_leb128(in);
	else if (kind == 'a')
		skip_address(scan, in, scan->address_encoding);
	else
		cursor_bytes(in, kind == 'b' ? cursor_leb128(in) : (u64)(kind - '0'));
	return true;
}

static bool check_instructions(const struct cfi_scan *scan, struct cursor in)
{
	int remembered = 0;

	while (in.left) {
		u8 opcode = cursor_u8(&in);

		if (opcode >= DW_CFA_advance_loc) {
			if (opcode >> 6 == DW_CFA_offset >> 6)
				cursor_leb128(&in);
			continue;
		}
		remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		if (remembered > REMEMBERED_MAX)
			return false;
		for (const char *kind = operands[opcode]; *kind; kind++)
			if (!skip_operand(scan, &in, *kind))
				return false;
	}
	return !in.overrun;
}

static bool check_cie(struct cfi_scan *scan, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	const Dwarf_CIE *cie = &entry.cie;
	struct cursor data;
	Dwarf_Off next;

	if (dwarf_next_cfi(scan->ident, scan->data, scan->is_eh_frame, offset, &next, &entry) ||
	    !dwarf_cfi_cie_p(&entry) || cie->initial_instructions > cie->initial_instructions_end)
		return false;
	scan->cie = offset;
	scan->address_encoding = DW_EH_PE_absptr;
	scan->has_augmentation_size = cie->augmentation[0] == 'z';
	data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'R')
			scan->address_encoding = cursor_u8(&data);
		else if (*letter == 'P')
			skip_address(scan, &data, cursor_u8(&data));
		else if (*letter == 'L')
			cursor_u8(&data);
		else if (!strchr("zSBG", *letter))
			return false;
	}
	return check_instructions(
		scan, cursor_over(cie->initial_instructions,
				  cie->initial_instructions_end - cie->initial_instructions));
}

static bool check_fde(struct cfi_scan *scan, const Dwarf_FDE *fde)
{
	struct cursor in = cursor_over(fde->start, fde->end - fde->start);

	if (fde->CIE_pointer != scan->cie && !check_cie(scan, fde->CIE_pointer))
		return false;
	skip_address(scan, &in, scan->address_encoding);
	skip_address(scan, &in, scan->address_encoding);
	if (scan->has_augmentation_size)
		cursor_bytes(&in, cursor_leb128(&in));
	return check_instructions(scan, in);
}

static bool is_within_limits(Elf *elf, Elf_Scn *section, bool is_eh_frame)
{
	struct cfi_scan scan = { (const unsigned char *)elf_getident(elf, NULL),
				 elf_getdata(section, NULL), is_eh_frame, .cie = DW_CIE_ID_64 };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	int status;

	if (!scan.data || !scan.data->d_buf)
		return false;
	for (Dwarf_Off at = 0;
	     !(status = dwarf_next_cfi(scan.ident, scan.data, is_eh_frame, at, &next, &entry));
	     at = next)
		if (!dwarf_cfi_cie_p(&entry) && !check_fde(&scan, &entry.fde))
			return false;
	return status > 0;
}

Dwarf_CFI *image_eh_frame(struct image *image)
{
	if (!image->eh_frame_tried) {
		Elf_Scn *section = image_section(image, ".eh_frame", NULL);

		image->eh_frame_tried = true;
		/* Without section headers, libdw still finds it through its segment. */
		if (!section || is_within_limits(image->elf, section, true))
			image->eh_frame = dwarf_getcfi_elf(image->elf);
	}
	return image->eh_frame;
}

Dwarf_CFI *image_debug_frame(struct image *image)
{
	Dwarf *dwarf = image_dwarf(image);
	Elf_Scn *section = image_section(image, ".debug_frame", NULL)
				   ?: image_section(image, ".zdebug_frame", NULL);

	return section && is_within_limits(image->elf, section, false) ? dwarf_getcfi(dwarf) : NULL;
}
