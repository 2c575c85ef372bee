/* Reads kallsyms and JIT maps, both of which are lines that start with an address. */
#include "line_reader.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#define CHUNK (64 * KIB)
#define LINE_LENGTH_MAX MIB

static bool refill(struct line_reader *reader, int fd)
{
	struct outbuf *buffer = &reader->buffer;
	ssize_t count;

	buffer->size -= reader->taken;
	if (buffer->size)
		memmove(buffer->data, buffer->data + reader->taken, buffer->size);
	reader->taken = 0;
	if (buffer->size > LINE_LENGTH_MAX) {
		buffer->size = 0;
		reader->skipping = true;
	}
	count = TEMP_FAILURE_RETRY(
		pread(fd, out_reserve(buffer, CHUNK), CHUNK, (off_t)reader->position));
	if (count <= 0)
		return false;
	buffer->size += (size_t)count;
	reader->position += (u64)count;
	return true;
}

char *line_reader_next(struct line_reader *reader, int fd)
{
	for (;;) {
		size_t left = reader->buffer.size - reader->taken;
		char *line = left ? reader->buffer.data + reader->taken : NULL;
		char *end = left ? memchr(line, '\n', left) : NULL;

		if (!end) {
			if (!refill(reader, fd))
				return NULL;
			continue;
		}
		reader->taken += (size_t)(end - line) + 1;
		end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
		if (!reader->skipping)
			return line;
		reader->skipping = false;
	}
}

const char *line_reader_rest(struct line_reader *reader)
{
	return reader->skipping ? "" : out_cstr(&reader->buffer) + reader->taken;
}

void line_reader_release(struct line_reader *reader)
{
	out_release(&reader->buffer);
	*reader = (struct line_reader){ 0 };
}

bool take_hex(const char **text, u64 *value)
{
	const char *start = *text, *at;
	u64 number = 0;

	if (start[0] == '0' && (start[1] | 0x20) == 'x')
		start += 2;
	/* Letters have bit 6. A branch on that would be mispredicted in every address. */
	for (at = start; isxdigit((u8)*at); at++)
		number = number << 4 | ((*at & 0xf) + 9 * (*at >> 6));
	if (at == start || at - start > 16 || (*at != ' ' && *at != '\t'))
		return false;
	while (*at == ' ' || *at == '\t')
		at++;
	*text = at;
	*value = number;
	return true;
}
