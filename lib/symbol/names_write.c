/* Writes the names that a recording carries. Each record stands alone, so damage costs only it. */
#include "jit.h"
#include "names.h"

/* Well inside a block of the recording, even if it does not compress. */
#define RECORD_SIZE_WANTED (16 * KIB)
#define RECORD_SIZE_LIMIT (48 * KIB)
#define PROBLEM_LENGTH_MAX (12 * KIB)
/* Reading more would hold up the samples, and the end of a short recording. */
#define CARRIED_DWARF_MAX (8 * MIB)

struct names_writer {
	struct outbuf *out;
	struct binary *binary;
	size_t start;       /* of the open record */
	struct map strings; /* from an interned string to its number in that record */
};

static void put_number(struct outbuf *out, u64 value)
{
	for (; value > 0x7f; value >>= 7)
		out_char(out, (char)(value | 0x80));
	out_char(out, (char)value);
}

static void put_name(struct names_writer *writer, const char *text)
{
	struct map_slot *slot = text ? map_insert(&writer->strings, (uintptr_t)text) : NULL;

	if (!slot || slot->number) {
		put_number(writer->out, slot ? slot->number : STRING_NONE);
		return;
	}
	slot->number = STRING_FIRST_INDEX + writer->strings.count - 1;
	put_number(writer->out, STRING_FOLLOWS);
	put_string(writer->out, text);
}

static void put_build_id(struct outbuf *out, const struct build_id *id)
{
	put_number(out, id->size);
	out_bytes(out, id->bytes, id->size);
}

static void begin_record(struct names_writer *writer)
{
	const struct binary *binary = writer->binary;
	const struct binary_id *id = &binary->id;
	const u64 numbers[] = { id->major,    id->minor,  id->inode,  id->generation,
				(u32)id->pid, id->compat, id->address };
	const char *problem = binary->problem;
	struct outbuf *out = writer->out;

	writer->start = record_begin(out, RECORD_NAMES, 0);
	put_u64(out, 0);
	put_number(out, NAMES_VERSION);
	put_number(out, id->kind);
	put_name(writer, id->path);
	put_name(writer, id->anchor);
	put_build_id(out, &id->build_id);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		put_number(out, numbers[i]);
	put_build_id(out, &binary->build_id);
	put_name(writer, problem && strlen(problem) <= PROBLEM_LENGTH_MAX ? problem : NULL);
}

static void end_record(struct names_writer *writer)
{
	record_end(writer->out, writer->start);
	map_release(&writer->strings);
}

static void put_place(struct names_writer *writer, const void *entry, bool with_frames)
{
	const struct place *place = entry;
	struct outbuf *out = writer->out;
	bool with_address = place->has_address && !(with_frames && place->symbol.name);
	int flags = with_frames ? ENTRY_FRAMES : writer->binary->has_lines ? ENTRY_FRAMES_LEFT : 0;

	flags |= (place->symbol.name ? ENTRY_SYMBOL : 0) | (with_address ? ENTRY_ADDRESS : 0);
	out_char(out, (char)(ENTRY_PRESENT | flags));
	put_number(out, place->offset);
	if (place->symbol.name) {
		put_name(writer, place->symbol.name);
		put_number(out, place->offset - place->symbol.start);
		put_number(out, place->symbol.size);
	}
	if (with_address)
		put_number(out, place->address - place->offset);
	if (!with_frames)
		return;
	put_number(out, place->frame_count);
	for (u32 i = 0; i < place->frame_count; i++) {
		put_name(writer, place->frames[i].function);
		put_name(writer, place->frames[i].file);
		put_number(out, place->frames[i].line);
		put_number(out, place->frames[i].first_line);
	}
}

static void put_jit_function(struct names_writer *writer, const void *entry, bool with_lines)
{
	const struct jit_function *function = entry;
	const struct jit_arrival *arrival = &function->arrival;
	u32 line_count = with_lines ? function->line_count : 0;
	const u64 numbers[] = { function->start,
				function->size,
				function->serial,
				arrival->timing,
				arrival->from,
				arrival->written - arrival->from,
				arrival->until - arrival->written };

	out_char(writer->out, ENTRY_PRESENT | ENTRY_JIT_FUNCTION);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		put_number(writer->out, numbers[i]);
	put_name(writer, function->name);
	put_number(writer->out, line_count);
	for (u32 i = 0; i < line_count; i++) {
		put_number(writer->out, function->lines[i].offset);
		put_number(writer->out, function->lines[i].line);
		put_name(writer, function->lines[i].file);
	}
}

typedef void put_entry_fn(struct names_writer *writer, const void *entry, bool with_lines);

/* On false the entry is taken back, and the record must end: its strings were numbered. */
static bool try_entry(struct names_writer *writer, put_entry_fn *put, const void *entry,
		      bool with_lines, size_t limit)
{
	size_t before = writer->out->size;

	put(writer, entry, with_lines);
	if (writer->out->size - writer->start <= limit)
		return true;
	writer->out->size = before;
	end_record(writer);
	begin_record(writer);
	return false;
}

/* Lines that are too long for any record are left out. */
static void put_entry(struct names_writer *writer, put_entry_fn *put, const void *entry,
		      bool with_lines)
{
	if (!try_entry(writer, put, entry, with_lines, RECORD_SIZE_WANTED) &&
	    !try_entry(writer, put, entry, with_lines, RECORD_SIZE_LIMIT))
		put(writer, entry, false);
}

/* Unpacking a distribution's DWARF costs more than all the rest of a short recording. */
static bool carries_lines(struct binary *binary)
{
	struct image *image;

	if (binary->id.kind != BINARY_FILE)
		return binary->id.kind == BINARY_LANGUAGE;
	image = binary->elf.lines_image ?: elf_dwarf_image(binary);
	binary->has_lines = image;
	if (!image)
		return elf_go_lines(binary);
	if (image == binary->elf.debug && binary->elf.debug_is_packaged)
		return false;
	return (binary->elf.lines || image_dwarf_size(image) <= CARRIED_DWARF_MAX) &&
	       elf_lines(binary);
}

static void write_binary(struct binary *binary, struct outbuf *out)
{
	struct names_writer writer = { .out = out, .binary = binary };
	bool with_frames = carries_lines(binary);
	struct jit_process *jit = binary->jit;

	/* First, because it may turn up a problem for the head. */
	for (size_t i = 0; i < binary->unwritten.count; i++) {
		struct place *place = binary->unwritten.items[i];

		place_find_symbol(binary, place);
		if (with_frames)
			place_find_frames(binary, place);
	}
	begin_record(&writer);
	vec_for_each(place, &binary->unwritten) {
		/* A chain that is left out is found again by its address. */
		put_entry(&writer, put_place, *place, with_frames && !(*place)->frames_problem);
		(*place)->unwritten = false;
	}
	for (size_t i = 0; jit && i < jit->unwritten.count; i++)
		put_entry(&writer, put_jit_function,
			  &jit->code.functions.items[jit->unwritten.items[i]], true);
	end_record(&writer);
	if (jit)
		jit->unwritten.count = 0;
	binary->unwritten.count = 0;
	binary->queued = false;
}

void binary_queue(struct binary *binary)
{
	if (!binary->queued)
		vec_push(&binary->owner->unwritten, binary);
	binary->queued = true;
}

void place_queue(struct binary *binary, struct place *place)
{
	if (place->unwritten)
		return;
	place->unwritten = true;
	binary_queue(binary);
	vec_push(&binary->unwritten, place);
}

void binary_note(struct binary *binary, u64 offset)
{
	struct place *place = binary_place(binary, offset);

	if (place->noted)
		return;
	place->noted = true;
	if (binary->ops->note)
		binary->ops->note(binary, place);
}

void binary_note_quietly(struct binary *binary, u64 offset)
{
	struct place *place = binary_place(binary, offset);

	place->may_lack_name |= !place->noted;
	binary_note(binary, offset);
}

void binaries_write_names(struct binaries *binaries, struct outbuf *out)
{
	jits_look(binaries);
	for (size_t i = 0; i < binaries->unwritten.count; i++)
		write_binary(binaries->unwritten.items[i], out);
	binaries->unwritten.count = 0;
}

static bool lacks_a_name(struct binary *binary)
{
	map_for_each(slot, &binary->places) {
		struct place *place = slot->pointer;

		place_find_symbol(binary, place);
		if (!place->symbol.name && !place->may_lack_name)
			return true;
	}
	return false;
}

void binary_tell_of_unnamed(struct binary *binary)
{
	if (binary->problem && lacks_a_name(binary))
		binaries_tell(binary->owner, binary->problem);
}

void binaries_tell_of_unnamed(struct binaries *binaries)
{
	vec_for_each(binary, &binaries->all)
		binary_tell_of_unnamed(*binary);
}

void binaries_forget_names(struct binaries *binaries)
{
	vec_for_each(binary, &binaries->all) {
		map_for_each(slot, &(*binary)->places) {
			struct place *place = slot->pointer;

			place->noted = place->unwritten = false;
		}
		(*binary)->unwritten.count = 0;
		(*binary)->queued = false;
		if ((*binary)->jit)
			jit_forget_noted(*binary);
	}
	binaries->unwritten.count = 0;
}
