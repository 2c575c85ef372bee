/* Spells out frames and stacks, and keeps the text. */
#include "ui/stack_text.h"

#include "tpprof/base/intern.h"
#include "tpprof/base/json.h"
#include "tpprof/base/words.h"
#include "tpprof/symbol/binary.h"

/* Beyond this, what was kept is thrown away, so that memory stays flat. */
#define KEPT_MAX (32 * MIB)
#define UNKNOWN "[unknown]"

struct kept_text {
	size_t size;
	char bytes[];
};

struct printed_place {
	u64 address;
	u32 location;
	u32 alone; /* not part of a stack: one frame, in the middle of a line */
};

struct stack_text {
	struct stacks *stacks;
	struct frame_style style;
	struct outbuf stack_draft, place_draft;

	struct arena kept;
	struct map by_serial, by_stack;
	struct intern_table places;
	VEC(const struct kept_text *) by_place;
};

/* One frame, ready to print. */
struct frame_view {
	u64 address;
	const char *symbol, *dso;
	const char *file;
	u32 line;
	bool has_address, has_offset, inlined;
	u64 offset;
	u64 nameless_offset; /* in @dso, of code without a symbol; else 0 */
};

struct stack_text *stack_text_new(struct stacks *stacks, const struct frame_style *style)
{
	struct stack_text *text = mem_new(struct stack_text);

	text->stacks = stacks;
	text->style = *style;
	return text;
}

void stack_text_forget(struct stack_text *text)
{
	arena_release(&text->kept);
	map_release(&text->by_serial);
	map_release(&text->by_stack);
	intern_release(&text->places);
	vec_release(&text->by_place);
}

void stack_text_free(struct stack_text *text)
{
	if (!text)
		return;
	stack_text_forget(text);
	out_release(&text->stack_draft);
	out_release(&text->place_draft);
	free(text);
}

static struct kept_text *keep(struct stack_text *text, struct outbuf *draft)
{
	struct kept_text *kept = arena_alloc(&text->kept, sizeof(*kept) + draft->size);

	kept->size = draft->size;
	memcpy(kept->bytes, out_cstr(draft), draft->size);
	draft->size = 0;
	return kept;
}

static void write_frame_json(const struct frame_view *frame, struct outbuf *out)
{
	json_open(out, NULL, '{');
	if (frame->has_address)
		json_address(out, "ip", frame->address);
	json_string(out, "sym", frame->symbol);
	json_string(out, "dso", frame->dso);
	if (frame->has_offset)
		json_u64(out, "offset", frame->offset);
	if (frame->file) {
		json_string(out, "file", frame->file);
		json_u64(out, "line", frame->line);
	}
	if (frame->inlined)
		json_bool(out, "inlined", true);
	json_close(out, '}');
}

static const char *shown_path(const struct frame_style *style, const char *path)
{
	return style->brief ? path_basename(path) : path;
}

static void write_frame_text(const struct frame_style *style, const struct frame_view *frame,
			     struct outbuf *out)
{
	if (style->address)
		out_padded(out, frame->address, 16, 16, ' ');
	if (style->symbol) {
		out_str(out, style->address ? " " : "");
		out_text(out, frame->symbol);
	}
	if (style->symbol && style->offset && frame->has_offset) {
		out_str(out, "+0x");
		out_hex(out, frame->offset);
	}
	if (style->dso) {
		out_str(out, " (");
		out_text(out, frame->inlined ? "inlined" : shown_path(style, frame->dso));
		if (style->brief && frame->nameless_offset) {
			out_str(out, "+0x");
			out_hex(out, frame->nameless_offset);
		}
		out_char(out, ')');
	}
	if (style->source_line && frame->file) {
		out_str(out, " at ");
		out_text(out, shown_path(style, frame->file));
		out_char(out, ':');
		out_u64(out, frame->line);
	}
}

static void write_frame(const struct frame_style *style, const struct frame_view *frame, bool alone,
			struct outbuf *out)
{
	if (style->json) {
		write_frame_json(frame, out);
		return;
	}
	out_char(out, alone ? ' ' : '\t');
	write_frame_text(style, frame, out);
	out_str(out, alone ? "" : "\n");
}

/* A caller's location lies within its call, but its address is the one after that. */
static void find_offset(struct replay *replay, const struct location *location,
			struct frame_view *view)
{
	struct location exact;
	struct symbol symbol;

	if (!location->binary || !binary_symbol(location->binary, location->offset, &symbol))
		return;
	if (!replay || !replay_locate(replay, view->address, location->kernel, &exact) ||
	    exact.binary != location->binary)
		exact = *location;
	view->has_offset = true;
	view->offset = exact.offset - symbol.start;
}

static void write_place(struct stack_text *text, struct replay *replay,
			const struct printed_place *place, struct outbuf *out)
{
	const struct location *location = stacks_location(text->stacks, place->location);
	struct frame_view view = { .address = place->address, .has_address = replay };
	struct id_list frames = location_frames(text->stacks, place->location);

	view.dso = location->binary ? binary_identity(location->binary)->path : UNKNOWN;
	find_offset(replay, location, &view);
	for (u32 i = place->alone && !text->style.json ? frames.count - 1 : 0; i < frames.count;
	     i++) {
		const struct frame *frame = stacks_frame(text->stacks, frames.ids[i]);
		const struct function *function = stacks_function(text->stacks, frame->function);

		view.symbol = function->unnamed ? UNKNOWN : function->name;
		view.nameless_offset = function->unnamed && location->binary ? location->offset : 0;
		view.file = frame->file;
		view.line = frame->line;
		view.inlined = frame->inlined;
		write_frame(&text->style, &view, place->alone, out);
	}
}

static const struct kept_text *place_text(struct stack_text *text, struct replay *replay,
					  struct printed_place place)
{
	u32 id = intern(&text->places, &place, sizeof(place));

	if (id == text->by_place.count) {
		write_place(text, replay, &place, &text->place_draft);
		vec_push(&text->by_place, keep(text, &text->place_draft));
	}
	return text->by_place.items[id];
}

static struct kept_text *spell_stack(struct stack_text *text, struct replay *replay, u32 stack,
				     const u64 *addresses)
{
	struct id_list locations = stack_locations(text->stacks, stack);
	struct frame_view cut = { .symbol = "[truncated]", .dso = UNKNOWN, .has_address = replay };
	struct outbuf *draft = &text->stack_draft;

	if (text->style.json)
		json_open(draft, NULL, '[');
	for (u32 i = 0; i < locations.count; i++) {
		struct printed_place place = { addresses ? addresses[i] : 0, locations.ids[i],
					       false };
		const struct kept_text *frames = place_text(text, replay, place);

		if (text->style.json && frames->size)
			json_key(draft, NULL);
		out_bytes(draft, frames->bytes, frames->size);
	}
	if (stack_cut_reason(text->stacks, stack) != STACK_WHOLE)
		write_frame(&text->style, &cut, false, draft);
	if (text->style.json)
		json_close(draft, ']');
	return keep(text, draft);
}

static void make_room(struct stack_text *text)
{
	if (unlikely(text->kept.total > KEPT_MAX))
		stack_text_forget(text);
}

static void print_kept(struct stack_text *text, struct map *cache, u64 key, struct replay *replay,
		       const struct resolved_stack *resolved, struct outbuf *out)
{
	struct kept_text *kept = map_get(cache, key);

	if (unlikely(!kept)) {
		make_room(text);
		kept = spell_stack(text, replay, resolved->stack, resolved->addresses);
		map_insert(cache, key)->pointer = kept;
	}
	out_bytes(out, kept->bytes, kept->size);
}

void print_record_stack(struct stack_text *text, struct replay *replay, struct outbuf *out)
{
	const struct resolved_stack *resolved = replay_stack(replay);

	print_kept(text, &text->by_serial, resolved->serial, replay, resolved, out);
}

void print_stack(struct stack_text *text, u32 stack, struct outbuf *out)
{
	print_kept(text, &text->by_stack, stack, NULL, &(struct resolved_stack){ .stack = stack },
		   out);
}

void print_record_place(struct stack_text *text, struct replay *replay,
			const struct replay_record *record, struct outbuf *out)
{
	u16 mode = record->sample.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct printed_place place = { .address = record->sample.ip, .alone = true };
	bool kernel = mode == PERF_RECORD_MISC_KERNEL;
	const struct kept_text *kept;
	struct location location;

	if (!replay_locate(replay, place.address, kernel, &location))
		location = (struct location){ .kernel = kernel };
	place.location = stacks_add_location(text->stacks, &location);
	make_room(text);
	kept = place_text(text, replay, place);
	if (text->style.json)
		json_open(out, NULL, '[');
	out_bytes(out, kept->bytes, kept->size);
	if (text->style.json)
		json_close(out, ']');
}
