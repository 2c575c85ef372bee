/* Nested values, as text or as JSON. */
#include "value_writer.h"

#include "tpprof/base/json.h"
#include "tpprof/tracepoint/print.h"

#define FIRST_REALTIME_SIGNAL 32
#define LAST_SIGNAL 64
#define LARGEST_DECIMAL_CHOICE 1023

static const char *name_of(const struct constant *constant, u32 value)
{
	for (; constant && constant->name; constant++)
		if (constant->value == value)
			return constant->name;
	return NULL;
}

void print_constants(struct outbuf *out, const struct constant_set *set, u32 value)
{
	const char *name = name_of(set->choices, value & set->choice_mask);
	const char *separator = "";

	if (!name && !value)
		name = name_of(set->flags, 0) ?: "0";
	if (name) {
		out_str(out, name);
		value &= ~set->choice_mask;
		separator = "|";
	}
	for (const struct constant *flag = set->flags; value && flag && flag->name; flag++) {
		if (!flag->value || (value & flag->value) != flag->value)
			continue;
		out_str(out, separator);
		out_str(out, flag->name);
		value &= ~flag->value;
		separator = "|";
	}
	if (!value)
		return;
	out_str(out, separator);
	if (set->choice_mask == ALL_BITS && value <= LARGEST_DECIMAL_CHOICE)
		out_u64(out, value);
	else
		out_printf(out, "0x%x", value);
}

void signal_print_name(int signal, struct outbuf *out)
{
	if (signal > FIRST_REALTIME_SIGNAL && signal <= LAST_SIGNAL)
		out_printf(out, "SIGRT_%d", signal - FIRST_REALTIME_SIGNAL);
	else
		print_constants(out, &constant_sets[VALUE_SIGNAL], (u32)signal);
}

static void begin_value(struct value_writer *to, const char *name)
{
	if (to->json) {
		json_key(to->out, name);
		return;
	}
	if (to->follows_value)
		out_str(to->out, ", ");
	to->follows_value = true;
	if (name) {
		out_str(to->out, name);
		out_char(to->out, '=');
	}
}

void write_open(struct value_writer *to, const char *name, char bracket)
{
	begin_value(to, name);
	out_char(to->out, bracket);
	to->follows_value = false;
}

void write_close(struct value_writer *to, char bracket)
{
	out_char(to->out, bracket);
	to->follows_value = true;
}

void write_word_begin(struct value_writer *to, const char *name)
{
	begin_value(to, name);
	write_word_end(to);
}

void write_word_end(struct value_writer *to)
{
	if (to->json)
		out_char(to->out, '"');
}

void write_word(struct value_writer *to, const char *name, const char *format, ...)
{
	va_list arguments;
	char *word;

	va_start(arguments, format);
	word = mem_vprintf(format, arguments);
	va_end(arguments);
	write_word_begin(to, name);
	out_str(to->out, word);
	write_word_end(to);
	free(word);
}

void write_signed(struct value_writer *to, const char *name, s64 value)
{
	begin_value(to, name);
	out_s64(to->out, value);
}

void write_unsigned(struct value_writer *to, const char *name, u64 value)
{
	begin_value(to, name);
	out_u64(to->out, value);
}

void write_pointer(struct value_writer *to, const char *name, u64 address)
{
	write_word_begin(to, name);
	out_str(to->out, address ? "0x" : "NULL");
	if (address)
		out_hex(to->out, address);
	write_word_end(to);
}

void write_constants(struct value_writer *to, const char *name, const struct constant_set *set,
		     u32 value)
{
	write_word_begin(to, name);
	print_constants(to->out, set, value);
	write_word_end(to);
}

static void print_quoted(struct outbuf *out, struct field_text string)
{
	const char *start = string.text, *end = start + string.size;

	out_char(out, '"');
	for (const char *at = start; at < end; at++) {
		if (*at != '"' && *at != '\\')
			continue;
		out_text_bytes(out, start, at - start);
		out_char(out, '\\');
		start = at;
	}
	out_text_bytes(out, start, end - start);
	out_str(out, string.cut ? "\"" FIELD_CUT_MARK : "\"");
}

void write_string(struct value_writer *to, const char *name, struct field_text string)
{
	begin_value(to, name);
	to->met_cut |= string.cut;
	if (to->json)
		field_text_print_json(string, to->out);
	else if (string.unreadable)
		out_str(to->out, FIELD_UNREADABLE_MARK);
	else
		print_quoted(to->out, string);
}

/* An octal escape is as short as it can be without swallowing a digit that follows. */
static void print_escaped(struct outbuf *out, u8 byte, bool digit_follows)
{
	static const char plain[] = "\"\\\t\n\v\f\r", letters[] = "\"\\tnvfr";
	const char *special = byte ? strchr(plain, byte) : NULL;

	if (!special && byte >= ' ' && byte <= '~') {
		out_char(out, (char)byte);
		return;
	}
	out_char(out, '\\');
	if (special)
		out_char(out, letters[special - plain]);
	else
		out_padded(out, byte, 8, digit_follows ? 3 : 1, '0');
}

void write_data(struct value_writer *to, const char *name, struct field_text data, bool hex)
{
	if (to->json || data.unreadable) {
		write_string(to, name, data);
		return;
	}
	begin_value(to, name);
	out_char(to->out, '"');
	for (u32 i = 0; i < data.size; i++) {
		char next = i + 1 < data.size ? data.text[i + 1] : '\0';

		if (hex) {
			out_str(to->out, "\\x");
			out_padded(to->out, (u8)data.text[i], 16, 2, '0');
		} else {
			print_escaped(to->out, (u8)data.text[i], next >= '0' && next <= '7');
		}
	}
	out_str(to->out, data.cut ? "\"" FIELD_CUT_MARK : "\"");
}

void write_cut(struct value_writer *to)
{
	to->met_cut = true;
	write_word(to, NULL, FIELD_CUT_MARK);
}

void write_more_members(struct value_writer *to)
{
	if (!to->json)
		write_word(to, NULL, "...");
}
