/* The ways to show the bytes of a field. A @count or @bits beyond the field stops at its end. */
#pragma once

#include "tpprof/tracepoint/format.h"

/* At most @limit bytes, escaped, and marked if cut or unreadable. */
void print_string(struct outbuf *out, struct field_text string, u64 limit);
/* "01 ab", with @separator for the blank. */
void print_hex_bytes(struct outbuf *out, struct byte_span bytes, u64 count, const char *separator);
/* "{0x1,0xab}", reading items of @item_size whatever the field's own. */
void print_hex_array(struct outbuf *out, const struct field *field, struct byte_span raw, u64 count,
		     u8 item_size);

/* A kernel bitmap, which is an array of longs. */
struct bitmap {
	struct byte_span bytes;
	u64 bits;
	u8 byte_flip; /* XORed into the index of a byte: for big-endian, the size of a long less 1
		       */
};

/* "00000001,0000000f" */
void print_bitmask(struct outbuf *out, struct bitmap bitmap);
/* "0-3,32" */
void print_bit_list(struct outbuf *out, struct bitmap bitmap);
