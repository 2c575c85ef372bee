/* Reads a key's value from a sample: by its row of the table, or from a payload or an argument. */
#include "lib/query/fields.h"
#include "tpprof/interval/function.h"
#include "tpprof/tracepoint/print.h"

void key_reader_release(struct key_reader *reader)
{
	map_release(&reader->fields);
	map_release(&reader->arguments);
	out_release(&reader->text);
}

static struct datum read_string(struct key_reader *reader, struct field_text string)
{
	if (string.unreadable)
		return datum_of_text(FIELD_UNREADABLE_MARK);
	if (!string.cut)
		return (struct datum){ DATUM_TEXT, string.size, 0, string.text };
	reader->met_cut_string = true;
	reader->text.size = 0;
	out_bytes(&reader->text, string.text, string.size);
	out_str(&reader->text, FIELD_CUT_MARK);
	return datum_of_buffer(&reader->text);
}

/* As script shows it; the datum's number is still the address. */
static struct datum read_function(struct key_reader *reader, const struct format *format,
				  u64 address)
{
	u64 offset = 0;
	const char *name = session_kernel_function(reader->session, format, address, &offset);
	struct datum datum;

	if (!name)
		return datum_of_number(DATUM_POINTER, address);
	reader->text.size = 0;
	out_str(&reader->text, name);
	if (offset) {
		out_str(&reader->text, "+0x");
		out_hex(&reader->text, offset);
	}
	datum = datum_of_buffer(&reader->text);
	datum.number = address;
	return datum;
}

static struct datum read_payload(struct key_reader *reader, const struct payload *payload)
{
	struct map_slot *slot;
	const struct field *field;

	if (!payload->format)
		return NO_VALUE;
	slot = map_find(&reader->fields, (uintptr_t)payload->format);
	if (!slot) {
		slot = map_insert(&reader->fields, (uintptr_t)payload->format);
		slot->pointer = (void *)format_field(payload->format, key_field_name(&reader->key));
	}
	field = slot->pointer;
	if (!field || !field_present(field, payload->raw))
		return NO_VALUE;
	if (field->copy || field->kind == FIELD_STRING)
		return read_string(reader, field_string(field->copy ?: field, payload->raw));
	if (field_is_scalar(field) && format_shows_as_function(payload->format, field))
		return read_function(reader, payload->format, field_integer(field, payload->raw));
	if (field_is_scalar(field))
		return datum_of_number(field->kind == FIELD_POINTER ? DATUM_POINTER
				       : field->is_signed           ? DATUM_SIGNED
								    : DATUM_UNSIGNED,
				       field_integer(field, payload->raw));
	reader->text.size = 0;
	field_print(field, payload->raw, &reader->text);
	return datum_of_buffer(&reader->text);
}

static int find_argument(const struct key *key, const struct call_entry *call)
{
	const char *digit = skip_prefix(key_field_name(key), "arg");
	int index = syscall_argument_index(call->syscall, call->abi, key_field_name(key));

	if (index < 0 && digit && *digit >= '0' && *digit < '0' + SYSCALL_ARGS_MAX && !digit[1])
		return *digit - '0';
	return index;
}

/* By its name, or as arg0 and so on by its position. */
static struct datum read_function_argument(const struct key *key, const struct sample *call)
{
	const char *name = key_field_name(key), *digit = skip_prefix(name, "arg");
	const struct field *field;

	for (u32 i = 0; (field = function_argument(call, i)); i++)
		if (!strcmp(field->name, name) || (digit && *digit == '0' + (int)i && !digit[1]))
			return datum_of_number(function_argument_is_address(call, i) ? DATUM_POINTER
					       : field->is_signed                    ? DATUM_SIGNED
								  : DATUM_UNSIGNED,
					       field_integer(field, call->start.raw));
	return NO_VALUE;
}

/* A syscall's arguments come before its payload, whose format calls them all unsigned. */
struct datum read_argument(struct key_reader *reader, const struct sample *sample)
{
	struct call_entry call = sample_call(sample);
	struct field_text string;
	struct map_slot *slot;
	enum value_kind kind;
	struct datum datum;
	int index;

	if (sample->type->has_bytes && !strcmp(key_field_name(&reader->key), ALLOCATED_FIELD))
		return datum_of_number(DATUM_UNSIGNED, sample->args[0]);
	if (sample->type->has_functions)
		return read_function_argument(&reader->key, sample);
	if (!sample->has_args)
		return NO_VALUE;
	slot = map_insert(&reader->arguments,
			  (u64)syscall_index(call.syscall) * SYSCALL_ABI_COUNT + call.abi);
	slot->number = slot->number ?: (u64)(find_argument(&reader->key, &call) + 2);
	index = (int)slot->number - 2;
	if (index < 0)
		return NO_VALUE;
	if (sample->args[index] && call_string(&call, index, &string))
		return read_string(reader, string);
	kind = syscall_signature(call.syscall, call.abi)[index].kind ?: VALUE_ULONG;
	reader->text.size = 0;
	if (reader->names_constants)
		call_print_constant(&call, index, &reader->text);
	datum = reader->text.size ? datum_of_buffer(&reader->text) : NO_VALUE;
	datum.kind = value_is_pointer(kind)  ? DATUM_POINTER
		     : value_is_signed(kind) ? DATUM_SIGNED
					     : DATUM_UNSIGNED;
	datum.number = call_argument_value(&call, index);
	return datum;
}

struct datum read_path_argument(struct key_reader *reader, const struct sample *sample,
				const char *if_missing)
{
	int index = sample->has_args ? syscall_first_argument(sample->syscall, VALUE_PATH) : -1;
	struct call_entry call = sample_call(sample);
	struct field_text string;

	if (index < 0 || !sample->args[index])
		return NO_VALUE;
	return call_string(&call, index, &string) ? read_string(reader, string)
						  : datum_of_text(if_missing);
}

struct datum key_read(struct key_reader *reader, const struct sample *sample)
{
	const struct key_def *def = reader->key.def;
	struct datum datum;

	if (!def->read)
		return def->read_frame(reader, stack_leaf(reader->session->stacks, sample->stack));
	datum = def->read(reader, sample);
	if (!datum.kind && def->flags & KEY_READS_FIELD)
		datum = read_payload(reader, &sample->start);
	if (!datum.kind && def->flags & KEY_READS_FIELD)
		datum = read_payload(reader, &sample->end);
	return datum;
}
