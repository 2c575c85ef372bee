/* Runs a compiled print format on one payload. */
#include "tpprof/tracepoint/print.h"

#include "library.h"
#include "print_bytes.h"
#include "program.h"
#include "tpprof/base/escape.h"

/* A width can come from the payload. */
#define WIDTH_MAX 256
#define NOT_GIVEN (-1)

struct print_run {
	struct parsed_format *format;
	struct byte_span raw;
	const struct kernel_namer *namer;
};

static u64 value_of(const struct print_run *run, const struct node *node)
{
	return expression_value(node, run->raw);
}

/* A width or a precision. */
static int amount_of(const struct print_run *run, const struct node *node)
{
	return node ? (int)value_of(run, node) : NOT_GIVEN;
}

static void print_hex(struct outbuf *out, u64 value)
{
	out_str(out, "0x");
	out_hex(out, value);
}

static void print_flags(const struct print_run *run, const struct node *node, struct outbuf *out)
{
	u64 flags = value_of(run, node->operands[0]);
	const char *separator = "";

	for (size_t i = 0; flags && i < node->name_count; i++) {
		u64 mask = node->names[i].value;

		if (!mask || (flags & mask) != mask)
			continue;
		flags &= ~mask;
		out_text(out, separator);
		out_text(out, node->names[i].name);
		separator = node->text;
	}
	if (flags) {
		out_text(out, separator);
		print_hex(out, flags);
	}
}

static void print_symbolic(const struct print_run *run, const struct node *node, struct outbuf *out)
{
	u64 value = value_of(run, node->operands[0]);

	for (size_t i = 0; i < node->name_count; i++) {
		if (node->names[i].value == value) {
			out_text(out, node->names[i].name);
			return;
		}
	}
	print_hex(out, value);
}

static struct bitmap bitmap_of(const struct print_run *run, const struct field *field, u64 bits)
{
	const struct kernel_traits *kernel = &run->format->kernel;

	return (struct bitmap){ field_bytes(field, run->raw), bits,
				kernel->big_endian ? kernel->long_size - 1 : 0 };
}

/* A number where a string is due is the address of one of the kernel's constants. */
static void print_kernel_string(const struct print_run *run, u64 address, struct outbuf *out)
{
	const struct map *strings = run->format->kernel.strings;
	const char *text = strings ? map_get(strings, address) : NULL;

	if (text || !address)
		out_text(out, text ?: "(null)");
	else
		out_hex(out, address);
}

static void print_text(const struct print_run *run, const struct node *node, u64 limit,
		       struct outbuf *out)
{
	while (node->kind == NODE_CONDITIONAL)
		node = node->operands[value_of(run, node->operands[0]) ? 1 : 2];
	switch (node->kind) {
	case NODE_LITERAL:
		out_text_bytes(out, node->text, MIN(strlen(node->text), limit));
		break;
	case NODE_BYTES:
		print_string(out, field_string(node->field, run->raw), limit);
		break;
	case NODE_FLAGS:
		print_flags(run, node, out);
		break;
	case NODE_SYMBOLIC:
		print_symbolic(run, node, out);
		break;
	case NODE_HEX:
		print_hex_bytes(out, field_bytes(node->field, run->raw),
				value_of(run, node->operands[0]), node->text);
		break;
	case NODE_ARRAY:
		print_hex_array(out, node->field, run->raw, value_of(run, node->operands[0]),
				(u8)node->number);
		break;
	case NODE_BITMASK:
		print_bitmask(out, bitmap_of(run, node->field, UINT64_MAX));
		break;
	case NODE_CPU_LIST:
		print_bit_list(out, bitmap_of(run, node->field, UINT64_MAX));
		break;
	default:
		print_kernel_string(run, value_of(run, node), out);
	}
}

static void print_pointer(const struct print_run *run, const struct print_step *step,
			  struct outbuf *out)
{
	u64 address = value_of(run, step->value), offset = 0;
	const char *name = NULL;

	if (step->kind != STEP_POINTER && run->namer && address)
		name = run->namer->name(run->namer->context, address, &offset);
	if (name || (!address && step->kind == STEP_POINTER))
		out_text(out, name ?: "(nil)");
	else
		print_hex(out, address);
	if (name && step->kind == STEP_FUNCTION_OFFSET) {
		out_char(out, '+');
		print_hex(out, offset);
	}
}

/* Fills @digits from its end, and gives the count. */
static int format_digits(const struct print_step *step, u64 value, char *end)
{
	const char *alphabet = step->upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
	int bits = step->base == 16 ? 4 : 3;
	char *at = end;

	if (step->base == 10)
		for (; value; value /= 10)
			*--at = alphabet[value % 10];
	else
		for (; value; value >>= bits)
			*--at = alphabet[value & (step->base - 1)];
	return (int)(end - at);
}

static void print_number(const struct print_run *run, const struct print_step *step,
			 struct outbuf *out)
{
	u64 value = integer_convert(value_of(run, step->value), step->type);
	bool negative = step->type.is_signed && (s64)value < 0;
	int precision = amount_of(run, step->precision), width = amount_of(run, step->width);
	char digits[24], *end = digits + sizeof(digits), prefix[3] = "";
	int count = format_digits(step, negative ? -value : value, end);
	int zeros = MAX((precision < 0 ? 1 : MIN(precision, WIDTH_MAX)) - count, 0), blanks;

	if (step->type.is_signed)
		prefix[0] = (char)(negative ? '-' : step->sign);
	else if (step->alternate && step->base == 16 && value)
		memcpy(prefix, step->upper_case ? "0X" : "0x", sizeof(prefix));
	else if (step->alternate && step->base == 8)
		zeros = MAX(zeros, 1);
	blanks = MAX(MIN(MAX(width, 0), WIDTH_MAX) - (int)strlen(prefix) - zeros - count, 0);
	if (step->zero_padded && !step->left_aligned && precision < 0) {
		zeros += blanks;
		blanks = 0;
	}
	out_repeat(out, ' ', step->left_aligned ? 0 : blanks);
	out_str(out, prefix);
	out_repeat(out, '0', zeros);
	out_bytes(out, end - count, count);
	out_repeat(out, ' ', step->left_aligned ? blanks : 0);
}

/* Most numbers have no flags, width or precision. */
static void print_plain_number(const struct print_run *run, const struct print_step *step,
			       struct outbuf *out)
{
	u64 value = integer_convert(value_of(run, step->value), step->type);

	if (step->base == 16)
		out_hex(out, value);
	else if (step->type.is_signed)
		out_s64(out, (s64)value);
	else
		out_u64(out, value);
}

static void print_unpadded(const struct print_run *run, const struct print_step *step,
			   struct outbuf *out)
{
	char character;

	if (step->kind == STEP_STRING) {
		print_text(run, step->value, (u32)amount_of(run, step->precision), out);
	} else if (step->kind == STEP_CHARACTER) {
		character = (char)value_of(run, step->value);
		out_text_bytes(out, &character, character ? 1 : 0);
	} else {
		print_pointer(run, step, out);
	}
}

static void print_padded(const struct print_run *run, const struct print_step *step,
			 struct outbuf *out)
{
	struct outbuf *text = &run->format->scratch;
	long width = amount_of(run, step->width), blanks;
	bool left_aligned = step->left_aligned || width < 0;

	text->size = 0;
	print_unpadded(run, step, text);
	blanks = MIN(labs(width), WIDTH_MAX) - (long)text->size;
	out_repeat(out, ' ', left_aligned ? 0 : blanks);
	out_bytes(out, text->data, text->size);
	out_repeat(out, ' ', left_aligned ? blanks : 0);
}

/* With these conversions, the width says how much there is. */
static void print_pointed_bytes(const struct print_run *run, const struct print_step *step,
				struct outbuf *out)
{
	const struct field *field = step->value->field;
	u32 count = (u32)amount_of(run, step->width);

	if (step->kind == STEP_BITMASK)
		print_bitmask(out, bitmap_of(run, field, count));
	else if (step->kind == STEP_BIT_LIST)
		print_bit_list(out, bitmap_of(run, field, count));
	else if (step->kind == STEP_HEX_BYTES)
		print_hex_bytes(out, field_bytes(field, run->raw), count, step->separator);
	else if (!library_print(&run->format->library, step->conversion, field, run->raw, out))
		print_hex_bytes(out, field_bytes(field, run->raw), UINT64_MAX, "");
}

static void run_step(const struct print_run *run, const struct print_step *step, struct outbuf *out)
{
	out_bytes(out, step->text, step->text_size);
	switch (step->kind) {
	case STEP_TEXT:
		break;
	case STEP_UNKNOWN:
		out_char(out, '?');
		break;
	case STEP_PLAIN_NUMBER:
		print_plain_number(run, step, out);
		break;
	case STEP_NUMBER:
		print_number(run, step, out);
		break;
	case STEP_HEX_BYTES:
	case STEP_BITMASK:
	case STEP_BIT_LIST:
	case STEP_LIBRARY:
		print_pointed_bytes(run, step, out);
		break;
	default:
		if (step->width)
			print_padded(run, step, out);
		else
			print_unpadded(run, step, out);
	}
}

static bool payload_fits(const struct program *program, struct byte_span raw)
{
	for (size_t i = 0; i < program->located_count; i++)
		if (!field_bytes(program->located[i], raw).data)
			return false;
	return raw.size >= program->least_size;
}

static const struct program *program_of(struct parsed_format *format)
{
	if (unlikely(!format->compiled)) {
		format->program = program_compile(format);
		format->compiled = true;
	}
	return format->program;
}

bool format_shows_as_function(const struct format *format, const struct field *field)
{
	const struct program *program = program_of(parsed_format_of(format));

	for (size_t i = 0; program && i < program->step_count; i++) {
		const struct print_step *step = &program->steps[i];
		const struct node *value = step->value;

		if (step->kind != STEP_FUNCTION && step->kind != STEP_FUNCTION_OFFSET)
			continue;
		while (value->kind == NODE_CAST)
			value = value->operands[0];
		if (value->kind == NODE_FIELD && value->field == field)
			return true;
	}
	return false;
}

void format_print(const struct format *format, struct byte_span raw, struct outbuf *out,
		  const struct kernel_namer *namer)
{
	struct print_run run = { parsed_format_of(format), raw, namer };
	const struct program *program = program_of(run.format);

	if (!program || !payload_fits(program, raw)) {
		format_print_fields(format, raw, out);
		return;
	}
	for (size_t i = 0; i < program->step_count; i++)
		run_step(&run, &program->steps[i], out);
	for (size_t i = 0; i < program->unshown_count; i++) {
		out_char(out, ' ');
		out_str(out, program->unshown[i]->name);
		out_char(out, '=');
		field_print(program->unshown[i], raw, out);
	}
}
