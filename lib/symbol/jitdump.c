/* Parses the records of a jitdump. */
#include "jitdump.h"

#include "demangle.h"
#include "tpprof/base/cursor.h"
#include "tpprof/base/units.h"

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define FLAG_COUNTS_CYCLES 1
#define PREFIX_SIZE 16
#define FUNCTION_RECORD_READ (64 + NAME_LENGTH_MAX) /* the machine code is not needed */
#define LINES_RECORD_MAX (4 * MIB)
#define LINE_ENTRY_SIZE_MIN 17
#define SAME_FILE "\xff"

/* V8 fills the header's padding, and moves each line by the ELF header that perf inject adds. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_SHIFT 64

enum {
	CODE_LOAD,
	CODE_MOVE,
	CODE_DEBUG_INFO,
};

struct dump_reader {
	struct jitdump *dump;
	const struct jit_look *look;
	struct intern_table *strings;
	VEC(u8) buffer;
};

struct pending_lines {
	u32 count;
	struct jit_line lines[];
};

/* It is shorter than @size if the file is. */
static struct cursor read_bytes(struct dump_reader *reader, u64 position, size_t size)
{
	ssize_t count;

	vec_reserve(&reader->buffer, size);
	count = pread(reader->look->fd, reader->buffer.items, size, (off_t)position);
	return (struct cursor){ reader->buffer.items, (size_t)MAX(count, 0),
				.swap = reader->dump->swap };
}

/* False if it is not a jitdump's. Leaves the position at 0 if it has not been written yet. */
static bool read_header(struct dump_reader *reader)
{
	struct cursor header = read_bytes(reader, 0, HEADER_SIZE);
	struct jitdump *dump = reader->dump;
	u32 magic, size;

	if (header.left < HEADER_SIZE || !(magic = cursor_u32(&header)))
		return true;
	dump->swap = header.swap = magic == __builtin_bswap32(MAGIC);
	cursor_u32(&header); /* the version: 1 and 2 are alike */
	size = cursor_u32(&header);
	cursor_u32(&header); /* the machine */
	dump->from_v8 = cursor_u32(&header) == V8_PADDING;
	cursor_bytes(&header, sizeof(u32) + sizeof(u64)); /* the pid and the time */
	dump->counts_cycles = cursor_u64(&header) & FLAG_COUNTS_CYCLES;
	if ((magic != MAGIC && !dump->swap) || size < HEADER_SIZE)
		return false;
	dump->position = size;
	return true;
}

/* A time from another clock is no use: then the record is timed like a line of a perf map. */
static struct jit_arrival arrival_at(const struct dump_reader *reader, u64 stamp)
{
	const struct jitdump *dump = reader->dump;
	u64 time = stamp - (u64)dump->clock_offset;

	if (!stamp || dump->counts_cycles || !dump->same_clock || time < dump->earliest ||
	    (reader->look->live && time > monotonic_now()))
		return (struct jit_arrival){ .timing = JIT_WATCHED };
	return (struct jit_arrival){ JIT_TIMED, time, time, time };
}

/* Some versions of V8 write garbage for file names, and then the whole table is left out. */
static void read_lines(struct dump_reader *reader, struct cursor body)
{
	u64 start = cursor_u64(&body), count = cursor_u64(&body), lowest = UINT32_MAX;
	struct pending_lines *table;
	const char *file = NULL;

	map_remove(&reader->dump->pending, start);
	if (!count || count > body.left / LINE_ENTRY_SIZE_MIN)
		return;
	table = arena_alloc(&reader->look->code->arena,
			    sizeof(*table) + count * sizeof(*table->lines));
	for (; table->count < count; table->count++) {
		u64 offset = cursor_u64(&body) - start;
		u32 line = cursor_u32(&body);
		const char *name;

		cursor_u32(&body); /* a column or a discriminator */
		name = cursor_string(&body);
		if (body.overrun || offset > UINT32_MAX || !*name)
			return;
		if (!file || strcmp(name, SAME_FILE) != 0)
			file = intern_name(reader->strings, name, strlen(name));
		table->lines[table->count] = (struct jit_line){ (u32)offset, line, file };
		lowest = MIN(lowest, offset);
	}
	for (u32 i = 0; reader->dump->from_v8 && lowest >= V8_LINE_SHIFT && i < count; i++)
		table->lines[i].offset -= V8_LINE_SHIFT;
	map_insert(&reader->dump->pending, start)->pointer = table;
}

static void add_function(struct dump_reader *reader, struct jit_function function, u64 index)
{
	struct jit_code *code = reader->look->code;

	function.serial = (u32)code->functions.count;
	function.queued = false;
	jit_code_add(code, &function);
	if (function.name && code->functions.count > function.serial)
		map_insert(&reader->dump->by_index, index)->number = code->functions.count;
}

static void read_load(struct dump_reader *reader, struct cursor body, struct jit_arrival arrival)
{
	struct jit_function function = { .arrival = arrival };
	const struct pending_lines *table;
	size_t length;
	u64 index;

	cursor_bytes(&body, 2 * sizeof(u32) + sizeof(u64)); /* pid, tid and the address once more */
	function.start = cursor_u64(&body);
	function.size = cursor_u64(&body);
	index = cursor_u64(&body);
	if (!body.left)
		return;
	length = strnlen((const char *)body.at, body.left);
	function.name = length ? arena_copy(&reader->look->code->arena, body.at, length) : NULL;
	table = map_get(&reader->dump->pending, function.start);
	if (table) {
		function.lines = table->lines;
		function.line_count = table->count;
		map_remove(&reader->dump->pending, function.start);
	}
	add_function(reader, function, index);
}

static void read_move(struct dump_reader *reader, struct cursor body, struct jit_arrival arrival)
{
	struct jit_function gap = { .arrival = arrival }, moved = gap;
	const struct map_slot *known;
	u64 start, index;

	cursor_bytes(&body, 2 * sizeof(u32) + sizeof(u64));
	gap.start = cursor_u64(&body);
	start = cursor_u64(&body);
	gap.size = cursor_u64(&body);
	index = cursor_u64(&body);
	if (body.overrun)
		return;
	known = map_find(&reader->dump->by_index, index);
	if (known && reader->look->code->functions.items[known->number - 1].start == gap.start)
		moved = reader->look->code->functions.items[known->number - 1];
	moved.start = start;
	moved.size = gap.size;
	moved.arrival = arrival;
	add_function(reader, gap, index);
	add_function(reader, moved, index);
}

/* Stops before a record that is not all there yet. False at one that is damaged. */
static bool read_records(struct dump_reader *reader, u64 file_size)
{
	struct jitdump *dump = reader->dump;

	while (dump->position && dump->position + PREFIX_SIZE <= file_size) {
		struct cursor prefix = read_bytes(reader, dump->position, PREFIX_SIZE);
		u32 type = cursor_u32(&prefix), size = cursor_u32(&prefix);
		struct jit_arrival arrival = arrival_at(reader, cursor_u64(&prefix));
		u64 body = dump->position + PREFIX_SIZE;

		/* Zeroes are room that the runtime has made for later. */
		if ((!type && !size) || size > file_size - dump->position)
			return true;
		if (size < PREFIX_SIZE)
			return false;
		dump->position += size;
		size -= PREFIX_SIZE;
		if (type == CODE_DEBUG_INFO && size <= LINES_RECORD_MAX)
			read_lines(reader, read_bytes(reader, body, size));
		else if (type == CODE_LOAD || type == CODE_MOVE)
			(type == CODE_LOAD ? read_load : read_move)(
				reader, read_bytes(reader, body, MIN(size, FUNCTION_RECORD_READ)),
				arrival);
	}
	return true;
}

struct error *jitdump_read(struct jitdump *dump, const struct jit_look *look,
			   struct intern_table *strings)
{
	struct dump_reader reader = { .dump = dump, .look = look, .strings = strings };
	size_t first = look->code->functions.count;
	struct error *error = NULL;
	struct stat status = { 0 };

	if (fstat(look->fd, &status) || (!dump->position && !read_header(&reader)))
		error = error_new("%s is not a jitdump", look->path);
	else if (!read_records(&reader, (u64)status.st_size))
		error = error_new(
			"%s is damaged at byte %llu, and the functions after that have no "
			"names",
			look->path, dump->position);
	else if (look->is_last && !dump->position)
		error = error_new("%s is empty", look->path);
	else if (look->is_last && dump->position < (u64)status.st_size)
		error = error_new("%s ends within a record, so its last functions have no names",
				  look->path);
	jit_file_stamp(&dump->file, look, first, dump->position, false);
	vec_release(&reader.buffer);
	return error;
}

void jitdump_release(struct jitdump *dump)
{
	map_release(&dump->by_index);
	map_release(&dump->pending);
}
