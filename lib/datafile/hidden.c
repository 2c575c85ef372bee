/* Disguises records as a type that perf steps over. */
#include "lib/datafile/hidden.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define KIND_MASK 0xff00
#define PIECE_SIZE_MAX (RECORD_SIZE_MAX - sizeof(struct record) - sizeof(u64))

void record_hide(struct record *record)
{
	if (record_is_private(record))
		record->misc = HIDDEN_PRIVATE | (u8)record->type;
	else if (record->type == RECORD_CALLCHAIN_DEFERRED)
		record->misc = HIDDEN_KERNEL | (u8)record->type;
	else
		return;
	record->type = RECORD_HIDDEN;
}

bool record_reveal(struct record *record)
{
	u8 low = (u8)record->misc;

	if ((record->misc & KIND_MASK) == HIDDEN_PRIVATE)
		*record = (struct record){ RECORD_PRIVATE_FIRST | low, 0, record->size };
	else if ((record->misc & KIND_MASK) == HIDDEN_KERNEL && low < RECORD_USER_FIRST)
		*record = (struct record){ low, PERF_RECORD_MISC_USER, record->size };
	else
		return false;
	return true;
}

void pieces_write(struct outbuf *out, enum hidden_kind kind, const void *data, size_t size)
{
	for (size_t done = 0; done < size; done += PIECE_SIZE_MAX) {
		size_t start = record_begin(out, RECORD_HIDDEN, kind);
		size_t length = MIN(size - done, PIECE_SIZE_MAX);

		put_u64(out, length);
		out_bytes(out, (const u8 *)data + done, length);
		record_end(out, start);
	}
}

void piece_read(struct outbuf *out, const struct record *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	struct cursor piece = cursor_part(&body, cursor_u64(&body));

	out_bytes(out, piece.at, piece.left);
}

u64 checksum_of(const void *data, size_t size, u64 seed)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

u64 ids_and_attrs_size(const struct metadata *metadata)
{
	u64 size = metadata->events.count * STORED_ATTR_ENTRY_SIZE;

	vec_for_each(event, &metadata->events)
		size += (*event)->ids.count * sizeof(u64);
	return size;
}

void attr_write(struct outbuf *out, const struct perf_event_attr *attr)
{
	union {
		u8 bytes[STORED_ATTR_SIZE];
		struct perf_event_attr attr;
	} stored = { 0 };

	stored.attr = *attr;
	stored.attr.size = STORED_ATTR_SIZE;
	out_bytes(out, &stored, STORED_ATTR_SIZE);
}
