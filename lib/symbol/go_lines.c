/* Files, lines and inlined calls from Go's own table, for a program that has no DWARF. */
#include "go_table.h"
#include "segments.h"

#define INLINING_MAX 128
#define INLINED_CALL_TABLE 2 /* among a function's tables of values by pc */
#define INLINED_CALL_DATA 3  /* among its other data */
#define ABSENT UINT32_MAX

/* The word of the runtime's moduledata that says where the functions' other data begins. */
#define MODULE_DATA_1_18 38
#define MODULE_DATA_1_20 40

struct go_lines {
	const struct image *image;
	struct intern_table *strings;
	struct go_table table;
	u64 function_data; /* 0 if unknown */
	struct source_frame frames[INLINING_MAX];
};

struct go_function {
	u64 start, size;
	u32 name, files, lines, unit, first_line;
	u32 call_table, calls; /* for inlined calls: which is at each pc, and their descriptions */
};

/* The moduledata begins with pointers to the table and to its names. */
static u64 find_function_data(const struct image *image, const struct go_table *table)
{
	u64 word = table->magic == MAGIC_1_18 ? MODULE_DATA_1_18 : MODULE_DATA_1_20;

	vec_for_each(load, &image->loads) {
		u64 address = ALIGN_UP(load->p_vaddr, table->word_size);
		struct cursor data = image_bytes_at(image, address);

		for (; load->p_flags & PF_W && data.left; address += table->word_size)
			if (image_take_word(image, &data) == table->address &&
			    image_pointer_at(image, address + table->word_size) ==
				    table->address + table->header[NAMES_OFFSET])
				return image_pointer_at(image, address + word * table->word_size);
	}
	return 0;
}

struct go_lines *go_lines_new(const struct image *image, struct intern_table *strings)
{
	struct go_lines lines = { .image = image, .strings = strings };

	if (!go_find_table(image, &lines.table))
		return NULL;
	lines.function_data = find_function_data(image, &lines.table);
	return mem_dup(&lines, sizeof(lines));
}

static struct cursor part(const struct go_table *table, int which, u64 offset)
{
	return skipping(skipping(table->bytes, table->header[which]), offset);
}

static u32 word_in(struct cursor words, u64 index)
{
	words = skipping(words, index * sizeof(u32));
	return cursor_u32(&words);
}

static bool find_function(const struct go_table *table, u64 address, struct go_function *function)
{
	struct cursor index = part(table, FUNCTIONS_OFFSET, 0), in;
	u64 offset = address - table->header[TEXT_START];
	u64 low = 0, high = table->header[FUNCTION_COUNT];
	u32 table_count, data_count;

	while (high - low > 1)
		*(word_in(index, (low + high) / 2 * 2) <= offset ? &low : &high) = (low + high) / 2;
	function->start = table->header[TEXT_START] + word_in(index, 2 * low);
	function->size = word_in(index, 2 * high) - word_in(index, 2 * low);
	in = skipping(index, word_in(index, 2 * low + 1) + sizeof(u32));
	function->name = cursor_u32(&in);
	in = skipping(in, 3 * sizeof(u32)); /* about arguments, defers and the stack pointer */
	function->files = cursor_u32(&in);
	function->lines = cursor_u32(&in);
	table_count = cursor_u32(&in);
	function->unit = cursor_u32(&in);
	function->first_line = table->magic == MAGIC_1_18 ? 0 : cursor_u32(&in);
	in = skipping(in, 3);
	data_count = cursor_u8(&in);
	function->call_table =
		table_count > INLINED_CALL_TABLE ? word_in(in, INLINED_CALL_TABLE) : 0;
	function->calls = data_count > INLINED_CALL_DATA
				  ? word_in(in, (u64)table_count + INLINED_CALL_DATA)
				  : ABSENT;
	return !in.overrun && address - function->start < function->size;
}

/* A table is pairs of changes, to the value and to the pc. -1 where it has no value. */
static s32 value_at(const struct go_table *table, u32 which, u64 offset)
{
	struct cursor in = part(table, LINES_OFFSET, which);
	u32 value = UINT32_MAX;

	for (u64 end = 0; which && !in.overrun;) {
		u32 change = (u32)cursor_leb128(&in);

		if (!change && end)
			break;
		value += change >> 1 ^ -(change & 1);
		end += cursor_leb128(&in) * table->instruction_size;
		if (offset < end)
			return (s32)value;
	}
	return -1;
}

/* NULL unless a string begins there, which also shows that the right data has been found. */
static const char *string_at(struct go_lines *lines, int which, u32 offset)
{
	struct cursor in = part(&lines->table, which, offset ? offset - 1 : 0);
	const char *text = offset && cursor_u8(&in) ? "" : cursor_string(&in);

	return in.overrun || !*text ? NULL : intern_string(lines->strings, text);
}

static struct source_frame position_at(struct go_lines *lines, const struct go_function *function,
				       u64 offset)
{
	const struct go_table *table = &lines->table;
	s32 file = value_at(table, function->files, offset);
	s32 line = value_at(table, function->lines, offset);
	u32 name = word_in(part(table, UNITS_OFFSET, 0), (u64)function->unit + (u32)file);

	return (struct source_frame){ .file = file < 0 ? NULL
						       : string_at(lines, FILES_OFFSET, name),
				      .line = (u32)MAX(line, 0) };
}

/* Each inlined call names an instruction that has the position of the call in its caller. */
size_t go_lines_find(struct go_lines *lines, u64 address, struct source_frame **frames)
{
	bool is_old = lines->table.magic == MAGIC_1_18;
	struct go_function function;
	u64 offset;

	*frames = lines->frames;
	if (!find_function(&lines->table, address, &function))
		return 0;
	offset = address - function.start;
	for (size_t count = 0; count < INLINING_MAX && offset < function.size; count++) {
		s32 index = value_at(&lines->table, function.call_table, offset);
		struct source_frame *frame = &lines->frames[count];
		struct cursor call;

		*frame = position_at(lines, &function, offset);
		if (index < 0) {
			frame->function = string_at(lines, NAMES_OFFSET, function.name);
			frame->first_line = function.first_line;
			return count + 1;
		}
		if (!lines->function_data || function.calls == ABSENT)
			break;
		call = skipping(image_bytes_at(lines->image, lines->function_data + function.calls),
				is_old ? (u64)index * 20 + 12 : (u64)index * 16 + 4);
		frame->function = string_at(lines, NAMES_OFFSET, cursor_u32(&call));
		offset = cursor_u32(&call);
		frame->first_line = is_old ? 0 : cursor_u32(&call);
		if (!frame->function || call.overrun)
			break;
	}
	return 0;
}
