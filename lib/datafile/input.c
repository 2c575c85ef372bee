/* The buffer behind every read of a recording. */
#include "lib/datafile/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define READ_SIZE (128 * KIB)

static ssize_t read_some(const struct file_input *input, void *to, size_t size, u64 offset)
{
	struct pollfd waits[] = { { .fd = input->fd, .events = POLLIN },
				  { .fd = input->stop_fd, .events = POLLIN } };
	ssize_t count;

	if (input->seekable)
		return TEMP_FAILURE_RETRY(
			pread(input->fd, to, size, (off_t)(input->base + offset)));
	do {
		if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) < 0)
			return -1;
		count = waits[1].revents ? 0 : read(input->fd, to, size);
	} while (count < 0 && (errno == EINTR || errno == EAGAIN));
	return count;
}

void input_fill(struct file_input *input, size_t wanted)
{
	struct outbuf *buffer = &input->buffer;

	if (input->exhausted)
		return;
	if (input->next) {
		buffer->size -= input->next;
		memmove(buffer->data, buffer->data + input->next, buffer->size);
		input->next = 0;
	}
	/* In steps, so that memory follows the bytes that are there, not a claimed size. */
	while (buffer->size < wanted && !input->exhausted) {
		u64 offset = input->offset + buffer->size;
		size_t size = offset < input->end ? MIN(input->end - offset, READ_SIZE) : 0;
		char *to = out_reserve(buffer, size);
		ssize_t count = size ? read_some(input, to, size, offset) : 0;

		if (count < 0)
			input->errnum = errno;
		input->exhausted = count <= 0;
		buffer->size += (size_t)MAX(count, 0);
	}
}

bool input_take(struct file_input *input, struct outbuf *out, u64 size)
{
	while (size) {
		size_t available = input_peek(input, 1), step = MIN(available, size);

		if (!step)
			return false;
		if (out)
			out_bytes(out, input_bytes(input), step);
		input_skip(input, step);
		size -= step;
	}
	return true;
}

size_t input_read_past_buffer(struct file_input *input, void *to, size_t size)
{
	ssize_t count = read_some(input, to, MIN(size, input->end - input->offset), input->offset);

	return (size_t)MAX(count, 0);
}

void input_seek(struct file_input *input, u64 offset)
{
	input->offset = offset;
	input->buffer.size = input->next = 0;
	input->exhausted = false;
}

bool input_is_dry(const struct file_input *input)
{
	return !input->seekable && input->next == input->buffer.size &&
	       !poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, 0);
}

struct file_input input_range(const struct file_input *input, u64 offset, u64 end)
{
	return (struct file_input){ .fd = input->fd,
				    .stop_fd = -1,
				    .seekable = true,
				    .base = input->base,
				    .offset = MIN(offset, input->end),
				    .end = MIN(end, input->end) };
}

bool input_read_at(const struct file_input *input, u64 offset, u64 size, struct outbuf *out)
{
	out->size = 0;
	if (offset > input->end || size > input->end - offset)
		return false;
	out_reserve(out, size);
	while (out->size < size) {
		ssize_t count = read_some(input, out->data + out->size, size - out->size,
					  offset + out->size);

		if (count <= 0)
			return false;
		out->size += (size_t)count;
	}
	return true;
}

void input_release(struct file_input *input)
{
	out_release(&input->buffer);
	input->next = 0;
}
