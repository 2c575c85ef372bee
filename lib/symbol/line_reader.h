/* Lines from a file that may still be growing. Ready when zeroed. */
#pragma once

#include "tpprof/base/outbuf.h"

struct line_reader {
	struct outbuf buffer;
	size_t taken;  /* from the buffer */
	u64 position;  /* in the file, of the end of the buffer */
	bool skipping; /* the rest of a line that is too long */
};

/* The next line without its ending, until the next call; or NULL if no whole one is there yet. */
char *line_reader_next(struct line_reader *reader, int fd);
/* After that NULL: what follows the last line ending. It stays in @reader. */
const char *line_reader_rest(struct line_reader *reader);
void line_reader_release(struct line_reader *reader);

/* Steps over a hexadecimal number, with or without "0x", and the blanks that must follow it. */
bool take_hex(const char **text, u64 *value);
