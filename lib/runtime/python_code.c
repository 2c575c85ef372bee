/* The strings and the line tables of code objects. */
#include "python.h"
#include "tpprof/base/cursor.h"

/* The kinds of entry in a table of 3.11 or later. Those below ONE_LINE stay on the same line. */
enum {
	ONE_LINE = 10,
	NO_COLUMNS = 13,
	LONG_FORM,
	NO_LOCATION
};

#define STARTS_ENTRY 0x80
#define NO_LINE_IN_3_10 (-128)

static void put_character(struct outbuf *out, u32 character)
{
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	/* Python keeps each byte of a file name that is not UTF-8 as a lone surrogate. */
	if (!more || (character >= 0xdc80 && character <= 0xdcff)) {
		out_char(out, (char)(character ?: '?'));
		return;
	}
	out_char(out, (char)(0xff80 >> more | character >> 6 * more));
	while (more--)
		out_char(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

char *python_text_decode(const struct python_text *text)
{
	struct cursor in = cursor_over(text->characters, MIN(text->size, PYTHON_TEXT_MAX));
	AUTO(out_release) struct outbuf out = { 0 };

	while (in.left && !in.overrun)
		put_character(&out, text->width == 1   ? cursor_u8(&in)
				    : text->width == 2 ? cursor_u16(&in)
						       : cursor_u32(&in));
	return out.size ? mem_strdup(out_cstr(&out)) : NULL;
}

static u32 line_in_3_10(struct cursor table, u32 line, u64 instruction)
{
	for (u64 end = 0; table.left >= 2;) {
		s8 change;

		end += cursor_u8(&table);
		change = (s8)cursor_u8(&table);
		line += change == NO_LINE_IN_3_10 ? 0 : change;
		if (instruction * 2 < end)
			return change == NO_LINE_IN_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, with the sign in the lowest. */
static s32 take_signed(struct cursor *table)
{
	u32 value = 0;
	u8 byte = 0x40;

	for (int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (u32)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(s32)(value >> 1) : (s32)(value >> 1);
}

u32 python_line(u32 minor, const u8 *bytes, size_t size, u32 first_line, s32 instruction)
{
	struct cursor table = cursor_over(bytes, size);
	u32 line = first_line;

	if (instruction < 0)
		return instruction == -1 ? first_line : 0;
	if (minor == 10)
		return line_in_3_10(table, line, (u64)instruction);
	for (s64 end = 0; table.left;) {
		u8 head = cursor_u8(&table), kind = head >> 3 & 15;

		if (!(head & STARTS_ENTRY))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += (u32)take_signed(&table);
		else if (kind >= ONE_LINE && kind != NO_LOCATION)
			line += kind - ONE_LINE;
		end += (head & 7) + 1;
		if (instruction < end)
			return kind == NO_LOCATION || table.overrun ? 0 : line;
	}
	return 0;
}
