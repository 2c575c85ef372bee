/* Loading a preamble, and searching for its copy. */
#include "lib/datafile/preamble_find.h"

#include "lib/datafile/layout.h"
#include "lib/datafile/preamble.h"

#define MAGIC_SIZE (sizeof(PREAMBLE_MAGIC) - 1)
#define CANDIDATES_MAX 64 /* each can cost a checksum over all that follows it */

bool preamble_load(const struct file_input *input, u64 offset, struct outbuf *bytes)
{
	u64 size;

	if (!input_read_at(input, offset, sizeof(struct preamble_head), bytes) ||
	    memcmp(bytes->data, PREAMBLE_MAGIC, MAGIC_SIZE) != 0)
		return false;
	size = sizeof(struct preamble_head) +
	       (u64)load_u32(bytes->data + offsetof(struct preamble_head, size));
	return size <= SECTION_SIZE_MAX && input_read_at(input, offset, size, bytes) &&
	       preamble_is_intact(bytes->data, bytes->size);
}

bool recording_starts_at(const struct file_input *input, u64 offset)
{
	struct outbuf magic = { 0 };
	bool starts = input_read_at(input, offset, sizeof(u64), &magic) &&
		      load_u64(magic.data) == PERF_MAGIC;

	out_release(&magic);
	return starts;
}

/* Moves to the next occurrence of the magic. False if there is none. */
static bool skip_to_magic(struct file_input *tail)
{
	size_t size;

	while ((size = input_peek(tail, MAGIC_SIZE)) >= MAGIC_SIZE) {
		const u8 *found = memmem(input_bytes(tail), size, PREAMBLE_MAGIC, MAGIC_SIZE);

		input_skip(tail,
			   found ? (size_t)(found - input_bytes(tail)) : size - MAGIC_SIZE + 1);
		if (found)
			return true;
	}
	return false;
}

u64 preamble_find_copy(const struct file_input *input, struct outbuf *bytes)
{
	struct file_input tail =
		input_range(input, input->end - MIN(input->end, SECTION_SIZE_MAX), input->end);
	u64 found = 0;

	for (int i = 0; !found && i < CANDIDATES_MAX && skip_to_magic(&tail); i++) {
		u64 end = preamble_load(input, tail.offset, bytes) ? tail.offset + bytes->size : 0;

		if (end && (end == input->end || recording_starts_at(input, end)))
			found = end;
		input_skip(&tail, 1);
	}
	input_release(&tail);
	return found;
}
