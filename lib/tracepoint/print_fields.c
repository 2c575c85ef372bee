/* Shows fields by their declared types, as text and as JSON. */
#include "print_bytes.h"
#include "tpprof/base/json.h"
#include "tpprof/tracepoint/print.h"

static void print_integer(const struct field *field, u64 value, struct outbuf *out)
{
	if (field->holds_int)
		out_s64(out, (s32)value);
	else if (field->is_signed)
		out_s64(out, (s64)value);
	else
		out_u64(out, value);
}

static void print_pointer(const struct field *field, struct byte_span raw, struct outbuf *out)
{
	out_str(out, "0x");
	out_hex(out, field_integer(field, raw));
}

void field_print(const struct field *field, struct byte_span raw, struct outbuf *out)
{
	if (!field_bytes(field, raw).data)
		out_str(out, FIELD_UNREADABLE_MARK);
	else if (field->kind == FIELD_INTEGER)
		print_integer(field, field_integer(field, raw), out);
	else if (field->kind == FIELD_POINTER)
		print_pointer(field, raw, out);
	else if (field->kind == FIELD_STRING)
		print_string(out, field_string(field, raw), UINT64_MAX);
	else
		print_hex_array(out, field, raw, UINT64_MAX, field->item_size);
}

void format_print_fields(const struct format *format, struct byte_span raw, struct outbuf *out)
{
	const char *separator = "";

	for (u32 i = format->common_count; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];

		if (field->user_copy)
			continue;
		out_str(out, separator);
		out_str(out, field->name);
		out_char(out, '=');
		field_print(field->copy ?: field, raw, out);
		separator = " ";
	}
}

void field_text_print_json(struct field_text string, struct outbuf *out)
{
	out_json_bytes(out, string.text, string.size);
	if (!string.cut && !string.unreadable)
		return;
	/* The closing quote was the last byte written, so it is still in the buffer. */
	out->size--;
	out_str(out, string.cut ? FIELD_CUT_MARK "\"" : FIELD_UNREADABLE_MARK "\"");
}

static void print_json_array(const struct field *field, struct byte_span bytes, struct outbuf *out)
{
	json_open(out, NULL, '[');
	for (size_t i = 0; i < bytes.size / field->item_size; i++) {
		json_key(out, NULL);
		print_integer(field, field_load(field, bytes.data + i * field->item_size), out);
	}
	json_close(out, ']');
}

void field_print_json(const struct field *field, struct byte_span raw, struct outbuf *out)
{
	struct byte_span bytes = field_bytes(field, raw);

	if (!bytes.data) {
		json_null(out, NULL);
	} else if (field->kind == FIELD_INTEGER) {
		print_integer(field, field_integer(field, raw), out);
	} else if (field->kind == FIELD_POINTER) {
		json_address(out, NULL, field_integer(field, raw));
	} else if (field->kind == FIELD_STRING) {
		field_text_print_json(field_string(field, raw), out);
	} else {
		print_json_array(field, bytes, out);
	}
}

void format_print_json(const struct format *format, struct byte_span raw, struct outbuf *out)
{
	json_open(out, NULL, '{');
	for (u32 i = format->common_count; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];

		if (field->user_copy)
			continue;
		json_key(out, field->name);
		field_print_json(field->copy ?: field, raw, out);
		if (field->copy) {
			json_suffixed_key(out, field->name, "_address");
			field_print_json(field, raw, out);
		}
	}
	json_close(out, '}');
}
