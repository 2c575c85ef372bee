/*
 * A file's text: the bytes of its executable segments. The path of a mapping does not tell whether
 * it holds such code. A JIT may keep its code in a file, and a program may move its text to
 * anonymous memory or to huge pages. These functions look at the bytes themselves.
 */
#pragma once

#include "tpprof/symbol/binary.h"

enum finding {
	FOUND_NOTHING, /* there was no way to tell */
	FOUND_YES,
	FOUND_NO,
};

/* Whether any of @size bytes from @offset are text. Never FOUND_NO for a Windows program. */
enum finding binary_has_text(struct binary *binary, u64 offset, u64 size);

/* Addresses of a process at which a file's text would lie. */
struct text_range {
	struct binary *binary;
	u64 start, end;
	u64 bias; /* an address less this is its offset in the file */
};

/* Sets the bias of the text, given that the byte at @offset of the file is loaded at @address. */
bool text_range_locate(struct text_range *range, u64 address, u64 offset);
/* Narrows @range to the text. False if none is left. */
bool text_range_clip(struct text_range *range);
/* Whether the live process @pid has the file's bytes there. */
enum finding text_range_is_in(const struct text_range *range, s32 pid);
/* Adds a notice that @range is named from its file without that check. */
void text_range_tell_unchecked(const struct text_range *range);

/* Whether @program is one, and @binary is the same or a library that it cannot unload. */
bool binary_stays_loaded(struct binary *binary, struct binary *program);
