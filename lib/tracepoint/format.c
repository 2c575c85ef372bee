/*
 * Turns the text of a format into fields. libtraceevent reads the declarations, but it can crash on
 * text that no kernel would write, so it is given only lines that have been checked here.
 */
#include <event-parse.h>
#include <stdio.h>

#include "library.h"
#include "parsed_format.h"
#include "tpprof/base/words.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define WORD_CHARACTERS LETTERS "0123456789"
#define DECLARATION_MAX 255
#define PAYLOAD_MAX 65535

struct checked_text {
	struct outbuf text; /* the format, with only its fields */
	u32 fields;
};

/* What follows @label on the first line that starts with it, or NULL. */
static const char *find_line(const char *text, const char *label)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += line[0] == '\n';
		if (starts_with(line, label))
			return line + strlen(label) + strspn(line + strlen(label), " \t");
	}
	return NULL;
}

static bool read_number(const char *text, u32 limit, u32 *number)
{
	size_t digits = text ? strspn(text, "0123456789") : 0;

	if (!digits || digits > 10 || strtoull(text, NULL, 10) > limit)
		return false;
	*number = (u32)strtoull(text, NULL, 10);
	return true;
}

bool format_text_id(const char *text, u32 *id)
{
	return read_number(find_line(text, "ID:"), UINT32_MAX, id);
}

static bool read_attribute(const char *line, const char *label, u32 *number)
{
	const char *at = strstr(line, label);

	return at && read_number(at + strlen(label), PAYLOAD_MAX, number);
}

/* Words that the library's tokenizer replaces, or reads more after. */
static bool is_special_word(const char *word)
{
	return starts_with(word, "__attribute__") || starts_with(word, "LOCAL_PR_FMT") ||
	       starts_with(word, "STA_PR_FMT") || starts_with(word, "VIF_PR_FMT");
}

/* Appends the words and stars of a type. Returns the number of words. */
static int copy_type(struct outbuf *out, const char *type)
{
	int words = 0;

	while (*type) {
		size_t length = strspn(type, WORD_CHARACTERS);

		if (length && strchr(LETTERS, *type) && !is_special_word(type)) {
			out_bytes(out, type, length);
			out_char(out, ' ');
			words++;
		} else if (*type == '*' && words) {
			out_str(out, "* ");
		} else if (*type == '(' || *type == '[') {
			break;
		}
		type += length ?: 1;
	}
	return words;
}

/* Cuts "TYPE NAME[LENGTH]" down to its type, and gives the rest. */
static bool split_declaration(char *declaration, char *name, bool *is_array)
{
	char *end = declaration + strlen(declaration), *start;

	*is_array = end > declaration && end[-1] == ']';
	if (*is_array)
		end = strrchr(declaration, '[') ?: declaration;
	while (end > declaration && end[-1] == ' ')
		end--;
	for (start = end; start > declaration && strchr(WORD_CHARACTERS, start[-1]);)
		start--;
	if (start == end || !strchr(LETTERS, *start) || is_special_word(start))
		return false;
	memcpy(name, start, end - start);
	name[end - start] = '\0';
	*start = '\0';
	return true;
}

/* Rewrites "TYPE NAME[LENGTH];\toffset:N;\tsize:N;\tsigned:N;" in its plainest form. */
static bool check_field(struct checked_text *checked, const char *line)
{
	char declaration[DECLARATION_MAX + 1], name[DECLARATION_MAX + 1];
	size_t length = strcspn(line, ";");
	u32 offset, size, is_signed = 0;
	struct outbuf *out = &checked->text;
	bool is_array;
	int words;

	if (length > DECLARATION_MAX || !read_attribute(line + length, "offset:", &offset) ||
	    !read_attribute(line + length, "size:", &size))
		return false;
	read_attribute(line + length, "signed:", &is_signed);
	memcpy(declaration, line, length);
	declaration[length] = '\0';
	if (!split_declaration(declaration, name, &is_array))
		return false;

	out_str(out, "\tfield:");
	words = copy_type(out, declaration);
	if (!words)
		return false;
	/* The library takes "TYPE[] NAME" only as in "__data_loc char[] NAME". */
	if (strchr(declaration, '[') && (words == 1 || out->data[out->size - 2] == '*'))
		is_array = true;
	if (strchr(declaration, '[') && !is_array) {
		out->size--;
		out_str(out, "[] ");
	}
	out_printf(out, "%s%s;\toffset:%u;\tsize:%u;\tsigned:%u;\n", name, is_array ? "[]" : "",
		   offset, size, !!is_signed);
	checked->fields++;
	return true;
}

static struct error *check_fields(struct checked_text *checked, const char *text, const char *end)
{
	/* The library wants the common fields apart; they are told by name here. */
	out_str(&checked->text, "name: event\nID: 1\nformat:\n"
				"\tfield:int type;\toffset:0;\tsize:4;\tsigned:1;\n\n");
	for (const char *at = text; at < end; at += strcspn(at, "\n"), at += !!*at) {
		char *line = mem_strndup(at, strcspn(at, "\r\n"));
		const char *start = line + strspn(line, " \t");
		const char *field =
			skip_prefix(start, "field:") ?: skip_prefix(start, "field special:");
		struct error *error = NULL;

		if (field && !check_field(checked, field))
			error = error_new("malformed field '%.80s'", field);
		else if (checked->fields > FORMAT_FIELDS_MAX)
			error = error_new("more than %d fields", FORMAT_FIELDS_MAX);
		free(line);
		if (error)
			return error;
	}
	out_str(&checked->text, "\nprint fmt: \"\"\n");
	return checked->fields ? NULL : error_new("no fields");
}

static bool is_integer_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The size of one item of an array, from its type. The count that a format gives may be a macro. */
static u8 item_size_of(const char *type, const struct kernel_traits *kernel)
{
	static const struct {
		const char *part;
		u8 size; /* 0 for a long */
	} sizes[] = {
		{ "*", 0 },       { "long long", 8 }, { "long", 0 }, { "size_t", 0 },
		{ "struct ", 1 }, { "64", 8 },        { "32", 4 },   { "16", 2 },
		{ "short", 2 },   { "8", 1 },         { "int", 4 },  { "pid_t", 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (strstr(type, sizes[i].part))
			return sizes[i].size ?: kernel->long_size;
	return 1;
}

static enum field_place place_of(const char *type, u32 size)
{
	if (size == sizeof(u32) && starts_with(type, "__data_loc"))
		return FIELD_DATA_LOC;
	if (size == sizeof(u32) && starts_with(type, "__rel_loc"))
		return FIELD_REL_LOC;
	return size ? FIELD_INLINE : FIELD_TAIL;
}

static void convert_field(struct parsed_format *parsed, const struct tep_format_field *from,
			  struct field *field)
{
	bool is_pointer = from->flags & TEP_FIELD_IS_POINTER;

	*field = (struct field){
		.name = arena_strdup(&parsed->arena, from->name),
		.type = arena_strdup(&parsed->arena, from->type),
		.place = place_of(from->type, from->size),
		.offset = from->offset,
		.size = from->size,
		.is_signed = (from->flags & TEP_FIELD_IS_SIGNED) && !is_pointer,
		.swap = parsed->kernel.big_endian != HOST_IS_BIG_ENDIAN,
	};
	if (field->place == FIELD_INLINE && !(from->flags & TEP_FIELD_IS_ARRAY) &&
	    is_integer_size(field->size)) {
		field->kind = is_pointer ? FIELD_POINTER : FIELD_INTEGER;
		field->item_size = field->size;
		field->holds_int = field->size == sizeof(u64) &&
				   (!strcmp(field->type, "int") || !strcmp(field->type, "pid_t"));
	} else if (strstr(field->type, "char") && !strstr(field->type, "unsigned") && !is_pointer) {
		field->kind = FIELD_STRING;
		field->item_size = 1;
	} else {
		field->kind = FIELD_ARRAY;
		field->item_size = item_size_of(field->type, &parsed->kernel);
		if (field->place == FIELD_INLINE && field->size % field->item_size)
			field->item_size = 1;
	}
}

/* Only the print format tells a copy of bytes, as for write(), from a copy of a string. */
static bool is_printed_as_array(const char *print_text, const struct field *field)
{
	char *call = mem_printf("__print_dynamic_array(%s,", field->name);
	bool found = print_text && strstr(print_text, call);

	free(call);
	return found;
}

/* Ties each __NAME_val to its argument. */
static void link_user_copies(struct field *fields, u32 count, const char *print_text)
{
	for (struct field *copy = fields; copy < fields + count; copy++) {
		size_t length = strlen(copy->name) - strlen("___val");

		if (copy->kind != FIELD_STRING || strlen(copy->name) <= strlen("___val") ||
		    !starts_with(copy->name, "__") || !ends_with(copy->name, "_val"))
			continue;
		for (struct field *argument = fields; argument < copy; argument++) {
			if (field_is_scalar(argument) && strlen(argument->name) == length &&
			    !memcmp(argument->name, copy->name + 2, length)) {
				argument->copy = copy;
				copy->user_copy = true;
				if (is_printed_as_array(print_text, copy))
					copy->whole_size = argument + 1;
			}
		}
	}
}

static struct error *parse_fields(struct parsed_format *parsed, const struct checked_text *checked)
{
	struct field *fields = arena_alloc(&parsed->arena, checked->fields * sizeof(*fields));
	struct format *format = &parsed->format;
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;

	if (!tep)
		out_of_memory();
	if (!tep_parse_format(tep, &event, checked->text.data, checked->text.size, "system"))
		for (const struct tep_format_field *field = event->format.fields;
		     field && format->field_count < checked->fields; field = field->next)
			convert_field(parsed, field, &fields[format->field_count++]);
	tep_free(tep);
	if (format->field_count != checked->fields)
		return error_new("libtraceevent cannot read its fields");

	while (format->common_count < format->field_count &&
	       starts_with(fields[format->common_count].name, "common_"))
		fields[format->common_count++].common = true;
	link_user_copies(fields, format->field_count, parsed->print_text);
	format->fields = fields;
	return NULL;
}

static struct error *parse_text(struct parsed_format *parsed, const char *text)
{
	const char *name = find_line(text, "name:");
	const char *print = find_line(text, "print fmt:");
	struct checked_text checked = { 0 };
	struct error *error;

	if (!name || !format_text_id(text, &parsed->format.id))
		return error_new("no name or no ID");
	parsed->format.name = arena_copy(&parsed->arena, name, strcspn(name, "\r\n"));
	if (print)
		parsed->print_text = arena_strdup(&parsed->arena, print);
	error = check_fields(&checked, text, print ?: text + strlen(text));
	if (!error)
		error = parse_fields(parsed, &checked);
	out_release(&checked.text);
	return error;
}

struct error *format_parse_for(const struct kernel_traits *kernel, const char *system,
			       const char *text, struct format **format)
{
	struct parsed_format *parsed = mem_new(struct parsed_format);
	struct error *error;

	parsed->kernel = *kernel;
	parsed->format.system = arena_strdup(&parsed->arena, system);
	if (strnlen(text, FORMAT_TEXT_MAX + 1) > FORMAT_TEXT_MAX)
		error = error_new("longer than %llu KiB", FORMAT_TEXT_MAX / KIB);
	else
		error = parse_text(parsed, text);
	*format = &parsed->format;
	if (!error)
		return NULL;
	error = error_context(error, "cannot use the format of %.80s:%.80s", system,
			      parsed->format.name ?: "?");
	format_free(*format);
	*format = NULL;
	return error;
}

struct error *format_parse(const char *system, const char *text, struct format **format)
{
	struct kernel_traits kernel = { .big_endian = HOST_IS_BIG_ENDIAN,
					.long_size = sizeof(long) };

	return format_parse_for(&kernel, system, text, format);
}

void format_free(struct format *format)
{
	struct parsed_format *parsed;

	if (!format)
		return;
	parsed = parsed_format_of(format);
	library_printer_free(parsed->library);
	out_release(&parsed->scratch);
	arena_release(&parsed->arena);
	free(parsed);
}
