/* Prints AUX data as bytes, as Intel PT packets, or as the calls and returns that they record. */
#include "ui/aux_printer.h"

#include "tpprof/aux/decoder.h"
#include "tpprof/base/cursor.h"
#include "tpprof/base/json.h"
#include "tpprof/symbol/elf.h"
#include "tpprof/unwind/unwind.h"

#define AUXTRACE_INTEL_PT 1 /* the type in RECORD_AUXTRACE_INFO */
#define BYTES_PER_LINE 16
#define KIND_WIDTH 10
#define DEEPEST_INDENT 32
#define CODE_PAGE 4096
#define NOT_INTEL_PT "tpprof decodes only Intel PT; --aux=hex shows the bytes of any trace"

struct aux_printer {
	enum aux_format format;
	bool json;
	struct aux_decoder *decoder;
	u64 samples, records;

	/* While printing. */
	struct outbuf *out;
	struct replay *replay;
};

static const char *const kind_names[] = {
	[AUX_CALL] = "call",     [AUX_RETURN] = "return",       [AUX_SYSCALL] = "syscall",
	[AUX_SYSRET] = "sysret", [AUX_INTERRUPT] = "interrupt", [AUX_RESUME] = "resume",
	[AUX_GAP] = "gap",
};

struct error *aux_printer_new(enum aux_format format, bool json, const struct metadata *metadata,
			      struct aux_printer **printer)
{
	enum unwind_arch arch = unwind_arch_named(metadata->arch);
	struct aux_decoder *decoder = NULL;

	*printer = NULL;
	if (format != AUX_FORMAT_HEX) {
		struct error *error;

		if (metadata->arch && arch != UNWIND_X86_64 && arch != UNWIND_I386)
			return error_remedy(
				error_new("this recording is from %s, which has no Intel PT",
					  metadata->arch),
				NOT_INTEL_PT);
		error = aux_decoder_new(metadata, &decoder);
		if (error)
			return error;
	}
	*printer = mem_new(struct aux_printer);
	**printer = (struct aux_printer){ format, json, .decoder = decoder };
	return NULL;
}

void aux_printer_free(struct aux_printer *printer)
{
	if (printer)
		aux_decoder_free(printer->decoder);
	free(printer);
}

static void print_offset(struct outbuf *out, u64 offset)
{
	out_char(out, '\t');
	out_padded(out, offset, 16, 6, '0');
	out_char(out, ' ');
}

static void print_hex(struct aux_printer *printer, const u8 *data, size_t size)
{
	struct outbuf *out = printer->out;

	if (printer->json) {
		json_open(out, "aux", '"');
		for (size_t i = 0; i < size; i++)
			out_padded(out, data[i], 16, 2, '0');
		out_char(out, '"');
		return;
	}
	for (size_t line = 0; line < size && !out->errnum; line += BYTES_PER_LINE) {
		print_offset(out, line);
		for (size_t i = line; i < MIN(size, line + BYTES_PER_LINE); i++) {
			out_char(out, ' ');
			out_padded(out, data[i], 16, 2, '0');
		}
		out_char(out, '\n');
	}
}

static bool print_packet_json(void *context, const struct aux_packet *packet)
{
	struct outbuf *out = context;

	json_open(out, NULL, '{');
	json_string(out, "type", packet->name);
	json_u64(out, "offset", packet->offset);
	json_u64(out, "size", packet->size);
	json_optional(out, "why", packet->why);
	json_optional(out, "taken", *packet->taken ? packet->taken : NULL);
	for (const struct aux_field *field = packet->fields; field->name; field++)
		if (field->is_address)
			json_address(out, field->name, field->value);
		else
			json_u64(out, field->name, field->value);
	json_close(out, '}');
	return !out->errnum;
}

static void print_words(struct outbuf *out, const char *words)
{
	if (words && *words) {
		out_char(out, ' ');
		out_str(out, words);
	}
}

static bool print_packet(void *context, const struct aux_packet *packet)
{
	struct outbuf *out = context;

	print_offset(out, packet->offset);
	print_words(out, packet->name);
	if (packet->why || !strcmp(packet->name, "pad")) {
		out_str(out, " size=");
		out_u64(out, packet->size);
	}
	print_words(out, packet->why);
	print_words(out, packet->taken);
	for (const struct aux_field *field = packet->fields; field->name; field++) {
		print_words(out, field->name);
		out_str(out, field->is_address ? "=0x" : "=");
		out_padded(out, field->value, field->is_address ? 16 : 10, 0, ' ');
	}
	out_char(out, '\n');
	return !out->errnum;
}

static void print_packets(struct aux_printer *printer, const u8 *data, size_t size)
{
	if (printer->json) {
		json_open(printer->out, "aux_packets", '[');
		aux_packets(printer->decoder, data, size, print_packet_json, printer->out);
		json_close(printer->out, ']');
	} else {
		aux_packets(printer->decoder, data, size, print_packet, printer->out);
	}
}

static bool locate(struct replay *replay, u64 address, struct location *location)
{
	return replay_locate(replay, address, address >> 63, location) && location->binary;
}

/* The next page may belong to another mapping. */
static struct byte_span find_code(void *context, u64 address)
{
	struct location location;
	Elf *elf = locate(context, address, &location) && !location.kernel
			   ? binary_elf(location.binary)
			   : NULL;
	size_t size = 0;
	const u8 *file = elf ? (const u8 *)elf_rawfile(elf, &size) : NULL;

	if (!file || location.offset >= size)
		return (struct byte_span){ 0 };
	return (struct byte_span){ file + location.offset,
				   (u32)MIN(size - location.offset,
					    CODE_PAGE - address % CODE_PAGE) };
}

static void print_place(struct aux_printer *printer, const char *key, u64 address)
{
	struct outbuf *out = printer->out;
	struct location location;
	struct symbol symbol;
	bool mapped = locate(printer->replay, address, &location);
	bool named = mapped && binary_symbol(location.binary, location.offset, &symbol);

	if (printer->json) {
		json_open(out, key, '{');
		json_address(out, "ip", address);
		json_string(out, "sym", named ? symbol.name : NULL);
		json_string(out, "dso", mapped ? binary_identity(location.binary)->path : NULL);
		json_close(out, '}');
	} else if (mapped) {
		out_text(out, named ? symbol.name : binary_short_name(location.binary));
		out_str(out, "+0x");
		out_hex(out, location.offset - (named ? symbol.start : 0));
	} else {
		out_str(out, "0x");
		out_hex(out, address);
	}
}

static void print_branch(struct aux_printer *printer, const struct aux_branch *branch, long depth)
{
	struct outbuf *out = printer->out;

	if (printer->json) {
		json_open(out, NULL, '{');
		json_string(out, "type", kind_names[branch->kind]);
	} else {
		out_char(out, '\t');
		out_text_column(out, kind_names[branch->kind], KIND_WIDTH);
		out_repeat(out, ' ', 2 * MIN(depth, DEEPEST_INDENT));
	}
	if (branch->from)
		print_place(printer, "from", branch->from);
	if (branch->to) {
		out_str(out, printer->json ? "" : branch->from ? " => " : "=> ");
		print_place(printer, "to", branch->to);
	}
	if (printer->json) {
		json_optional(out, "why", branch->why);
		json_close(out, '}');
	} else {
		out_str(out, branch->why && branch->from ? ": " : "");
		out_str(out, branch->why ?: "");
		out_char(out, '\n');
	}
}

static int depth_change(const struct aux_branch *branch)
{
	return (branch->kind == AUX_CALL) - (branch->kind == AUX_RETURN);
}

static void print_branches(struct aux_printer *printer, struct byte_span trace)
{
	const struct aux_branch *branches;
	size_t count = aux_branches(printer->decoder, trace, find_code, printer->replay, &branches);
	long depth = 0, shallowest = 0;

	/* A trace starts at any depth, and may return from calls that it never saw. */
	for (size_t i = 0; i < count; i++) {
		depth += depth_change(&branches[i]);
		shallowest = MIN(shallowest, depth);
	}
	depth = -shallowest;
	if (printer->json)
		json_open(printer->out, "aux_branches", '[');
	for (size_t i = 0; i < count && !printer->out->errnum; i++) {
		print_branch(printer, &branches[i], depth);
		depth += depth_change(&branches[i]);
	}
	if (printer->json)
		json_close(printer->out, ']');
}

void aux_print_sample(struct aux_printer *printer, struct replay *replay,
		      const struct replay_record *record, struct outbuf *out)
{
	struct byte_span trace = record->sample.aux;

	if (!(record->event->attr.sample_type & PERF_SAMPLE_AUX))
		return;
	printer->samples += trace.size != 0;
	printer->out = out;
	printer->replay = replay;
	if (printer->format == AUX_FORMAT_HEX)
		print_hex(printer, trace.data, trace.size);
	else if (printer->format == AUX_FORMAT_PACKETS)
		print_packets(printer, trace.data, trace.size);
	else
		print_branches(printer, trace);
}

static void print_auxtrace(struct aux_printer *printer, const struct record *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	const u8 *trace = (const u8 *)record + record->size;
	u64 size = cursor_u64(&body), offset = cursor_u64(&body);
	s32 tid, cpu;

	cursor_bytes(&body, sizeof(u64) + sizeof(u32)); /* a reference time, and the ring's index */
	tid = (s32)cursor_u32(&body);
	cpu = (s32)cursor_u32(&body);
	if (body.overrun)
		return;
	if (printer->json) {
		json_open(printer->out, NULL, '{');
		json_string(printer->out, "record", "auxtrace");
		json_s64(printer->out, "tid", tid);
		json_s64(printer->out, "cpu", cpu);
		json_u64(printer->out, "aux_offset", offset);
		json_u64(printer->out, "aux_size", size);
	} else {
		out_printf(printer->out, "AUXTRACE tid=%d cpu=%d offset=%llu size=%llu\n", tid, cpu,
			   offset, size);
	}
	if (printer->format == AUX_FORMAT_HEX)
		print_hex(printer, trace, size);
	else
		print_packets(printer, trace, size);
	if (printer->json)
		json_close(printer->out, '}');
	out_char(printer->out, '\n');
}

struct error *aux_print_record(struct aux_printer *printer, const struct record *record,
			       struct outbuf *out)
{
	if (record->type == RECORD_AUXTRACE_INFO && printer->format != AUX_FORMAT_HEX &&
	    record->size >= sizeof(*record) + sizeof(u32) &&
	    load_u32(record + 1) != AUXTRACE_INTEL_PT)
		return error_remedy(
			error_new("this recording's AUX data is of type %u, not Intel PT",
				  load_u32(record + 1)),
			NOT_INTEL_PT);
	if (record->type != RECORD_AUXTRACE)
		return NULL;
	printer->records++;
	printer->out = out;
	if (printer->format != AUX_FORMAT_BRANCHES)
		print_auxtrace(printer, record);
	return NULL;
}

void aux_printer_explain(const struct aux_printer *printer, struct notices *notices)
{
	if (printer->records && printer->format == AUX_FORMAT_BRANCHES)
		notices_add(notices,
			    "%llu AUXTRACE records were not decoded: --aux=branches is for AUX "
			    "samples; "
			    "use --aux=packets, or perf script --itrace=cr",
			    printer->records);
	else if (!printer->records && !printer->samples)
		notices_add(notices,
			    "there was no AUX data to show; record some on a CPU with Intel "
			    "PT: tpprof record --aux-sample -e '{intel_pt//u,EVENT}'");
}
