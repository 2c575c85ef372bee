/*
 * The JSON writer. Each function adds one value to an outbuf: a member of an object if @key is
 * given, and an item of an array, or a whole document, if @key is NULL.
 *
 * The writer keeps no stack. It puts in a comma whenever the byte written last is the end of a
 * value. So members or items can be written once into a buffer of their own, and be copied many
 * times with json_splice(); and after json_key(), any function can write the value.
 *
 * A key is trusted text that needs no escaping. String values may hold anything.
 */
#pragma once

#include "tpprof/base/escape.h"

/* Inlined, so that the length of a constant key is known when compiling. */
#define JSON_INLINE static inline __attribute__((always_inline))

extern const bool json_ends_value[256];

JSON_INLINE bool json_follows_value(const struct outbuf *out)
{
	char last = likely(out->size) ? out->data[out->size - 1] : out->last_drained;

	return json_ends_value[(u8)last];
}

/* json_key() for a key that is @key followed by @suffix. */
JSON_INLINE void json_suffixed_key(struct outbuf *out, const char *key, const char *suffix)
{
	size_t length = key ? strlen(key) : 0, blank = !out->compact_json;
	char *to = out_reserve(out, length + strlen(suffix) + strlen(", \"\": {"));

	if (json_follows_value(out))
		to = (char *)mempcpy(to, ", ", 2) - 1 + blank;
	if (key) {
		*to++ = '"';
		to = mempcpy(mempcpy(to, key, length), suffix, strlen(suffix));
		to = (char *)mempcpy(to, "\": ", 3) - 1 + blank;
	}
	out->size = (size_t)(to - out->data);
}

/* Starts a value: writes any comma, and @key with its colon. */
JSON_INLINE void json_key(struct outbuf *out, const char *key)
{
	json_suffixed_key(out, key, "");
}

/* @bracket is '{' or '[', or '"' for a string whose trusted text the caller writes. */
JSON_INLINE void json_open(struct outbuf *out, const char *key, char bracket)
{
	json_key(out, key);
	out->data[out->size++] = bracket; /* json_key() has made room for it */
}

JSON_INLINE void json_close(struct outbuf *out, char bracket)
{
	out_char(out, bracket);
}

/* Closes the outermost object or array, and ends its line. */
JSON_INLINE void json_finish(struct outbuf *out, char bracket)
{
	out_bytes(out, (char[]){ bracket, '\n' }, 2);
}

JSON_INLINE void json_u64(struct outbuf *out, const char *key, u64 value)
{
	json_key(out, key);
	out_u64(out, value);
}

JSON_INLINE void json_s64(struct outbuf *out, const char *key, s64 value)
{
	json_key(out, key);
	out_s64(out, value);
}

/* A NULL @text gives null. */
JSON_INLINE void json_string(struct outbuf *out, const char *key, const char *text)
{
	json_key(out, key);
	out_json(out, text);
}

/* Copies values that this writer has put into another buffer. */
JSON_INLINE void json_splice(struct outbuf *out, const void *values, size_t size)
{
	json_key(out, NULL);
	out_bytes(out, values, size);
}

void json_null(struct outbuf *out, const char *key);
void json_bool(struct outbuf *out, const char *key, bool value);
/* As the string "0x...", because many readers round numbers above 2^53. */
void json_address(struct outbuf *out, const char *key, u64 address);
/* @format is printf's, for one double. Infinity and NaN give null. */
void json_double(struct outbuf *out, const char *key, const char *format, double value);
/* Writes nothing if @text is NULL. */
void json_optional(struct outbuf *out, const char *key, const char *text);

/* Puts the next value on a new line, after @indent blanks. */
void json_newline(struct outbuf *out, int indent);
/* The same, except before the first value of an object or an array. */
void json_wrap(struct outbuf *out, int indent);
