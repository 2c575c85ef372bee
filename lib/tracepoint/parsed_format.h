/* What lies behind a struct format. */
#pragma once

#include "tpprof/base/arena.h"
#include "tpprof/tracepoint/format.h"

/* What a payload's meaning takes from the kernel that wrote it. */
struct kernel_traits {
	bool big_endian;
	u8 long_size;
	const struct map *strings; /* its constant strings, by address; may be NULL */
};

struct parsed_format {
	struct format format;
	struct arena arena;
	struct kernel_traits kernel;
	const char *print_text; /* what follows "print fmt:", or NULL */

	/* Filled in on first use. */
	bool compiled;
	const struct program *program; /* NULL if the print format is of no use */
	struct library_printer *library;
	struct outbuf scratch;
};

static inline struct parsed_format *parsed_format_of(const struct format *format)
{
	return container_of(format, struct parsed_format, format);
}

MUST_CHECK struct error *format_parse_for(const struct kernel_traits *kernel, const char *system,
					  const char *text, struct format **format);
/* The number on the "ID:" line of @text, without parsing the rest. */
bool format_text_id(const char *text, u32 *id);
