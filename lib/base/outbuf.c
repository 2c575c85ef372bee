/* The output buffer and its number formatting. */
#include "tpprof/base/outbuf.h"

#include <stdio.h>

#include "tpprof/base/file.h"
#include "write_behind.h"

#define FD_BUFFER_SIZE (64 * KIB)
#define BEHIND_BUFFER_SIZE MIB

void out_to_fd(struct outbuf *out, int fd)
{
	*out = (struct outbuf){ .has_fd = true, .fd = fd };
}

void out_write_behind(struct outbuf *out)
{
	out->behind = write_behind_new(out->fd);
}

static void drain(struct outbuf *out)
{
	if (out->size)
		out->last_drained = out->data[out->size - 1];
	if (out->behind)
		write_behind_swap(out->behind, out);
	else if (!out->errnum)
		out->errnum = -write_all(out->fd, out->data, out->size);
	out->size = 0;
}

struct error *out_flush(struct outbuf *out)
{
	if (out->has_fd)
		drain(out);
	if (out->behind)
		out->errnum = write_behind_wait(out->behind);
	return out->errnum ? error_errno(out->errnum, "cannot write the output") : NULL;
}

void out_release(struct outbuf *out)
{
	write_behind_free(out->behind);
	free(out->data);
	*out = (struct outbuf){ 0 };
}

void out_make_room(struct outbuf *out, size_t size)
{
	if (out->has_fd) {
		drain(out);
		size = MAX(size, (out->behind ? BEHIND_BUFFER_SIZE : FD_BUFFER_SIZE) - 1);
	}
	if (out->capacity - out->size <= size)
		out->data = vec_grow(out->data, &out->capacity, MAX(out->size + size + 1, 64), 1);
}

void out_repeat(struct outbuf *out, char c, long count)
{
	if (count < 1)
		return;
	memset(out_reserve(out, (size_t)count), c, (size_t)count);
	out->size += (size_t)count;
}

#define TENS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
static const char digit_pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
	TENS("6") TENS("7") TENS("8") TENS("9");

static inline unsigned count_digits(u64 value, unsigned base)
{
	unsigned bits = 64 - (unsigned)__builtin_clzll(value | 1), count = 1;

	if (base != 10)
		return base == 16 ? (bits + 3) / 4 : (bits + 2) / 3;
	for (; value >= 10000; value /= 10000)
		count += 4;
	return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* Inlined, so that each constant base divides by multiplying. */
static inline __attribute__((always_inline)) void put_number(struct outbuf *out, u64 value,
							     unsigned base, int width, char fill)
{
	unsigned count = count_digits(value, base);
	char *at;

	out_repeat(out, fill, width - (long)count);
	at = out_reserve(out, count) + count;
	out->size += count;
	/* Most of what script and trace print is decimal digits, so those go two at a time. */
	for (; base == 10 && value >= 100; value /= 100)
		memcpy(at -= 2, digit_pairs + value % 100 * 2, 2);
	do {
		*--at = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
}

void out_padded(struct outbuf *out, u64 value, unsigned base, int width, char fill)
{
	if (base == 16)
		put_number(out, value, 16, width, fill);
	else if (base == 8)
		put_number(out, value, 8, width, fill);
	else
		put_number(out, value, 10, width, fill);
}

void out_u64(struct outbuf *out, u64 value)
{
	if (value < 10)
		out_char(out, (char)('0' + value));
	else
		put_number(out, value, 10, 0, ' ');
}

void out_s64(struct outbuf *out, s64 value)
{
	if (value < 0)
		out_char(out, '-');
	out_u64(out, value < 0 ? -(u64)value : (u64)value);
}

void out_hex(struct outbuf *out, u64 value)
{
	put_number(out, value, 16, 0, ' ');
}

void out_printf(struct outbuf *out, const char *format, ...)
{
	size_t length = 0, room;

	do {
		char *to = out_reserve(out, length);
		va_list arguments;
		int result;

		room = out->capacity - out->size;
		va_start(arguments, format);
		result = vsnprintf(to, room, format, arguments);
		va_end(arguments);
		length = (size_t)MAX(result, 0);
	} while (length >= room);
	out->size += length;
}

const char *out_cstr(struct outbuf *out)
{
	*out_reserve(out, 0) = '\0';
	return out->data;
}

char *out_detach(struct outbuf *out)
{
	char *text;

	out_cstr(out);
	text = out->data;
	*out = (struct outbuf){ 0 };
	return text;
}
