/* The samples of --args and their pieces. Those that come from a file may be wrong. */
#include "shapes.h"
#include "tpprof/base/cursor.h"

static bool next_piece(struct cursor *pieces, struct piece *piece)
{
	const void *head = cursor_bytes(pieces, sizeof(piece->head));

	if (!head)
		return false;
	memcpy(&piece->head, head, sizeof(piece->head));
	piece->data = cursor_bytes(pieces, piece->head.size);
	return !pieces->overrun;
}

bool copy_decode(struct byte_span raw, struct copy_header *header, struct byte_span *pieces)
{
	if (raw.size < sizeof(*header))
		return false;
	memcpy(header, raw.data, sizeof(*header));
	*pieces = (struct byte_span){ raw.data + sizeof(*header), header->size };
	return header->size <= raw.size - sizeof(*header);
}

void copy_encode_blocked(struct outbuf *out, const struct event_desc *event, struct sample_id id,
			 struct copy_header header, struct byte_span pieces)
{
	AUTO(out_release) struct outbuf raw = { 0 };

	if (!event->ids.count || !pieces.size)
		return;
	id.id = event->ids.items[0];
	id.time--;
	header.kind = COPY_AT_ATTACH;
	header.size = pieces.size;
	out_bytes(&raw, &header, sizeof(header));
	out_bytes(&raw, pieces.data, pieces.size);
	/* With the size before it, raw data fills whole words. */
	out_repeat(&raw, 0, (long)(ALIGN_UP(raw.size + sizeof(u32), 8) - sizeof(u32) - raw.size));
	sample_encode(out, &event->attr,
		      &(struct sample_record){ .id = id,
					       .raw = { (const u8 *)raw.data, (u32)raw.size } });
}

bool piece_find(struct byte_span pieces, struct piece_key key, struct piece *piece)
{
	struct cursor cursor = cursor_over(pieces.data, pieces.size);
	struct piece next;
	bool found = false;

	while (next_piece(&cursor, &next)) {
		if (next.head.argument != key.argument || next.head.role != key.role ||
		    next.head.item != key.item || !(next.head.flags & PIECE_OUTPUT) == key.output)
			continue;
		*piece = next;
		found = true;
		if (piece_is_readable(piece))
			break;
	}
	return found;
}

u64 piece_integer(const struct piece *piece, size_t offset, size_t size)
{
	u64 value = 0;

	/* All the machines that the BPF program runs on are little-endian. */
	for (size_t i = size; offset + size <= piece->head.size && i--;)
		value = value << 8 | piece->data[offset + i];
	return value;
}

bool piece_of_argument(const struct call_entry *call, int argument, bool output,
		       struct piece *piece)
{
	struct piece_key key = { (u8)argument, PIECE_VALUE, 0, output };
	struct piece program;

	if (!piece_find(call->copies, key, piece)) {
		key.role = PIECE_VECTORS;
		if (!piece_find(call->copies, key, piece))
			return false;
	}
	/* A path that execve had to page in is gone at its exit, but the new stack has it too. */
	if (!piece_is_readable(piece) && !argument &&
	    piece_find(call->copies, (struct piece_key){ .role = PIECE_PROGRAM }, &program))
		*piece = program;
	return piece->head.shape < SHAPE_COUNT;
}

bool copied_string(const struct call_entry *call, int argument, struct field_text *string)
{
	struct piece piece;

	if ((!piece_of_argument(call, argument, false, &piece) &&
	     !piece_of_argument(call, argument, true, &piece)) ||
	    piece.head.shape > SHAPE_TEXT)
		return false;
	*string = piece_text(&piece);
	return true;
}

static bool find_shape(const struct call_entry *call, enum shape_id shape, enum piece_role role,
		       bool output, struct piece *piece)
{
	struct cursor cursor = cursor_over(call->copies.data, call->copies.size);

	while (next_piece(&cursor, piece))
		if (piece->head.shape == shape && piece->head.role == role &&
		    !(piece->head.flags & PIECE_OUTPUT) != output && piece_is_readable(piece))
			return true;
	return false;
}

bool call_socket_address(const struct call_entry *call, bool output, struct byte_span *address)
{
	struct piece piece;

	if (!find_shape(call, SHAPE_SOCKADDR, PIECE_VALUE, output, &piece) &&
	    !find_shape(call, SHAPE_MESSAGE, PIECE_ADDRESS, output, &piece))
		return false;
	*address = (struct byte_span){ piece.data, length_that_fitted(call, &piece) };
	return true;
}

bool call_descriptor_pair(const struct call_entry *call, u32 fds[2])
{
	struct piece piece;

	if (!find_shape(call, SHAPE_FD_PAIR, PIECE_VALUE, true, &piece) || piece.head.size != 8)
		return false;
	fds[0] = (u32)piece_integer(&piece, 0, 4);
	fds[1] = (u32)piece_integer(&piece, 4, 4);
	return true;
}

u16 length_that_fitted(const struct call_entry *call, const struct piece *piece)
{
	bool of_message = piece->head.role == PIECE_ADDRESS;
	struct piece_key key = { piece->head.argument + !of_message, .item = piece->head.item };
	struct piece before;
	u64 room;

	if (!(piece->head.flags & PIECE_OUTPUT) || !piece_find(call->copies, key, &before) ||
	    !piece_is_readable(&before))
		return piece->head.size;
	room = piece_integer(&before, !of_message ? 0 : call_is_32_bit(call) ? 4 : 8, 4);
	return (u16)MIN(room, piece->head.size);
}
