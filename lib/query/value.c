/* The values of keys. */
#include "tpprof/query/value.h"

#include "lib/query/input.h"
#include "tpprof/base/escape.h"
#include "tpprof/syscall/decode.h"
#include "tpprof/tracepoint/print.h"

#define NO_VALUE ((struct datum){ .kind = DATUM_NONE })

void value_reader_release(struct value_reader *reader)
{
	map_release(&reader->fields);
	map_release(&reader->arguments);
	out_release(&reader->text);
}

struct datum datum_of_text(const char *text)
{
	return text ? (struct datum){ DATUM_TEXT, (u32)strlen(text), 0, text } : NO_VALUE;
}

static struct datum datum_of_buffer(struct outbuf *text)
{
	return (struct datum){ DATUM_TEXT, (u32)text->size, 0, out_cstr(text) };
}

static struct datum datum_of_number(enum datum_kind kind, u64 number)
{
	return (struct datum){ kind, .number = number };
}

struct datum datum_of_errno(int errnum)
{
	struct datum datum = datum_of_text(errno_name(errnum));

	if (!errnum)
		return NO_VALUE;
	datum.kind = datum.kind ?: DATUM_UNSIGNED;
	datum.number = (u64)errnum;
	return datum;
}

struct datum datum_of_state(enum thread_state state)
{
	static const char *const names[] = { "running", "blocked", "preempted" };

	return datum_of_text(names[state]);
}

void datum_write(const struct datum *datum, struct outbuf *out)
{
	switch (datum->kind) {
	case DATUM_NONE:
		out_char(out, '-');
		break;
	case DATUM_SIGNED:
		out_s64(out, (s64)datum->number);
		break;
	case DATUM_UNSIGNED:
		out_u64(out, datum->number);
		break;
	case DATUM_POINTER:
		out_str(out, "0x");
		out_hex(out, datum->number);
		break;
	case DATUM_TEXT:
		out_bytes(out, datum->text, datum->size);
		break;
	}
}

void datum_write_json(const struct datum *datum, struct outbuf *out)
{
	const char *quote = datum->kind == DATUM_POINTER ? "\"" : "";

	if (datum->kind == DATUM_NONE) {
		out_str(out, "null");
	} else if (datum->kind == DATUM_TEXT) {
		out_json_bytes(out, datum->text, datum->size);
	} else {
		out_str(out, quote);
		datum_write(datum, out);
		out_str(out, quote);
	}
}

struct datum value_of_frame(enum key_kind kind, const struct stacks *stacks, u32 id,
			    struct outbuf *text)
{
	const struct frame *frame = stacks_frame(stacks, id);
	const struct function *function = stacks_function(stacks, frame->function);

	if (kind == KEY_SYM)
		return datum_of_text(function->name);
	if (kind == KEY_DSO)
		return function->kind == FRAME_LABEL ? NO_VALUE : datum_of_text(function->dso);
	if (!frame->file)
		return NO_VALUE;
	text->size = 0;
	out_str(text, path_basename(frame->file));
	out_char(text, ':');
	out_u64(text, frame->line);
	return datum_of_buffer(text);
}

static struct datum read_string(struct value_reader *reader, struct field_text string)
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
static struct datum read_function(struct value_reader *reader, const struct session *session,
				  const struct format *format, u64 address)
{
	u64 offset = 0;
	const char *name = session_kernel_function(session, format, address, &offset);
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

static struct datum read_payload(struct value_reader *reader, const struct session *session,
				 const struct payload *payload)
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
		return read_function(reader, session, payload->format,
				     field_integer(field, payload->raw));
	if (field_is_scalar(field))
		return datum_of_number(field->kind == FIELD_POINTER ? DATUM_POINTER
				       : field->is_signed           ? DATUM_SIGNED
								    : DATUM_UNSIGNED,
				       field_integer(field, payload->raw));
	reader->text.size = 0;
	field_print(field, payload->raw, &reader->text);
	return datum_of_buffer(&reader->text);
}

static int find_argument(const struct key *key, const struct syscall *syscall)
{
	const char *digit = skip_prefix(key_field_name(key), "arg");
	int index = syscall_argument_index(syscall, key_field_name(key));

	for (int i = 0; key->kind == KEY_PATH; i++)
		if (i == SYSCALL_ARGS_MAX || syscall->arguments[i].kind == VALUE_PATH)
			return i == SYSCALL_ARGS_MAX ? -1 : i;
	if (index < 0 && digit && *digit >= '0' && *digit < '0' + SYSCALL_ARGS_MAX && !digit[1])
		return *digit - '0';
	return index;
}

static struct datum read_argument(struct value_reader *reader, const struct sample *sample)
{
	struct call_entry call = { .format = sample->start.format, .raw = sample->start.raw };
	struct field_text string;
	struct map_slot *slot;
	enum value_kind kind;
	int index;

	if (!sample->has_args)
		return NO_VALUE;
	slot = map_insert(&reader->arguments, (uintptr_t)sample->syscall);
	slot->number = slot->number ?: (u64)(find_argument(&reader->key, sample->syscall) + 2);
	index = (int)slot->number - 2;
	if (index < 0)
		return NO_VALUE;
	if (sample->args[index] && call_string(&call, index, &string))
		return read_string(reader, string);
	if (reader->key.kind == KEY_PATH)
		return sample->args[index] ? datum_of_text("(not recorded)") : NO_VALUE;
	kind = sample->syscall->arguments[index].kind ?: VALUE_ULONG;
	return datum_of_number(value_is_pointer(kind)  ? DATUM_POINTER
			       : value_is_signed(kind) ? DATUM_SIGNED
						       : DATUM_UNSIGNED,
			       syscall_value(kind, sample->args[index], sample->compat));
}

/* A syscall's arguments come first, because the kernel's formats call them all unsigned. */
static struct datum read_field(struct value_reader *reader, const struct session *session,
			       const struct sample *sample)
{
	struct datum datum = read_argument(reader, sample);

	if (!datum.kind)
		datum = read_payload(reader, session, &sample->start);
	return datum.kind ? datum : read_payload(reader, session, &sample->end);
}

static struct datum datum_of_result(const struct sample *sample)
{
	bool is_address =
		sample->syscall && sample->syscall->result == VALUE_POINTER && !sample->errnum;

	return datum_of_number(is_address ? DATUM_POINTER : DATUM_SIGNED, (u64)sample->ret);
}

struct datum value_read(struct value_reader *reader, const struct session *session,
			const struct sample *sample)
{
	struct stacks *stacks = session->stacks;

	switch (reader->key.kind) {
	case KEY_SYM:
	case KEY_DSO:
	case KEY_SRCLINE:
		return value_of_frame(reader->key.kind, stacks, stack_leaf(stacks, sample->stack),
				      &reader->text);
	case KEY_EVENT:
		return datum_of_number(DATUM_UNSIGNED, sample->event);
	case KEY_COMM:
		return datum_of_text(sample->comm);
	case KEY_SYSCALL:
		return datum_of_text(sample->syscall ? sample->syscall->name : NULL);
	case KEY_ERRNO:
		return datum_of_errno(sample->errnum);
	case KEY_STATE:
		return datum_of_state(sample->state);
	case KEY_PID:
		return datum_of_id(sample->pid);
	case KEY_TID:
		return datum_of_id(sample->tid);
	case KEY_CPU:
		return datum_of_id(sample->cpu);
	case KEY_HOST:
		return datum_of_text(sample->host);
	case KEY_RET:
		return sample->has_ret ? datum_of_result(sample)
				       : read_field(reader, session, sample);
	case KEY_DURATION:
		return sample_is_timed(sample) ? datum_of_number(DATUM_UNSIGNED, sample->duration)
					       : read_field(reader, session, sample);
	case KEY_PERIOD:
		return datum_of_number(DATUM_UNSIGNED, sample->period);
	case KEY_UNFINISHED:
		return datum_of_number(DATUM_UNSIGNED, sample_is_unfinished(sample));
	case KEY_PATH:
	case KEY_FIELD:
		break;
	}
	return read_field(reader, session, sample);
}
