/* Escaping of untrusted text for terminals, JSON, markup and CSV. */
#include "tpprof/base/escape.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Output is UTF-8 whatever the user's locale, so widths must not depend on that either. */
static int columns_of(u32 code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	locale_t previous;
	int columns;

	pthread_once(&once, load_utf8_locale);
	previous = uselocale(utf8_locale);
	columns = wcwidth((wchar_t)code);
	uselocale(previous);
	return columns;
}

static bool reorders_or_breaks_lines(u32 code)
{
	return code == 0x061c || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static bool is_plain_ascii(u8 byte)
{
	return byte >= ' ' && byte < 0x7f;
}

/* Sets @code and returns the length of a well-formed sequence of two bytes or more, else 0. */
static u8 decode_utf8(const u8 *bytes, size_t size, u32 *code)
{
	static const u32 smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	u8 length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size < length)
		return 0;
	*code = bytes[0] & (0x7f >> length);
	for (u8 i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

struct glyph glyph_at(const char *text, size_t size)
{
	u32 code = (u8)*text;
	int columns;
	u8 length;

	if (code < 0x80)
		return (struct glyph){ code, 1, 1, is_plain_ascii((u8)code) };
	length = decode_utf8((const u8 *)text, size, &code);
	if (!length)
		return (struct glyph){ .code = (u8)*text, .bytes = 1 };
	columns = reorders_or_breaks_lines(code) ? -1 : columns_of(code);
	return (struct glyph){ code, length, (u8)MAX(columns, 0), columns >= 0 };
}

static const char *short_escape(char c)
{
	return c == '\n' ? "\\n" : c == '\t' ? "\\t" : c == '\r' ? "\\r" : NULL;
}

static void spell_byte(struct outbuf *out, char c)
{
	if (short_escape(c)) {
		out_str(out, short_escape(c));
	} else {
		out_str(out, "\\x");
		out_padded(out, (u8)c, 16, 2, '0');
	}
}

static void spell_as_text(struct outbuf *out, const char *text, struct glyph glyph)
{
	for (u8 i = 0; i < glyph.bytes; i++)
		spell_byte(out, text[i]);
}

static void put_json_unit(struct outbuf *out, u32 unit)
{
	out_str(out, "\\u");
	out_padded(out, unit, 16, 4, '0');
}

static void spell_as_json(struct outbuf *out, const char *text, struct glyph glyph)
{
	if (glyph.bytes == 1 && glyph.code >= 0x80) {
		out_char(out, '\\');
		spell_byte(out, *text);
	} else if (short_escape(*text)) {
		spell_byte(out, *text);
	} else if (glyph.code > 0xffff) {
		put_json_unit(out, 0xd800 + ((glyph.code - 0x10000) >> 10));
		put_json_unit(out, 0xdc00 + (glyph.code & 0x3ff));
	} else {
		put_json_unit(out, glyph.code);
	}
}

struct dialect {
	void (*spell)(struct outbuf *out, const char *text, struct glyph unprintable);
	const char *replacements[128];
};

static const struct dialect plain_text = { .spell = spell_as_text };
static const struct dialect json = {
	spell_as_json,
	{ ['"'] = "\\\"", ['\\'] = "\\\\", ['<'] = "\\u003c" },
};
static const struct dialect markup = {
	spell_as_text,
	{ ['"'] = "&quot;", ['\''] = "&#39;", ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;" },
};
static const struct dialect quoted_csv = { spell_as_text, { ['"'] = "\"\"" } };

static void escape(struct outbuf *out, const struct dialect *dialect, const char *text, size_t size)
{
	while (size) {
		struct glyph glyph;
		size_t run = 0;

		while (run < size && is_plain_ascii((u8)text[run]) &&
		       !dialect->replacements[(u8)text[run]])
			run++;
		out_bytes(out, text, run);
		text += run;
		size -= run;
		if (!size)
			break;

		glyph = glyph_at(text, size);
		if (!glyph.printable)
			dialect->spell(out, text, glyph);
		else if (glyph.bytes == 1)
			out_str(out, dialect->replacements[glyph.code]);
		else
			out_bytes(out, text, glyph.bytes);
		text += glyph.bytes;
		size -= glyph.bytes;
	}
}

void out_text_bytes(struct outbuf *out, const char *text, size_t size)
{
	escape(out, &plain_text, text, size);
}

void out_text(struct outbuf *out, const char *text)
{
	out_text_bytes(out, text, strlen(text));
}

size_t text_width(const char *text)
{
	size_t size = strlen(text), width = 0;

	while (size) {
		struct glyph glyph = glyph_at(text, size);

		if (glyph.printable)
			width += glyph.width;
		else
			width += short_escape(*text) ? 2 : strlen("\\xNN") * glyph.bytes;
		text += glyph.bytes;
		size -= glyph.bytes;
	}
	return width;
}

void out_text_column(struct outbuf *out, const char *text, int width)
{
	long padding = abs(width) - (long)text_width(text);

	out_repeat(out, ' ', width < 0 ? padding : 0);
	out_text(out, text);
	out_repeat(out, ' ', width > 0 ? padding : 0);
}

void out_json_bytes(struct outbuf *out, const char *text, size_t size)
{
	out_char(out, '"');
	escape(out, &json, text, size);
	out_char(out, '"');
}

void out_json(struct outbuf *out, const char *text)
{
	if (text)
		out_json_bytes(out, text, strlen(text));
	else
		out_str(out, "null");
}

void out_markup(struct outbuf *out, const char *text)
{
	escape(out, &markup, text, strlen(text));
}

void out_element(struct outbuf *out, const char *before, const char *text, const char *after)
{
	out_str(out, before);
	out_markup(out, text);
	out_str(out, after);
}

void out_csv(struct outbuf *out, const char *text, const char *separator)
{
	if (!strchr(text, '"') && !(*separator && strstr(text, separator))) {
		out_text(out, text);
		return;
	}
	out_char(out, '"');
	escape(out, &quoted_csv, text, strlen(text));
	out_char(out, '"');
}
