/* The value that a key has for one sample or frame: nothing, a number or a text. */
#pragma once

#include "tpprof/base/outbuf.h"

enum datum_kind {
	DATUM_NONE,
	DATUM_SIGNED,
	DATUM_UNSIGNED,
	DATUM_POINTER,
	DATUM_TEXT,
};

/*
 * A text may have a number as well, such as an errno or a kernel function's address. A number may
 * have a text, such as "O_RDONLY|O_CLOEXEC", which is shown to people and not to programs.
 */
struct datum {
	enum datum_kind kind;
	u32 size; /* of @text */
	u64 number;
	const char *text; /* untrusted; ends in a NUL only in a profile's or a row's values */
};

#define NO_VALUE ((struct datum){ .kind = DATUM_NONE })

/* NULL gives no value. */
static inline struct datum datum_of_text(const char *text)
{
	return text ? (struct datum){ DATUM_TEXT, (u32)strlen(text), 0, text } : NO_VALUE;
}

static inline struct datum datum_of_buffer(struct outbuf *text)
{
	return (struct datum){ DATUM_TEXT, (u32)text->size, 0, out_cstr(text) };
}

static inline struct datum datum_of_number(enum datum_kind kind, u64 number)
{
	return (struct datum){ kind, .number = number };
}

/* A pid, a tid or a CPU, where -1 is none. */
static inline struct datum datum_of_id(s32 id)
{
	return id == -1 ? NO_VALUE : datum_of_number(DATUM_SIGNED, (u64)id);
}

/* Unescaped, and "-" for none. This is the form for programs, and for --where. */
void datum_write(const struct datum *datum, struct outbuf *out);
/* The form for people. */
void datum_show(const struct datum *datum, struct outbuf *out);
void datum_write_json(const struct datum *datum, struct outbuf *out);
