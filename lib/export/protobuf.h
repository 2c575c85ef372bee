/* The little of the protocol buffer encoding that pprof needs, appended to a memory buffer. */
#pragma once

#include "tpprof/base/outbuf.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

#define VARINT_SIZE_MAX 10

static inline void put_varint(struct outbuf *out, u64 value)
{
	out_reserve(out, VARINT_SIZE_MAX);
	for (; value >= 0x80; value >>= 7)
		out->data[out->size++] = (char)(value | 0x80);
	out->data[out->size++] = (char)value;
}

/* Zero is every field's default, so it takes no room. */
static inline void put_number(struct outbuf *out, unsigned field, u64 value)
{
	if (!value)
		return;
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, value);
}

static inline void put_bytes(struct outbuf *out, unsigned field, const void *data, size_t size)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, size);
	out_bytes(out, data, size);
}

/* A message or a packed list that was built in @part, which is left empty for the next. */
static inline void put_part(struct outbuf *out, unsigned field, struct outbuf *part)
{
	put_bytes(out, field, part->data, part->size);
	part->size = 0;
}
