/* Parses the lines of a perf map. */
#include "perf_map.h"

#include <ctype.h>

#include "demangle.h"
#include "tpprof/base/words.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* False if @line is neither blank nor an entry. */
static bool add_line(struct jit_code *code, const char *line)
{
	struct jit_function function = { .arrival.timing = JIT_WATCHED };
	size_t length;

	line = skip_prefix(line, BYTE_ORDER_MARK) ?: line;
	line += strspn(line, " \t\r");
	if (!*line)
		return true;
	if (!take_hex(&line, &function.start) || !take_hex(&line, &function.size))
		return false;
	for (length = strlen(line); length && isspace((u8)line[length - 1]);)
		length--;
	if (!length)
		return false;
	function.name = arena_copy(&code->arena, line, MIN(length, NAME_LENGTH_MAX + 1));
	function.serial = (u32)code->functions.count;
	jit_code_add(code, &function);
	return true;
}

static struct map_ending ending_at(int fd, u64 position)
{
	struct map_ending ending = { 0 };
	size_t size = MIN(position, sizeof(ending.bytes));

	if (size && pread(fd, ending.bytes, size, (off_t)(position - size)) < 0)
		return (struct map_ending){ 0 };
	return ending;
}

/* A runtime that writes its map on request starts it afresh each time. */
static bool was_rewritten(const struct perf_map *map, int fd, const struct stat *status)
{
	struct map_ending now = ending_at(fd, map->reader.position);

	return map->reader.position &&
	       (status->st_ino != map->inode || memcmp(&now, &map->ending, sizeof(now)) != 0);
}

void perf_map_read(struct perf_map *map, const struct jit_look *look, const struct stat *status)
{
	bool rewritten = was_rewritten(map, look->fd, status);
	size_t first = look->code->functions.count;
	u64 before;
	const char *line;

	if (rewritten)
		line_reader_release(&map->reader);
	map->inode = status->st_ino;
	before = map->reader.position;
	if ((u64)status->st_size > before)
		while ((line = line_reader_next(&map->reader, look->fd)))
			map->bad_lines += !add_line(look->code, line);
	if (map->reader.position != before)
		map->ending = ending_at(look->fd, map->reader.position);
	/* Until the writer has gone, a line without an ending may be only a part of one. */
	line = line_reader_rest(&map->reader);
	if (look->is_last)
		map->bad_lines += !add_line(look->code, line);
	jit_file_stamp(&map->file, look, first,
		       map->reader.position - (look->is_last ? 0 : strlen(line)), rewritten);
}
