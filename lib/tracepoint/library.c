/*
 * Prints through libtraceevent, which trusts both format and payload. So it sees neither: the bytes
 * of one field are checked and copied into a record of a fixed format.
 */
#include "library.h"

#include <event-parse.h>
#include <netinet/in.h>

#include "parsed_format.h"
#include "tpprof/base/escape.h"

#define SOCKET_ADDRESS sizeof(struct sockaddr_in6)

struct library_conversion {
	const char *kind;
	u32 size;
};

static const struct library_conversion conversions[] = {
	{ "I4", 4 },
	{ "i4", 4 },
	{ "I6", 16 },
	{ "i6", 16 },
	{ "I6c", 16 },
	{ "M", 6 },
	{ "m", 6 },
	{ "U", 16 },
	{ "Ub", 16 },
	{ "UB", 16 },
	{ "Ul", 16 },
	{ "UL", 16 },
	{ "IS", SOCKET_ADDRESS },
	{ "ISc", SOCKET_ADDRESS },
	{ "ISp", SOCKET_ADDRESS },
	{ "ISpc", SOCKET_ADDRESS },
};

struct library_printer {
	struct tep_handle *tep;
	struct trace_seq text;
	bool declared[ARRAY_SIZE(conversions)];
};

struct fixed_record {
	u32 type;
	u8 bytes[SOCKET_ADDRESS];
};

const struct library_conversion *library_conversion(const char *kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(conversions); i++)
		if (!strcmp(conversions[i].kind, kind))
			return &conversions[i];
	return NULL;
}

static struct library_printer *library_printer_new(void)
{
	struct library_printer *printer = mem_new(struct library_printer);

	printer->tep = tep_alloc();
	if (!printer->tep)
		out_of_memory();
	tep_set_file_bigendian(printer->tep,
			       HOST_IS_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	trace_seq_init(&printer->text);
	return printer;
}

void library_printer_free(struct library_printer *printer)
{
	if (!printer)
		return;
	trace_seq_destroy(&printer->text);
	tep_free(printer->tep);
	free(printer);
}

/* Gives the id of the format for @conversion. */
static u32 declare(struct library_printer *printer, const struct library_conversion *conversion)
{
	u32 index = (u32)(conversion - conversions);
	char *text;

	if (printer->declared[index])
		return index + 1;
	text = mem_printf("name: bytes\nID: %u\nformat:\n"
			  "\tfield:u32 common_type;\toffset:0;\tsize:4;\tsigned:0;\n\n"
			  "\tfield:u8 bytes[%u];\toffset:4;\tsize:%u;\tsigned:0;\n\n"
			  "print fmt: \"%%p%s\", REC->bytes\n",
			  index + 1, conversion->size, conversion->size, conversion->kind);
	if (tep_parse_event(printer->tep, text, strlen(text), "fixed"))
		out_of_memory();
	free(text);
	printer->declared[index] = true;
	return index + 1;
}

/* A socket address is as long as its family says, which is in the kernel's byte order. */
static u32 prepare_socket_address(u8 *bytes, bool swap)
{
	u16 family = swap ? __builtin_bswap16(load_u16(bytes)) : load_u16(bytes);

	memcpy(bytes, &family, sizeof(family));
	if (family == AF_INET)
		return sizeof(struct sockaddr_in);
	return family == AF_INET6 ? sizeof(struct sockaddr_in6) : UINT32_MAX;
}

bool library_print(struct library_printer **printer, const struct library_conversion *conversion,
		   const struct field *field, struct byte_span raw, struct outbuf *out)
{
	struct byte_span bytes = field_bytes(field, raw);
	struct fixed_record fixed = { 0 };
	struct tep_record record = { .data = &fixed, .size = sizeof(fixed) };
	u32 needed = conversion->size;

	if (!bytes.size)
		return false;
	memcpy(fixed.bytes, bytes.data, MIN(bytes.size, sizeof(fixed.bytes)));
	if (conversion->size == SOCKET_ADDRESS)
		needed = prepare_socket_address(fixed.bytes, field->swap);
	if (bytes.size < needed)
		return false;

	if (!*printer)
		*printer = library_printer_new();
	fixed.type = declare(*printer, conversion);
	trace_seq_reset(&(*printer)->text);
	tep_print_event((*printer)->tep, &(*printer)->text, &record, "%s", TEP_PRINT_INFO);
	out_text_bytes(out, (*printer)->text.buffer, (*printer)->text.len);
	return true;
}
