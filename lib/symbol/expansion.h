/* A compressed ELF section, which a thread of its own expands if it is large. */
#pragma once

#include "tpprof/base/outbuf.h"

struct expansion;

/* @packed is a zlib or zstd stream. It is copied, since the file may change under its mapping. */
struct expansion *expansion_start(const void *packed, size_t size, size_t limit);
/* Waits for it. NULL if the stream is damaged or exceeds the limit; the bytes are borrowed. */
const struct outbuf *expansion_finish(struct expansion *expansion);
void expansion_free(struct expansion *expansion);
