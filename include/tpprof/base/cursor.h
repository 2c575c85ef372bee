/*
 * The way to read untrusted bytes. A read past the end gives zero or NULL and sets @overrun for
 * good, so a parser reads a whole structure and checks once.
 */
#pragma once

#include "tpprof/base/types.h"

struct cursor {
	const u8 *at;
	size_t left;
	bool swap; /* integers are in the other byte order */
	bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .at = data, .left = size };
}

static inline const void *cursor_bytes(struct cursor *cursor, u64 size)
{
	const u8 *start = cursor->at;

	if (unlikely(size > cursor->left)) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	if (size) {
		cursor->at += size;
		cursor->left -= size;
	}
	return start;
}

static inline const void *cursor_array(struct cursor *cursor, u64 count, size_t item_size)
{
	u64 size;

	return cursor_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? ~0ULL : size);
}

/* A cursor over the next @size bytes, which this one steps past. */
static inline struct cursor cursor_part(struct cursor *cursor, u64 size)
{
	struct cursor part = { .at = cursor_bytes(cursor, size), .swap = cursor->swap };

	part.overrun = cursor->overrun;
	part.left = part.overrun ? 0 : size;
	return part;
}

static inline u8 cursor_u8(struct cursor *cursor)
{
	const u8 *at = cursor_bytes(cursor, sizeof(u8));

	return at ? *at : 0;
}

static inline u16 cursor_u16(struct cursor *cursor)
{
	const void *at = cursor_bytes(cursor, sizeof(u16));

	return !at ? 0 : cursor->swap ? __builtin_bswap16(load_u16(at)) : load_u16(at);
}

static inline u32 cursor_u32(struct cursor *cursor)
{
	const void *at = cursor_bytes(cursor, sizeof(u32));

	return !at ? 0 : cursor->swap ? __builtin_bswap32(load_u32(at)) : load_u32(at);
}

static inline u64 cursor_u64(struct cursor *cursor)
{
	const void *at = cursor_bytes(cursor, sizeof(u64));

	return !at ? 0 : cursor->swap ? __builtin_bswap64(load_u64(at)) : load_u64(at);
}

/* Seven bits a byte, lowest first. */
static inline u64 cursor_leb128(struct cursor *cursor)
{
	u64 value = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_u8(cursor);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte <= 0x7f)
			return value;
	}
	cursor->overrun = true;
	return 0;
}

/* A string up to and past its NUL. Without a NUL: an overrun, and "". */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const char *text = cursor_bytes(cursor, length + 1);

	return text ? text : "";
}
