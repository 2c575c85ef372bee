/*
 * Bytes from a file or a pipe, through a buffer. Nothing is mapped, so a file that shrinks just
 * ends early, and memory does not follow its size.
 */
#pragma once

#include "tpprof/base/outbuf.h"

#define INPUT_ENDLESS UINT64_MAX

struct file_input {
	int fd;      /* borrowed */
	int stop_fd; /* borrowed; a wait for a pipe ends when this is readable. Or -1 */
	bool seekable;
	u64 base;   /* where in a seekable file the recording starts */
	u64 offset; /* of the next byte, in the recording */
	u64 end;    /* nothing is read from here on */
	bool exhausted;
	int errnum;
	struct outbuf buffer;
	size_t next; /* the next byte, in @buffer */
};

void input_fill(struct file_input *input, size_t wanted);

/* Returns how many bytes are at input_bytes(): fewer than @wanted only if the input ends there. */
static inline size_t input_peek(struct file_input *input, size_t wanted)
{
	if (unlikely(input->buffer.size - input->next < wanted))
		input_fill(input, wanted);
	return input->buffer.size - input->next;
}

/* Valid until the next peek. */
static inline const u8 *input_bytes(const struct file_input *input)
{
	return (const u8 *)input->buffer.data + input->next;
}

/* Past bytes that a peek has shown. */
static inline void input_skip(struct file_input *input, size_t size)
{
	input->next += size;
	input->offset += size;
}

/* Takes any number of bytes into @out, or drops them if that is NULL. False if it ends first. */
bool input_take(struct file_input *input, struct outbuf *out, u64 size);
/* Of a seekable input: reads what comes next straight into @to, and does not advance. */
size_t input_read_past_buffer(struct file_input *input, void *to, size_t size);
void input_seek(struct file_input *input, u64 offset);
/* True if the next peek might have to wait for a pipe's writer. */
bool input_is_dry(const struct file_input *input);
/* A second reader of a seekable @input, from @offset up to @end. */
struct file_input input_range(const struct file_input *input, u64 offset, u64 end);
/* Replaces the contents of @out. False if those bytes are not all there. */
bool input_read_at(const struct file_input *input, u64 offset, u64 size, struct outbuf *out);
void input_release(struct file_input *input);
