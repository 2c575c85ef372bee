/* Reads DW_AT_low_pc, DW_AT_high_pc and DW_AT_ranges, in DWARF 5 and in GNU's DWARF 4. */
#include "split_ranges.h"

#include <dwarf.h>

static u64 take_sized(struct cursor *bytes, u8 size)
{
	return size == sizeof(u64) ? cursor_u64(bytes) : cursor_u32(bytes);
}

/* 0 if there is none. */
static u64 address_at(const struct split_unit *unit, u64 index)
{
	struct cursor table = unit->addresses;

	cursor_array(&table, index, unit->address_size);
	return take_sized(&table, unit->address_size);
}

static struct cursor value_of(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	struct cursor bytes = unit->info;

	cursor_bytes(&bytes, (uintptr_t)attribute->valp - (uintptr_t)bytes.at);
	return bytes;
}

/* 0 if it has no form of an address. */
static u64 address_in(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	struct cursor value = value_of(unit, attribute);

	switch (attribute->form) {
	case DW_FORM_addrx:
	case DW_FORM_GNU_addr_index:
		return address_at(unit, cursor_leb128(&value));
	case DW_FORM_addrx1:
		return address_at(unit, cursor_u8(&value));
	case DW_FORM_addrx2:
		return address_at(unit, cursor_u16(&value));
	case DW_FORM_addrx4:
		return address_at(unit, cursor_u32(&value));
	default:
		return 0;
	}
}

static struct cursor find_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	struct cursor value = value_of(unit, attribute), list = unit->range_lists, offsets;

	if (attribute->form != DW_FORM_rnglistx) {
		cursor_bytes(&list, take_sized(&value, unit->offset_size));
		return list;
	}
	/* After the header come the offsets of the lists, which count from there. */
	cursor_bytes(&list, unit->offset_size == sizeof(u64) ? 20 : 12);
	offsets = list;
	cursor_array(&offsets, cursor_leb128(&value), unit->offset_size);
	cursor_bytes(&list, take_sized(&offsets, unit->offset_size));
	return offsets.overrun ? offsets : list;
}

static void read_version_4_list(const struct split_unit *unit, struct cursor list,
				code_range_fn *found, void *context)
{
	u64 base = unit->base_address, all_ones = unit->address_size == 8 ? UINT64_MAX : UINT32_MAX;

	for (;;) {
		u64 start = take_sized(&list, unit->address_size);
		u64 end = take_sized(&list, unit->address_size);

		if (list.overrun || (!start && !end))
			return;
		if (start == all_ones)
			base = end;
		else
			found(context, base + start, base + end);
	}
}

static void read_version_5_list(const struct split_unit *unit, struct cursor list,
				code_range_fn *found, void *context)
{
	u64 base = unit->base_address, start, end;

	for (;;) {
		switch (cursor_u8(&list)) {
		case DW_RLE_base_addressx:
			base = address_at(unit, cursor_leb128(&list));
			continue;
		case DW_RLE_base_address:
			base = take_sized(&list, unit->address_size);
			continue;
		case DW_RLE_startx_endx:
			start = address_at(unit, cursor_leb128(&list));
			end = address_at(unit, cursor_leb128(&list));
			break;
		case DW_RLE_startx_length:
			start = address_at(unit, cursor_leb128(&list));
			end = start + cursor_leb128(&list);
			break;
		case DW_RLE_offset_pair:
			start = base + cursor_leb128(&list);
			end = base + cursor_leb128(&list);
			break;
		case DW_RLE_start_end:
			start = take_sized(&list, unit->address_size);
			end = take_sized(&list, unit->address_size);
			break;
		case DW_RLE_start_length:
			start = take_sized(&list, unit->address_size);
			end = start + cursor_leb128(&list);
			break;
		default:
			return;
		}
		if (!list.overrun)
			found(context, start, end);
	}
}

void split_ranges_of(const struct split_unit *unit, Dwarf_Die *die, code_range_fn *found,
		     void *context)
{
	Dwarf_Attribute low, high, list;
	Dwarf_Word size;

	if (dwarf_attr(die, DW_AT_ranges, &list)) {
		(unit->version < 5 ? read_version_4_list : read_version_5_list)(
			unit, find_list(unit, &list), found, context);
	} else if (dwarf_attr(die, DW_AT_low_pc, &low) && dwarf_attr(die, DW_AT_high_pc, &high)) {
		u64 start = address_in(unit, &low), end = address_in(unit, &high);

		found(context, start, !end && !dwarf_formudata(&high, &size) ? start + size : end);
	}
}
