/*
 * Buffered output without printf's cost. Zeroed, it gathers bytes in memory; after out_to_fd() it
 * writes them as it fills. The first failed write is kept in @errnum and later output is dropped.
 */
#pragma once

#include "tpprof/base/error.h"

struct outbuf {
	char *data;
	size_t size, capacity;
	bool has_fd;
	bool compact_json; /* json.h leaves out the blanks after commas and colons */
	char last_drained; /* the byte before @data, for json.h */
	int fd;
	int errnum;
	struct write_behind *behind; /* or NULL */
};

void out_to_fd(struct outbuf *out, int fd);
/* After that, for gigabytes: another thread does the writing, so a failure shows a little later. */
void out_write_behind(struct outbuf *out);
/* Writes what is buffered. Reports any failure so far; errnum is EPIPE if the reader has left. */
MUST_CHECK struct error *out_flush(struct outbuf *out);
/* Neither flushes nor closes. */
void out_release(struct outbuf *out);

void out_make_room(struct outbuf *out, size_t size);

/* Room for @size more bytes; add what you use to out->size. */
static inline char *out_reserve(struct outbuf *out, size_t size)
{
	if (unlikely(out->capacity - out->size <= size))
		out_make_room(out, size);
	return out->data + out->size;
}

static inline void out_bytes(struct outbuf *out, const void *data, size_t size)
{
	if (!size)
		return;
	memcpy(out_reserve(out, size), data, size);
	out->size += size;
}

static inline void out_char(struct outbuf *out, char c)
{
	*out_reserve(out, 1) = c;
	out->size++;
}

/* For trusted text only: see escape.h for the rest. */
static inline void out_str(struct outbuf *out, const char *text)
{
	out_bytes(out, text, strlen(text));
}

/* A @count below 1 writes nothing. */
void out_repeat(struct outbuf *out, char c, long count);
void out_u64(struct outbuf *out, u64 value);
void out_s64(struct outbuf *out, s64 value);
/* Lower case, without "0x". */
void out_hex(struct outbuf *out, u64 value);
/* Right-aligned in @width columns of @fill; @base is 8, 10 or 16. */
void out_padded(struct outbuf *out, u64 value, unsigned base, int width, char fill);
PRINTF_LIKE(2) void out_printf(struct outbuf *out, const char *format, ...);

/* For a memory buffer: its bytes as a string, borrowed until the next write. */
const char *out_cstr(struct outbuf *out);
/* The same for the caller to free. The buffer is left empty. */
char *out_detach(struct outbuf *out);
