/* Finds fields in a format, and their bytes in a payload. */
#include "tpprof/base/words.h"
#include "tpprof/tracepoint/format.h"

const struct field *format_field(const struct format *format, const char *name)
{
	for (u32 i = 0; format && i < format->field_count; i++)
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	return NULL;
}

const struct field *format_string_field(const struct format *format, const char *name)
{
	const struct field *field = format_field(format, name);

	return !field || field->kind == FIELD_STRING ? field : field->copy;
}

struct byte_span field_bytes(const struct field *field, struct byte_span raw)
{
	u32 offset = field->offset, size = field->size, location;

	if (!raw.data || !field_present(field, raw))
		return (struct byte_span){ 0 };
	if (field->place == FIELD_TAIL) {
		size = raw.size - offset;
	} else if (field->place != FIELD_INLINE) {
		location = load_u32(raw.data + offset);
		if (field->swap)
			location = __builtin_bswap32(location);
		offset = (location & 0xffff) + (field->place == FIELD_REL_LOC ? offset + size : 0);
		size = location >> 16;
		if (offset + size > raw.size)
			return (struct byte_span){ 0 };
	}
	return (struct byte_span){ raw.data + offset, size };
}

/*
 * The kernel ends a string that it cut with "...", which a whole one may also end with. Such a
 * string is longer than any that the kernel leaves whole, and that is 63 bytes by default.
 */
static bool was_cut(const struct field_text *string)
{
	size_t mark = strlen(FIELD_CUT_MARK);

	return string->size > 63 &&
	       !memcmp(string->text + string->size - mark, FIELD_CUT_MARK, mark);
}

struct field_text field_string(const struct field *field, struct byte_span raw)
{
	struct byte_span bytes = field_bytes(field, raw);
	struct field_text string = { .text = (const char *)bytes.data };

	if (bytes.data && field->whole_size) {
		string.size = bytes.size;
		string.cut = bytes.size && bytes.size < field_integer(field->whole_size, raw);
		string.unreadable = !bytes.size && field_integer(field->whole_size, raw);
		return string;
	}
	if (!bytes.data || (field->user_copy && !bytes.size))
		return (struct field_text){ .text = "", .unreadable = true };
	string.size = (u32)strnlen(string.text, bytes.size);
	if (field->user_copy && was_cut(&string)) {
		string.cut = true;
		string.size -= strlen(FIELD_CUT_MARK);
	}
	return string;
}
