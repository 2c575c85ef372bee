/* Reads the names that a recording carries. */
#include "demangle.h"
#include "lines.h"
#include "names.h"
#include "state.h"

struct names_reader {
	struct binaries *binaries;
	struct cursor cursor; /* its overrun stands for any kind of damage */
	VEC(const char *) strings;
};

static u64 take_bounded(struct cursor *cursor, u64 limit)
{
	u64 value = cursor_leb128(cursor);

	cursor->overrun |= value > limit;
	return cursor->overrun ? 0 : value;
}

static const char *take_name(struct names_reader *reader)
{
	u64 number = take_bounded(&reader->cursor, STRING_FIRST_INDEX + reader->strings.count - 1);
	const char *text;

	if (number == STRING_NONE)
		return NULL;
	if (number != STRING_FOLLOWS)
		return reader->strings.items[number - STRING_FIRST_INDEX];
	text = intern_string(&reader->binaries->strings, cursor_string(&reader->cursor));
	vec_push(&reader->strings, text);
	return text;
}

static struct build_id take_build_id(struct cursor *cursor)
{
	size_t size = take_bounded(cursor, BUILD_ID_MAX);
	const void *bytes = cursor_bytes(cursor, size);

	return bytes && size ? build_id_from(bytes, size) : (struct build_id){ 0 };
}

/* NULL if it is damaged. */
static struct binary *take_head(struct names_reader *reader)
{
	struct cursor *cursor = &reader->cursor;
	struct binary_id id = { .kind = (enum binary_kind)take_bounded(cursor, BINARY_JIT) };
	struct build_id found;
	struct binary *binary;
	const char *problem;

	id.path = take_name(reader);
	id.anchor = take_name(reader);
	id.build_id = take_build_id(cursor);
	id.major = (u32)cursor_leb128(cursor);
	id.minor = (u32)cursor_leb128(cursor);
	id.inode = cursor_leb128(cursor);
	id.generation = cursor_leb128(cursor);
	id.pid = (s32)cursor_leb128(cursor);
	id.compat = cursor_leb128(cursor);
	id.address = cursor_leb128(cursor);
	found = take_build_id(cursor);
	problem = take_name(reader);
	if (cursor->overrun)
		return NULL;
	binary = binaries_get(reader->binaries, &id);
	binary->carried = true;
	binary->problem = problem;
	if (!binary->build_id.size)
		binary->build_id = found;
	return binary;
}

static void take_frames(struct names_reader *reader, struct place *place)
{
	struct cursor *cursor = &reader->cursor;
	size_t count = take_bounded(cursor, SCOPE_DEPTH_MAX);
	struct source_frame *frames =
		count ? arena_alloc(&reader->binaries->arena, count * sizeof(*frames)) : NULL;

	for (size_t i = 0; i < count && !cursor->overrun; i++) {
		frames[i].function = take_name(reader);
		frames[i].file = take_name(reader);
		frames[i].line = (u32)cursor_leb128(cursor);
		frames[i].first_line = (u32)cursor_leb128(cursor);
		cursor->overrun |= !frames[i].function && i + 1 < count;
	}
	place->frames = frames;
	place->frame_count = (u32)count;
}

static void take_entry(struct names_reader *reader, struct binary *binary, u64 flags)
{
	struct cursor *cursor = &reader->cursor;
	struct place entry = {
		.offset = cursor_leb128(cursor),
		/* What had no name may get one from a debug file that has come since. */
		.has_symbol = flags & ENTRY_SYMBOL,
		.has_address = flags & ENTRY_ADDRESS,
		.has_frames = flags & ENTRY_FRAMES,
	};
	struct place *place;

	if (entry.has_symbol) {
		entry.symbol.name = take_name(reader);
		entry.symbol.start = entry.offset - cursor_leb128(cursor);
		entry.symbol.size = cursor_leb128(cursor);
	}
	if (entry.has_address)
		entry.address = entry.offset + cursor_leb128(cursor);
	if (entry.has_frames)
		take_frames(reader, &entry);
	if (cursor->overrun)
		return;
	binary->has_lines |= flags & ENTRY_FRAMES_LEFT;
	place = binary_place(binary, entry.offset);
	entry.noted = place->noted;
	entry.unwritten = place->unwritten;
	*place = entry;
}

bool binaries_read_names(struct binaries *binaries, const struct record *record)
{
	struct names_reader reader = { binaries, .cursor = cursor_over(record, record->size) };
	struct cursor *cursor = &reader.cursor;
	struct binary *binary = NULL;
	u64 flags;

	cursor_bytes(cursor, sizeof(*record) + sizeof(u64));
	if (cursor_leb128(cursor) == NAMES_VERSION)
		binary = take_head(&reader);
	while (binary && cursor->left && (flags = take_bounded(cursor, ENTRY_KNOWN_FLAGS)))
		take_entry(&reader, binary, flags);
	vec_release(&reader.strings);
	return binary && !cursor->overrun;
}
