/*
 * Writes nested values either as strace does, {tv_sec=1, tv_nsec=0}, or as JSON, so that each
 * decoder is written once. Every function takes the @name of a member, or NULL for an item of a
 * list.
 */
#pragma once

#include "constants.h"
#include "tpprof/syscall/copies.h"

struct value_writer {
	struct outbuf *out;
	bool json;
	bool follows_value; /* in text: the next one needs a comma */
	bool met_cut;
};

/* @bracket is '{' or '['; then the closing one. */
void write_open(struct value_writer *to, const char *name, char bracket);
void write_close(struct value_writer *to, char bracket);
/* Around trusted text that the caller writes to to->out: in JSON it is a string. */
void write_word_begin(struct value_writer *to, const char *name);
void write_word_end(struct value_writer *to);
PRINTF_LIKE(3) void write_word(struct value_writer *to, const char *name, const char *format, ...);

void write_signed(struct value_writer *to, const char *name, s64 value);
void write_unsigned(struct value_writer *to, const char *name, u64 value);
void write_pointer(struct value_writer *to, const char *name, u64 address);
void write_constants(struct value_writer *to, const char *name, const struct constant_set *set,
		     u32 value);
/* A name or a path: printable UTF-8 stays as it is. */
void write_string(struct value_writer *to, const char *name, struct field_text string);
/* Any bytes: in text with C's escapes, or all in hexadecimal. */
void write_data(struct value_writer *to, const char *name, struct field_text data, bool hex);
/* The "..." that stands for the items of a list that were not copied. */
void write_cut(struct value_writer *to);
/* The "..." that stands for members that are never shown. JSON has none. */
void write_more_members(struct value_writer *to);

/* The name for @value, or its flags with "|" between. Bits without a name come as a number. */
void print_constants(struct outbuf *out, const struct constant_set *set, u32 value);

static inline struct field_text piece_text(const struct piece *piece)
{
	return (struct field_text){ (const char *)piece->data, piece->head.size,
				    piece->head.flags & PIECE_CUT, !piece_is_readable(piece) };
}
