/*
 * print_formats ROUNDS FORMAT_FILE...: makes up payloads for each format, and prints a JSON object
 * for each payload with what tpprof makes of it. A payload that a kernel could have written also
 * has what libtraceevent makes of it, if the library can parse the format.
 */
#include <event-parse.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "tpprof/base/escape.h"
#include "tpprof/base/file.h"
#include "tpprof/tracepoint/print.h"

#define PAYLOAD_MAX (64 * KIB)
#define DYNAMIC_SIZE 32

struct payload {
	u8 bytes[PAYLOAD_MAX];
	u32 size;
};

static u64 next_random(u64 *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

/* Numbers stay small, since some are the lengths of arrays. An array may be a socket address. */
static void fill_field(const struct field *field, u8 *at, u32 size, u64 *random)
{
	for (u32 i = 0; i + field->item_size <= size; i += field->item_size) {
		u64 value = next_random(random);

		if (field->kind == FIELD_STRING)
			value = i < MIN(size - 1, 5) ? 'a' + value % 26 : 0;
		else
			value %= field_is_scalar(field) ? 5 : 128;
		memcpy(at + i, &value, field->item_size);
	}
	if (field->kind == FIELD_ARRAY &&
	    (size == sizeof(struct sockaddr_in6) || size == DYNAMIC_SIZE))
		memcpy(at, &(u16){ next_random(random) % 2 ? AF_INET : AF_INET6 }, sizeof(u16));
}

static void make_plausible(const struct format *format, struct payload *payload, u64 *random)
{
	const struct field *end = format->fields + format->field_count;

	memset(payload, 0, sizeof(*payload));
	for (const struct field *field = format->fields; field < end; field++)
		payload->size = MAX(payload->size, field->offset + (field->size ?: DYNAMIC_SIZE));
	for (const struct field *field = format->fields; field < end; field++) {
		u32 base = field->place == FIELD_REL_LOC ? field->offset + field->size : 0;
		u32 location = DYNAMIC_SIZE << 16 | (payload->size - base);

		if (field->place == FIELD_INLINE || field->place == FIELD_TAIL) {
			fill_field(field, payload->bytes + field->offset,
				   field->size ?: DYNAMIC_SIZE, random);
			continue;
		}
		memcpy(payload->bytes + field->offset, &location, sizeof(location));
		fill_field(field, payload->bytes + payload->size, DYNAMIC_SIZE, random);
		payload->size += DYNAMIC_SIZE;
	}
	memcpy(payload->bytes, &(u16){ (u16)format->id }, sizeof(u16));
}

/* In turn: every byte 0x01, every byte 0xff, noise, and a payload that ends early. */
static void spoil(struct payload *payload, int round, u64 *random)
{
	if (round % 4 == 3)
		payload->size = (u32)(next_random(random) % payload->size);
	else
		for (u32 i = 0; i < payload->size; i++)
			payload->bytes[i] = round % 4 == 2 ? (u8)next_random(random)
					    : round % 4    ? 0xff
							   : 0x01;
}

/* From a copy of the exact size, so that a sanitizer sees any read past its end. */
static void print_ours(const struct format *format, const struct payload *payload,
		       struct outbuf *out)
{
	struct byte_span raw = { mem_dup(payload->bytes, payload->size), payload->size };
	struct outbuf text = { 0 };

	out_printf(out, "{\"name\": \"%s:%s\", \"fields\": ", format->system, format->name);
	format_print_json(format, raw, out);
	format_print(format, raw, &text, NULL);
	out_str(out, ", \"text\": ");
	out_json(out, out_cstr(&text));
	text.size = 0;
	format_print_fields(format, raw, &text);
	out_str(out, ", \"plain\": ");
	out_json(out, out_cstr(&text));
	out_release(&text);
	free((void *)raw.data);
}

static void print_by_library(struct tep_handle *tep, struct payload *payload, struct outbuf *out)
{
	struct tep_record record = { .data = payload->bytes, .size = (int)payload->size };
	struct trace_seq text;

	trace_seq_init(&text);
	tep_print_event(tep, &text, &record, "%s", TEP_PRINT_INFO);
	out_str(out, ", \"library\": ");
	out_json_bytes(out, text.buffer, text.len);
	trace_seq_destroy(&text);
}

static void print_rounds(const struct format *format, const char *text, int rounds,
			 struct outbuf *out)
{
	static struct payload payload;
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	u64 random = format->field_count;
	bool parsed;

	tep_set_long_size(tep, sizeof(long));
	parsed = !tep_parse_format(tep, &event, text, strlen(text), format->system) &&
		 !(event->flags & TEP_EVENT_FL_FAILED);
	for (int round = 0; round < rounds; round++) {
		make_plausible(format, &payload, &random);
		print_ours(format, &payload, out);
		if (parsed)
			print_by_library(tep, &payload, out);
		out_str(out, "}\n");
		spoil(&payload, round, &random);
		print_ours(format, &payload, out);
		out_str(out, ", \"spoilt\": true}\n");
	}
	tep_free(tep);
}

/* @path is SYSTEM/NAME/format. */
static struct error *print_format(const char *path, int rounds, struct outbuf *out)
{
	char *system = mem_strndup(path, strcspn(path, "/")), *text = NULL;
	struct format *format = NULL;
	struct error *error = read_file(path, FORMAT_TEXT_MAX, &text, NULL)
				      ?: format_parse(system, text, &format);

	if (!error)
		print_rounds(format, text, rounds, out);
	format_free(format);
	free(system);
	free(text);
	return error;
}

int main(int argc, char **argv)
{
	struct error *error = NULL;
	struct outbuf out;

	out_to_fd(&out, STDOUT_FILENO);
	for (int i = 2; !error && i < argc; i++)
		error = print_format(argv[i], (int)strtol(argv[1], NULL, 10), &out);
	error = error ?: out_flush(&out);
	out_release(&out);
	if (!error)
		return 0;
	fprintf(stderr, "%s\n", error->cause);
	error_free(error);
	return 1;
}
