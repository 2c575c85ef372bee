/* Shows strings, byte arrays and bitmaps. */
#include "print_bytes.h"

#include "tpprof/base/escape.h"

void print_string(struct outbuf *out, struct field_text string, u64 limit)
{
	out_text_bytes(out, string.text, MIN(string.size, limit));
	if (string.cut)
		out_str(out, FIELD_CUT_MARK);
	if (string.unreadable)
		out_str(out, FIELD_UNREADABLE_MARK);
}

void print_hex_bytes(struct outbuf *out, struct byte_span bytes, u64 count, const char *separator)
{
	for (u32 i = 0; i < MIN(count, bytes.size); i++) {
		if (i)
			out_str(out, separator);
		out_padded(out, bytes.data[i], 16, 2, '0');
	}
}

void print_hex_array(struct outbuf *out, const struct field *field, struct byte_span raw, u64 count,
		     u8 item_size)
{
	struct field item = { .item_size = item_size, .swap = field->swap };
	struct byte_span bytes = field_bytes(field, raw);

	out_char(out, '{');
	for (size_t i = 0; i < MIN(count, bytes.size / item_size); i++) {
		out_str(out, i ? ",0x" : "0x");
		out_hex(out, field_load(&item, bytes.data + i * item_size));
	}
	out_char(out, '}');
}

static u32 bit_count(struct bitmap bitmap)
{
	return (u32)MIN(bitmap.bits, 8ULL * bitmap.bytes.size);
}

static bool bit_is_set(struct bitmap bitmap, u32 bit)
{
	u32 byte = (bit / 8) ^ bitmap.byte_flip;

	return bit < bit_count(bitmap) && byte < bitmap.bytes.size &&
	       (bitmap.bytes.data[byte] >> bit % 8 & 1);
}

void print_bitmask(struct outbuf *out, struct bitmap bitmap)
{
	for (u32 word = (bit_count(bitmap) + 31) / 32; word--;) {
		u32 value = 0;

		for (u32 bit = 0; bit < 32; bit++)
			value |= (u32)bit_is_set(bitmap, 32 * word + bit) << bit;
		out_padded(out, value, 16, 8, '0');
		if (word)
			out_char(out, ',');
	}
}

void print_bit_list(struct outbuf *out, struct bitmap bitmap)
{
	const char *separator = "";

	for (u32 bit = 0; bit < bit_count(bitmap); bit++) {
		u32 first = bit;

		if (!bit_is_set(bitmap, bit))
			continue;
		while (bit_is_set(bitmap, bit + 1))
			bit++;
		out_str(out, separator);
		out_u64(out, first);
		if (bit > first) {
			out_char(out, '-');
			out_u64(out, bit);
		}
		separator = ",";
	}
}
