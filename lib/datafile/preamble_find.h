/*
 * Finding a preamble in a file. A finished file has one after its header, and a copy at its very
 * end, which can therefore be found even when nothing is left of the header.
 */
#pragma once

#include "lib/datafile/input.h"

/* Leaves an intact preamble in @bytes, if there is one at @offset. */
bool preamble_load(const struct file_input *input, u64 offset, struct outbuf *bytes);
/* Likewise for the copy, wherever it is. Returns where it ends, or 0. */
u64 preamble_find_copy(const struct file_input *input, struct outbuf *bytes);

/* Whether perf's magic number is at @offset, as when two recordings were concatenated. */
bool recording_starts_at(const struct file_input *input, u64 offset);
