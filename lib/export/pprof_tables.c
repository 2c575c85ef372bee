/* The tables that a pprof profile's samples refer to. */
#include "pprof_tables.h"

#include "tpprof/base/escape.h"
#include "tpprof/symbol/binary.h"

enum mapping_field {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES,
};

enum location_field {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE,
};

enum line_field {
	LINE_FUNCTION = 1,
	LINE_NUMBER,
};

enum function_field {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4,
};

/* In a key of tables->locations: the rest is a frame that has no location. */
#define LONE_FRAME (1ULL << 32)

void pprof_tables_init(struct pprof_tables *tables, struct stacks *stacks)
{
	*tables = (struct pprof_tables){ .stacks = stacks };
	pprof_text(tables, "");
}

void pprof_tables_release(struct pprof_tables *tables)
{
	out_release(&tables->profile);
	intern_release(&tables->strings);
	intern_release(&tables->functions);
	map_release(&tables->mappings);
	map_release(&tables->locations);
	out_release(&tables->text);
	out_release(&tables->part);
	out_release(&tables->location);
}

u64 pprof_string(struct pprof_tables *tables, const char *text, size_t size)
{
	u32 known = intern_count(&tables->strings), index = intern(&tables->strings, text, size);

	if (index == known) {
		out_text_bytes(&tables->text, text, size);
		put_part(&tables->profile, PROFILE_STRING, &tables->text);
	}
	return index;
}

/*
 * Addresses are offsets in their binary, so a mapping starts at 0 and has no end. It claims all its
 * names, which keeps readers from looking for others in whatever file now has that path.
 */
u64 pprof_mapping(struct pprof_tables *tables, const struct binary *binary)
{
	struct map_slot *slot = map_insert(&tables->mappings, (uintptr_t)binary);
	const struct binary_id *id = binary ? binary_identity(binary) : NULL;
	struct outbuf *part = &tables->part;

	if (slot->number)
		return slot->number;
	slot->number = tables->mappings.count;
	put_number(part, MAPPING_ID, slot->number);
	put_number(part, MAPPING_LIMIT, UINT64_MAX);
	put_number(part, MAPPING_FILE, pprof_text(tables, id ? id->path : "[no binary]"));
	if (id)
		put_number(part, MAPPING_BUILD_ID,
			   pprof_text(tables, build_id_format(&id->build_id).text));
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		put_number(part, field, true);
	put_part(&tables->profile, PROFILE_MAPPING, part);
	return slot->number;
}

/* Without a system name, pprof takes the name as it is and does not shorten it. */
static u64 function_of(struct pprof_tables *tables, const struct frame *frame)
{
	u64 name = pprof_text(tables, stacks_function(tables->stacks, frame->function)->name);
	u64 key[] = { name, pprof_text(tables, frame->file ?: "") };
	u32 known = intern_count(&tables->functions);
	u32 index = intern(&tables->functions, key, sizeof(key));

	if (index == known) {
		put_number(&tables->part, FUNCTION_ID, index + 1);
		put_number(&tables->part, FUNCTION_NAME, key[0]);
		put_number(&tables->part, FUNCTION_FILE, key[1]);
		put_part(&tables->profile, PROFILE_FUNCTION, &tables->part);
	}
	return index + 1;
}

static u64 location_of(struct pprof_tables *tables, u64 key, const struct location *place,
		       struct id_list frames)
{
	struct map_slot *slot = map_insert(&tables->locations, key);
	struct outbuf *location = &tables->location;

	if (slot->number)
		return slot->number;
	slot->number = tables->locations.count;
	put_number(location, LOCATION_ID, slot->number);
	put_number(location, LOCATION_MAPPING, pprof_mapping(tables, place->binary));
	put_number(location, LOCATION_ADDRESS, place->binary ? place->offset : 0);
	for (u32 i = 0; i < frames.count; i++) {
		const struct frame *frame = stacks_frame(tables->stacks, frames.ids[i]);
		u64 function = function_of(tables, frame);

		put_number(&tables->part, LINE_FUNCTION, function);
		put_number(&tables->part, LINE_NUMBER, frame->line);
		put_part(location, LOCATION_LINE, &tables->part);
	}
	put_part(&tables->profile, PROFILE_LOCATION, location);
	return slot->number;
}

void pprof_stack(struct pprof_tables *tables, u32 stack, struct outbuf *ids)
{
	static const struct location nowhere;
	struct id_list locations = stack_locations(tables->stacks, stack);
	struct id_list shown = stack_shown_frames(tables->stacks, stack);

	/* A location is left out only if all of its frames were trimmed. */
	for (u32 i = 0, next = 0; i < locations.count; i++) {
		u32 id = locations.ids[i], first = next;
		struct id_list frames = location_frames(tables->stacks, id);

		for (u32 j = 0; j < frames.count && next < shown.count; j++)
			next += frames.ids[j] == shown.ids[next];
		if (next > first)
			put_varint(ids, location_of(tables, id, stacks_location(tables->stacks, id),
						    frames));
	}
	/* "[truncated]", or the "[unknown]" that stands for an empty stack. */
	if (!locations.count || stack_cut_reason(tables->stacks, stack) != STACK_WHOLE) {
		const u32 *last = &shown.ids[shown.count - 1];

		put_varint(ids, location_of(tables, LONE_FRAME | *last, &nowhere,
					    (struct id_list){ last, 1 }));
	}
}
