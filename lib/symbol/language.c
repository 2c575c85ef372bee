/* The binary of a language: it has no file, only the places that were added or carried. */
#include "tpprof/symbol/language.h"

#include <xxhash.h>

#include "lines.h"
#include "state.h"

/* Offsets are even and addresses odd, so that it does not matter if 1 is taken from a caller's. */
#define OFFSET_MASK ((1ULL << LANGUAGE_SHIFT) - 2)

struct binary *binaries_language_of(struct binaries *binaries, u64 address, u64 *offset)
{
	const char *path =
		address >> LANGUAGE_SHIFT == LANGUAGE_PYTHON ? PYTHON_BINARY : JAVA_BINARY;

	*offset = address & OFFSET_MASK;
	return binaries_get(binaries, &(struct binary_id){ .kind = BINARY_LANGUAGE, .path = path });
}

static u64 hash_text(const char *text, u64 seed)
{
	return XXH3_64bits_withSeed(text ?: "", text ? strlen(text) : 0, seed);
}

u64 binaries_add_language_frames(struct binaries *binaries, enum language language,
				 const struct source_frame *frames, size_t count)
{
	u64 hash = 0, address, offset;
	struct source_frame *kept;
	struct binary *binary;
	struct place *place;

	if (count > SCOPE_DEPTH_MAX) {
		frames += count - SCOPE_DEPTH_MAX;
		count = SCOPE_DEPTH_MAX;
	}
	for (size_t i = 0; i < count; i++)
		hash = hash_text(
			frames[i].file,
			hash_text(frames[i].function,
				  hash + ((u64)frames[i].first_line << 32) + frames[i].line));
	address = (u64)language << LANGUAGE_SHIFT | (hash & OFFSET_MASK) | 1;
	binary = binaries_language_of(binaries, address, &offset);
	place = binary_place(binary, offset);
	if (place->frame_count)
		return address;
	kept = arena_copy(&binaries->arena, frames, count * sizeof(*frames));
	for (size_t i = 0; i < count; i++) {
		kept[i].function = intern_string(&binaries->strings, kept[i].function);
		if (kept[i].file)
			kept[i].file = intern_string(&binaries->strings, kept[i].file);
	}
	place->symbol = (struct symbol){ kept[count - 1].function, offset, 1 };
	place->frames = kept;
	place->frame_count = (u32)count;
	place->has_symbol = place->has_frames = true;
	return address;
}

static void find_nothing(struct binary *binary, struct place *place)
{
	(void)binary;
	(void)place;
}

static struct error *explain_no_source(struct binary *binary)
{
	return error_new("this code in %s was generated, and has no source file",
			 binary->short_name);
}

const struct binary_ops language_ops = {
	.find_symbol = find_nothing,
	.explain_no_source = explain_no_source,
	.note = place_queue,
};
