/*
 * Untrusted text on its way out. Printable UTF-8 passes. Control characters, direction overrides
 * and invalid bytes are spelt out, so that a name can neither drive a terminal nor break a line.
 */
#pragma once

#include "tpprof/base/outbuf.h"

/* One character of a string. */
struct glyph {
	u32 code; /* the code point, if printable */
	u8 bytes; /* its length in the string: at least 1 */
	u8 width; /* columns: 0 to 2, if printable */
	bool printable;
};

/* @size must not be 0. */
struct glyph glyph_at(const char *text, size_t size);

/* For terminals and plain text: \n, \t, \r and \xNN. */
void out_text(struct outbuf *out, const char *text);
void out_text_bytes(struct outbuf *out, const char *text, size_t size);
/* The columns that out_text() takes. */
size_t text_width(const char *text);
/* out_text() padded to @width columns: to the right if positive, to the left if negative. */
void out_text_column(struct outbuf *out, const char *text, int width);

/* In quotes; NULL gives null. Invalid bytes become the text \xNN. Safe inside <script>. */
void out_json(struct outbuf *out, const char *text);
void out_json_bytes(struct outbuf *out, const char *text, size_t size);
/* out_text() with entities, for XML and HTML content and attributes. */
void out_markup(struct outbuf *out, const char *text);
/* The same between two pieces of trusted markup. */
void out_element(struct outbuf *out, const char *before, const char *text, const char *after);
/* out_text(), quoted if it holds @separator or a quote. */
void out_csv(struct outbuf *out, const char *text, const char *separator);
