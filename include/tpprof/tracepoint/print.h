/* Tracepoint payloads as text. Whatever is written is escaped, and stays on one line. */
#pragma once

#include "tpprof/tracepoint/format.h"

/* Names kernel addresses, for %ps and %pS. */
struct kernel_namer {
	/* The function at @address and the distance from its start, or NULL. */
	const char *(*name)(void *context, u64 address, u64 *offset);
	void *context;
};

/*
 * Follows the format's "print fmt", which is compiled on first use. A value that only the kernel
 * could work out is "?", with the fields behind it at the end. If that is most of them, or the
 * payload does not fit, this is format_print_fields(). @namer may be NULL.
 */
void format_print(const struct format *format, struct byte_span raw, struct outbuf *out,
		  const struct kernel_namer *namer);
/* Whether that shows @field as a kernel function. */
bool format_shows_as_function(const struct format *format, const struct field *field);
/* "name=value name=value", without the common fields. */
void format_print_fields(const struct format *format, struct byte_span raw, struct outbuf *out);
/*
 * {"name": value, ...}: integers as numbers, pointers as "0x..." and arrays as arrays. A field
 * outside the payload is null. An argument that the kernel copied has the text as its value,
 * and its pointer under NAME_address.
 */
void format_print_json(const struct format *format, struct byte_span raw, struct outbuf *out);

/* One value, as those show it. A cut string ends in "...", an unreadable one is "(unreadable)". */
void field_print(const struct field *field, struct byte_span raw, struct outbuf *out);
void field_print_json(const struct field *field, struct byte_span raw, struct outbuf *out);
void field_text_print_json(struct field_text string, struct outbuf *out);
