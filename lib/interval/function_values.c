/* Reads and prints the arguments and the result of a probed function. */
#include "tpprof/abi/probes.h"
#include "tpprof/base/json.h"
#include "tpprof/interval/function.h"
#include "tpprof/tracepoint/print.h"

/* Of a register whose type is unknown, anything up to this is shown as a number. */
#define SMALL_NUMBER_MAX 0xffff

static u32 traits_of(const struct sample *call)
{
	const struct field *field = format_field(call->start.format, FIELD_TRAITS);

	return field ? (u32)field_integer(field, call->start.raw) : 0;
}

const struct field *function_argument(const struct sample *call, u32 index)
{
	const struct format *format = call->start.format;
	const struct field *last = format_field(format, FIELD_TRAITS);

	if (!last || (u32)(last - format->fields) + 1 + index >= format->field_count)
		return NULL;
	return last + 1 + index;
}

static bool is_large(u64 value)
{
	return value > SMALL_NUMBER_MAX && -value > SMALL_NUMBER_MAX;
}

bool function_argument_is_address(const struct sample *call, u32 index)
{
	u32 traits = traits_of(call);

	if (traits & TRAIT_UNTYPED)
		return is_large(field_integer(function_argument(call, index), call->start.raw));
	return index < 16 && traits & (u32)TRAIT_ARGUMENT_ADDRESS << index;
}

bool function_result_is_address(const struct sample *call)
{
	u32 traits = traits_of(call);

	if (traits & TRAIT_UNTYPED)
		return is_large((u64)call->ret);
	return traits & TRAIT_RESULT_ADDRESS || (!(traits & TRAIT_RESULT_SIGNED) && call->ret < 0);
}

static void print_value(u64 value, bool is_address, bool is_signed, struct outbuf *out)
{
	if (is_address) {
		out_str(out, "0x");
		out_hex(out, value);
	} else if (is_signed) {
		out_s64(out, (s64)value);
	} else {
		out_u64(out, value);
	}
}

void function_print_arguments(const struct sample *call, bool json, struct outbuf *out)
{
	bool is_untyped = traits_of(call) & TRAIT_UNTYPED;
	const struct field *field;

	for (u32 i = 0; (field = function_argument(call, i)); i++) {
		bool is_address = function_argument_is_address(call, i);

		out_str(out, !i ? "" : json ? "," : ", ");
		if (json) {
			json_string(out, NULL, field->name);
			out_char(out, ':');
		} else if (!is_untyped) {
			out_text(out, field->name);
			out_str(out, ": ");
		}
		out_str(out, json && is_address ? "\"" : "");
		print_value(field_integer(field, call->start.raw), is_address,
			    field->is_signed || is_untyped, out);
		out_str(out, json && is_address ? "\"" : "");
	}
}

void function_print_call(const struct sample *call, struct outbuf *out)
{
	out_text(out, call->function);
	out_char(out, '(');
	function_print_arguments(call, false, out);
	out_char(out, ')');
}

void function_print_outcome(const struct sample *call, struct outbuf *out)
{
	if (call->has_ret) {
		out_str(out, " = ");
		print_value((u64)call->ret, function_result_is_address(call), true, out);
	}
	if (call->ends_in_jump)
		out_str(out, " <until its tail call>");
	else if (call->extent == EXTENT_NO_RETURN)
		out_str(out, " <left by an exception or longjmp>");
}
