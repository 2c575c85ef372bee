/* Writes the arguments and the result of a call. */
#include <fcntl.h>

#include "argument.h"
#include "shapes.h"
#include "tpprof/base/json.h"
#include "tpprof/tracepoint/print.h"

static void print_hex(struct outbuf *out, u64 value)
{
	out_str(out, value ? "0x" : "");
	out_hex(out, value);
}

static bool is_working_directory(const struct argument *argument)
{
	return argument->kind == VALUE_DIRFD && (int)argument->value == AT_FDCWD;
}

static bool is_number(const struct argument *argument)
{
	if (argument->constants || is_working_directory(argument))
		return false;
	return value_is_signed(argument->kind) || argument->kind == VALUE_UINT ||
	       argument->kind == VALUE_ULONG;
}

/* Needs no escaping, in text or in JSON. */
static void print_value(struct outbuf *out, const struct argument *argument)
{
	u64 value = argument->value;

	if (argument->kind == VALUE_SIGNAL) {
		signal_print_name((int)value, out);
	} else if (argument->constants) {
		print_constants(out, argument->constants, (u32)value);
	} else if (is_working_directory(argument)) {
		out_str(out, "AT_FDCWD");
	} else if (value_is_signed(argument->kind)) {
		out_s64(out, (s64)value);
	} else if (is_number(argument)) {
		out_u64(out, value);
	} else if (argument->kind == VALUE_MODE) {
		out_char(out, '0');
		out_padded(out, (u16)value, 8, 3, '0');
	} else if (value || argument->kind == VALUE_HEX || argument->kind == VALUE_HEX_INT) {
		print_hex(out, value);
	} else {
		out_str(out, "NULL");
	}
}

static bool string_of(const struct call_entry *call, const struct argument *argument,
		      struct field_text *string)
{
	int kind = argument->kind;

	return (kind == VALUE_PATH || kind == VALUE_STRING || kind == VALUE_DATA) &&
	       argument->value && call_string(call, argument->index, string);
}

static const char *descriptor_name(const struct call_entry *call, const struct argument *argument)
{
	bool is_descriptor = argument->kind == VALUE_FD || argument->kind == VALUE_DIRFD;
	const char *name = argument->name && is_descriptor ? call->descriptor_names : NULL;

	for (int i = 0; name && i < argument->index; i++)
		name += strlen(name) + 1;
	return name && *name ? name : NULL;
}

void call_print_constant(const struct call_entry *call, int index, struct outbuf *out)
{
	struct argument_list list;

	call_arguments(call, &list);
	for (const struct argument *at = list.items; at < list.items + list.count; at++)
		if (at->index == index &&
		    (at->constants || is_working_directory(at) || at->kind == VALUE_MODE))
			print_value(out, at);
}

static void print_argument(const struct call_entry *call, const struct argument *argument,
			   struct outbuf *out)
{
	const char *name = descriptor_name(call, argument);
	struct value_writer writer = { .out = out };
	struct field_text string = { 0 };

	if (argument->name && call->copies.size && shape_write(call, argument->index, &writer))
		return;
	if (string_of(call, argument, &string) && !string.unreadable)
		write_string(&writer, NULL, string);
	else
		print_value(out, argument);
	if (string.unreadable)
		out_str(out, " " FIELD_UNREADABLE_MARK);
	if (name) {
		out_char(out, '<');
		out_text(out, name);
		out_char(out, '>');
	}
}

/* rt_sigreturn has no argument, but under --args a copy from its signal frame, shown as one. */
static void shown_arguments(const struct call_entry *call, struct argument_list *list)
{
	call_arguments(call, list);
	if (!list->count && call->copies.size)
		list->items[list->count++] = (struct argument){ "frame", .kind = VALUE_POINTER };
}

void call_print_arguments(const struct call_entry *call, struct outbuf *out)
{
	struct argument_list list;

	shown_arguments(call, &list);
	for (int i = 0; i < list.count; i++) {
		if (i)
			out_str(out, ", ");
		print_argument(call, &list.items[i], out);
	}
}

static void print_argument_json(const struct call_entry *call, const struct argument *argument,
				struct outbuf *out)
{
	const char *name = descriptor_name(call, argument);
	struct value_writer writer = { .out = out, .json = true };
	struct field_text string = { 0 };

	json_key(out, argument->name);
	if (call->copies.size && shape_write(call, argument->index, &writer)) {
		string.cut = writer.met_cut;
	} else if (string_of(call, argument, &string)) {
		field_text_print_json(string, out);
	} else if (is_number(argument)) {
		print_value(out, argument);
	} else {
		out_char(out, '"');
		print_value(out, argument);
		out_char(out, '"');
	}
	if (string.cut) {
		json_suffixed_key(out, argument->name, "_cut");
		json_bool(out, NULL, true);
	}
	if (call->copies.size)
		shape_write_change(call, argument->index, argument->name, out);
	if (name) {
		json_suffixed_key(out, argument->name, "_path");
		out_json(out, name);
	}
}

void call_print_arguments_json(const struct call_entry *call, struct outbuf *out)
{
	struct argument_list list;

	shown_arguments(call, &list);
	json_open(out, NULL, '{');
	for (int i = 0; i < list.count; i++)
		print_argument_json(call, &list.items[i], out);
	json_close(out, '}');
}

static void print_failure(int errnum, struct outbuf *out)
{
	const char *name = errno_name(errnum);

	/* The task never sees a restart code. */
	out_str(out, errno_is_restart(errnum) ? "? " : "-1 ");
	if (!name) {
		out_str(out, "errno ");
		out_u64(out, errnum);
		return;
	}
	out_str(out, name);
	out_str(out, " (");
	out_str(out, errno_text(errnum));
	out_char(out, ')');
}

void call_print_result(const struct call_entry *call, s64 result, struct outbuf *out)
{
	struct argument argument = { .kind = call->syscall->result, .value = (u64)result };
	const struct constant_set *flags;

	if (syscall_errno(result)) {
		print_failure(syscall_errno(result), out);
		return;
	}
	if (argument.kind == VALUE_NONE)
		argument.kind = VALUE_LONG;
	if (argument.kind == VALUE_POINTER)
		argument.value = syscall_value(VALUE_POINTER, argument.value, call_is_32_bit(call));
	flags = call_result_flags(call);
	if (!flags || (!result && !flags->choices)) {
		print_argument(call, &argument, out);
		return;
	}
	print_hex(out, argument.value);
	out_str(out, " (flags ");
	print_constants(out, flags, (u32)result);
	out_char(out, ')');
}
