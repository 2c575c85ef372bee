/* The table of stacks, locations, frames and functions. */
#include "tpprof/replay/stacks.h"

#include "lib/replay/runtime_code.h"
#include "lib/replay/trim.h"
#include "tpprof/base/intern.h"
#include "tpprof/base/map.h"
#include "tpprof/base/words.h"
#include "tpprof/symbol/language.h"
#include "tpprof/symbol/release.h"

#define UNKNOWN "[unknown]"

/* The tables' keys. Being made of whole words, they have no padding. */
struct location_key {
	struct binary *binary;
	u64 offset;
	const char *label;
	u64 kernel;
};

struct function_key {
	const char *name, *dso;
};

struct frame_key {
	const char *file, *symbol;
	u32 function, line;
	u64 inlined, offset;
};

struct location_entry {
	struct location location;
	const char *label;
	struct id_list frames; /* empty until named */
	u32 carried_as;        /* its id in the next generation plus 1, or 0 */
};

/* What stacks_renew() forgets. A stack's key is its locations, then why it was cut. */
struct generation {
	struct intern_table stacks, location_keys;
	VEC(struct location_entry *) locations;
	VEC(struct id_list) frames, trimmed;
	struct arena arena;
	struct map labelled; /* stack and label's location to stack */
};

struct stacks {
	unsigned details;
	bool trims;
	struct generation current, old;

	struct intern_table names, function_keys, frame_keys;
	VEC(struct function *) functions;
	VEC(struct frame *) frames;
	struct arena arena;
	VEC(u32) scratch;
};

static void generation_release(struct generation *generation)
{
	intern_release(&generation->stacks);
	intern_release(&generation->location_keys);
	vec_release(&generation->locations);
	vec_release(&generation->frames);
	vec_release(&generation->trimmed);
	arena_release(&generation->arena);
	map_release(&generation->labelled);
}

struct stacks *stacks_new(unsigned details)
{
	struct stacks *stacks = mem_new(struct stacks);

	stacks->details = details | (details & DETAIL_INLINES ? DETAIL_LINES : 0);
	stacks_add(stacks, NULL, 0, STACK_WHOLE);
	return stacks;
}

void stacks_want_details(struct stacks *stacks, unsigned details)
{
	if ((stacks->details & details) == details)
		return;
	stacks->details |= details;
	vec_for_each(entry, &stacks->current.locations)
		(*entry)->frames.count = 0;
	stacks->current.frames.count = stacks->current.trimmed.count = 0;
}

void stacks_set_trimming(struct stacks *stacks, bool trims)
{
	stacks->trims = trims;
}

bool stacks_are_trimmed(const struct stacks *stacks)
{
	return stacks->trims;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	generation_release(&stacks->current);
	generation_release(&stacks->old);
	intern_release(&stacks->names);
	intern_release(&stacks->function_keys);
	intern_release(&stacks->frame_keys);
	vec_release(&stacks->functions);
	vec_release(&stacks->frames);
	arena_release(&stacks->arena);
	vec_release(&stacks->scratch);
	free(stacks);
}

static u32 add_location(struct stacks *stacks, struct location_key key)
{
	u32 id = intern(&stacks->current.location_keys, &key, sizeof(key));

	if (id == stacks->current.locations.count) {
		struct location_entry *entry =
			arena_new(&stacks->current.arena, struct location_entry);

		entry->location = (struct location){ key.binary, key.offset, key.kernel };
		entry->label = key.label;
		vec_push(&stacks->current.locations, entry);
		if (key.binary)
			binary_read_ahead(key.binary,
					  stacks->details & DETAIL_LINES &&
						  !(stacks->details & DETAIL_LEAVES_ONLY));
	}
	return id;
}

u32 stacks_add_location(struct stacks *stacks, const struct location *location)
{
	return add_location(stacks, (struct location_key){
					    .binary = location->binary,
					    .offset = location->binary ? location->offset : 0,
					    .kernel = location->kernel,
				    });
}

u32 stacks_label(struct stacks *stacks, const char *label)
{
	return add_location(stacks,
			    (struct location_key){ .label = intern_string(&stacks->names, label) });
}

static void append_ids(struct stacks *stacks, struct id_list list)
{
	vec_reserve(&stacks->scratch, stacks->scratch.count + list.count);
	for (u32 i = 0; i < list.count; i++)
		stacks->scratch.items[stacks->scratch.count++] = list.ids[i];
}

/* After a stack's locations comes its ending: an enum stack_cut, or this. */
#define ENDING_JOINED STACK_CUT_COUNT

static u32 stack_ending(const struct stacks *stacks, u32 stack)
{
	struct id_list locations = stack_locations(stacks, stack);

	return locations.ids[locations.count];
}

/* Adds the stack of the locations in the scratch vector, followed by @rest. */
static u32 finish_stack(struct stacks *stacks, struct id_list rest, u32 ending)
{
	append_ids(stacks, rest);
	vec_push(&stacks->scratch, ending);
	return intern(&stacks->current.stacks, stacks->scratch.items,
		      stacks->scratch.count * sizeof(u32));
}

u32 stacks_add(struct stacks *stacks, const u32 *locations, u32 count, enum stack_cut cut)
{
	stacks->scratch.count = 0;
	return finish_stack(stacks, (struct id_list){ locations, count }, cut);
}

u32 stacks_add_joined(struct stacks *stacks, const u32 *locations, u32 count)
{
	stacks->scratch.count = 0;
	return finish_stack(stacks, (struct id_list){ locations, count }, ENDING_JOINED);
}

u32 stacks_add_label(struct stacks *stacks, u32 stack, const char *label)
{
	u32 location = stacks_label(stacks, label);
	struct map_slot *known = map_insert(&stacks->current.labelled, (u64)stack << 32 | location);

	if (known->number == STACK_EMPTY) {
		stacks->scratch.count = 0;
		vec_push(&stacks->scratch, location);
		known->number = finish_stack(stacks, stack_locations(stacks, stack),
					     stack_ending(stacks, stack));
	}
	return (u32)known->number;
}

u32 stacks_count(const struct stacks *stacks)
{
	return intern_count(&stacks->current.stacks);
}

struct id_list stack_locations(const struct stacks *stacks, u32 stack)
{
	const struct intern_table *table = &stacks->current.stacks;

	return (struct id_list){ intern_data(table, stack),
				 (u32)(intern_size(table, stack) / sizeof(u32) - 1) };
}

enum stack_cut stack_cut_reason(const struct stacks *stacks, u32 stack)
{
	u32 ending = stack_ending(stacks, stack);

	return ending == ENDING_JOINED ? STACK_WHOLE : (enum stack_cut)ending;
}

bool stack_is_joined(const struct stacks *stacks, u32 stack)
{
	return stack_ending(stacks, stack) == ENDING_JOINED;
}

/* @file is where its source is, or NULL. */
static u32 add_function(struct stacks *stacks, struct function function, const char *file)
{
	struct function_key key = { intern_string(&stacks->names, function.name),
				    intern_string(&stacks->names, function.dso) };
	u32 id = intern(&stacks->function_keys, &key, sizeof(key));

	if (id == stacks->functions.count) {
		function.name = key.name;
		function.dso = key.dso;
		if (function.kind == FRAME_USER &&
		    (function.of_language ? is_language_library : is_runtime_code)(key.dso,
										   key.name, file))
			function.kind = FRAME_RUNTIME;
		function.trim_class = trim_class_of(&function);
		vec_push(&stacks->functions,
			 arena_copy(&stacks->arena, &function, sizeof(function)));
	}
	return id;
}

/* Python's names say nothing of their module, so its file stands where a binary would. */
static const char *dso_of(const struct location *location, const struct source_frame *source)
{
	if (!location->binary)
		return UNKNOWN;
	if (binary_is_language(location->binary) && source->file &&
	    !strcmp(binary_short_name(location->binary), PYTHON_BINARY))
		return path_basename(source->file);
	return binary_short_name(location->binary);
}

static u32 function_at(struct stacks *stacks, const struct location *location,
		       const struct source_frame *source)
{
	const char *dso = dso_of(location, source);
	char *bracketed = source->function || *dso == '[' ? NULL : mem_printf("[%s]", dso);
	struct function function = {
		.name = source->function ?: bracketed ?: dso,
		.dso = dso,
		.kind = location->kernel ? FRAME_KERNEL : FRAME_USER,
		.unnamed = !source->function,
		.of_language = binary_is_language(location->binary),
	};
	u32 id = add_function(stacks, function, source->file);

	free(bracketed);
	return id;
}

/* A frame may outlast its binary. */
static const char *keep_name(struct stacks *stacks, const char *name)
{
	return name ? intern_string(&stacks->names, name) : NULL;
}

/* Code without a symbol gets no name, and its offset in the binary. */
static void find_offset(struct stacks *stacks, const struct location *location, struct frame *frame)
{
	struct symbol symbol;

	if (!binary_symbol(location->binary, location->offset, &symbol))
		symbol = (struct symbol){ 0 };
	frame->symbol = keep_name(stacks, symbol.name);
	frame->offset = location->offset - symbol.start;
}

static u32 add_frame(struct stacks *stacks, struct frame frame)
{
	struct frame_key key = { frame.file, frame.symbol,  frame.function,
				 frame.line, frame.inlined, frame.offset };
	u32 id = intern(&stacks->frame_keys, &key, sizeof(key));

	if (id == stacks->frames.count)
		vec_push(&stacks->frames, arena_copy(&stacks->arena, &frame, sizeof(frame)));
	return id;
}

static struct id_list name_location(struct stacks *stacks, const struct location_entry *entry)
{
	const struct location *location = &entry->location;
	struct source_frame alone = { 0 };
	struct frame frame = { 0 };
	const struct source_frame *source = NULL;
	struct symbol symbol;
	size_t count = 0;
	u32 *ids;

	if ((location->binary && stacks->details & DETAIL_LINES) ||
	    binary_is_language(location->binary))
		count = binary_source(location->binary, location->offset, &source);
	if (count && !(stacks->details & DETAIL_INLINES)) {
		source += count - 1;
		count = 1;
	} else if (!count) {
		if (location->binary && binary_symbol(location->binary, location->offset, &symbol))
			alone.function = symbol.name;
		source = &alone;
		count = 1;
	}
	if (location->binary && stacks->details & DETAIL_OFFSETS)
		find_offset(stacks, location, &frame);
	ids = arena_alloc(&stacks->current.arena, count * sizeof(*ids));
	for (size_t i = 0; i < count; i++) {
		struct function label = { .name = entry->label, .dso = "", .kind = FRAME_LABEL };

		frame.function = entry->label ? add_function(stacks, label, NULL)
					      : function_at(stacks, location, &source[i]);
		frame.file =
			stacks->details & DETAIL_LINES ? keep_name(stacks, source[i].file) : NULL;
		frame.line = stacks->details & DETAIL_LINES ? source[i].line : 0;
		frame.inlined = i + 1 < count;
		ids[i] = add_frame(stacks, frame);
	}
	return (struct id_list){ ids, (u32)count };
}

struct id_list location_frames(struct stacks *stacks, u32 location)
{
	struct location_entry *entry = stacks->current.locations.items[location];

	if (unlikely(!entry->frames.count))
		entry->frames = name_location(stacks, entry);
	return entry->frames;
}

static struct id_list name_stack(struct stacks *stacks, u32 stack)
{
	struct id_list locations = stack_locations(stacks, stack);
	bool cut = stack_cut_reason(stacks, stack) != STACK_WHOLE;

	stacks->scratch.count = 0;
	for (u32 i = 0; i < locations.count; i++)
		append_ids(stacks, location_frames(stacks, locations.ids[i]));
	if (cut || !locations.count)
		append_ids(stacks,
			   location_frames(stacks, stacks_label(stacks, cut ? "[truncated]"
									    : "[no stack]")));
	return (struct id_list){ arena_copy(&stacks->current.arena, stacks->scratch.items,
					    stacks->scratch.count * sizeof(u32)),
				 (u32)stacks->scratch.count };
}

struct id_list stack_frames(struct stacks *stacks, u32 stack)
{
	struct generation *current = &stacks->current;

	if (unlikely(stack >= current->frames.count))
		vec_resize(&current->frames, stacks_count(stacks));
	if (unlikely(!current->frames.items[stack].count))
		current->frames.items[stack] = name_stack(stacks, stack);
	return current->frames.items[stack];
}

u32 stack_leaf(struct stacks *stacks, u32 stack)
{
	struct id_list locations = stack_locations(stacks, stack);

	return (locations.count ? location_frames(stacks, locations.ids[0])
				: stack_frames(stacks, stack))
		.ids[0];
}

/* Most stacks only lose frames at their outer end, and need no list of their own. */
static struct id_list trim_stack(struct stacks *stacks, u32 stack)
{
	struct id_list frames = stack_frames(stacks, stack);

	stacks->scratch.count = 0;
	append_ids(stacks, frames);
	frames.count = trim_frames(stacks, stacks->scratch.items, frames.count);
	if (memcmp(frames.ids, stacks->scratch.items, frames.count * sizeof(u32)) != 0)
		frames.ids = arena_copy(&stacks->current.arena, stacks->scratch.items,
					frames.count * sizeof(u32));
	return frames;
}

struct id_list stack_shown_frames(struct stacks *stacks, u32 stack)
{
	struct generation *current = &stacks->current;

	if (!stacks->trims)
		return stack_frames(stacks, stack);
	if (unlikely(stack >= current->trimmed.count))
		vec_resize(&current->trimmed, stacks_count(stacks));
	if (unlikely(!current->trimmed.items[stack].count))
		current->trimmed.items[stack] = trim_stack(stacks, stack);
	return current->trimmed.items[stack];
}

u32 stack_shown_leaf(struct stacks *stacks, u32 stack)
{
	u32 leaf = stack_leaf(stacks, stack);

	/* This saves a flat report from naming the callers. */
	if (frame_function(stacks, leaf)->trim_class == TRIM_NEVER)
		return leaf;
	return stack_shown_frames(stacks, stack).ids[0];
}

static u32 find_caller(struct stacks *stacks, struct id_list locations, bool of_language)
{
	for (u32 i = 0; i < locations.count; i++) {
		const struct location *location = stacks_location(stacks, locations.ids[i]);
		struct id_list frames = { 0 };

		if (of_language ? binary_is_language(location->binary) : !location->kernel)
			frames = location_frames(stacks, locations.ids[i]);
		for (u32 j = 0; j < frames.count; j++)
			if (frame_function(stacks, frames.ids[j])->kind == FRAME_USER)
				return frames.ids[j];
	}
	return NO_FRAME;
}

/* To a program in Python or Java, a native library such as SQLite is part of the runtime. */
u32 stack_caller(struct stacks *stacks, u32 stack)
{
	struct id_list locations = stack_locations(stacks, stack);
	u32 frame = find_caller(stacks, locations, true);

	return frame != NO_FRAME ? frame : find_caller(stacks, locations, false);
}

const struct location *stacks_location(const struct stacks *stacks, u32 location)
{
	return &stacks->current.locations.items[location]->location;
}

const struct frame *stacks_frame(const struct stacks *stacks, u32 frame)
{
	return stacks->frames.items[frame];
}

const struct function *stacks_function(const struct stacks *stacks, u32 function)
{
	return stacks->functions.items[function];
}

u32 stacks_frame_count(const struct stacks *stacks)
{
	return (u32)stacks->frames.count;
}

u32 stacks_function_count(const struct stacks *stacks)
{
	return (u32)stacks->functions.count;
}

void stacks_renew(struct stacks *stacks)
{
	generation_release(&stacks->old);
	stacks->old = stacks->current;
	stacks->current = (struct generation){ 0 };
	stacks_add(stacks, NULL, 0, STACK_WHOLE);
}

static u32 carry_location(struct stacks *stacks, u32 old_location)
{
	struct location_entry *old = stacks->old.locations.items[old_location], *entry;
	const struct location_key *key = intern_data(&stacks->old.location_keys, old_location);

	if (old->carried_as)
		return old->carried_as - 1;
	old->carried_as = add_location(stacks, *key) + 1;
	entry = stacks->current.locations.items[old->carried_as - 1];
	if (!entry->frames.count && old->frames.count)
		entry->frames =
			(struct id_list){ arena_copy(&stacks->current.arena, old->frames.ids,
						     old->frames.count * sizeof(u32)),
					  old->frames.count };
	return old->carried_as - 1;
}

u32 stacks_carry(struct stacks *stacks, u32 old_stack)
{
	const u32 *key = intern_data(&stacks->old.stacks, old_stack);
	size_t count = intern_size(&stacks->old.stacks, old_stack) / sizeof(u32) - 1;

	stacks->scratch.count = 0;
	for (size_t i = 0; i < count; i++)
		vec_push(&stacks->scratch, carry_location(stacks, key[i]));
	return finish_stack(stacks, (struct id_list){ 0 }, key[count]);
}

void stacks_drop_old(struct stacks *stacks)
{
	generation_release(&stacks->old);
}

bool stacks_mark_places(const struct stacks *stacks)
{
	vec_for_each(entry, &stacks->current.locations)
		if ((*entry)->location.binary)
			binary_mark_place((*entry)->location.binary, (*entry)->location.offset);
	return stacks->details & DETAIL_LINES;
}
