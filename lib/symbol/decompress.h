/* Compressed ELF files and sections. */
#pragma once

#include "tpprof/base/outbuf.h"

/* Whether @data starts as an xz, zstd or gzip stream does. */
bool is_compressed(const void *data, size_t size);
/* Appends to a memory buffer. False if the stream is damaged or holds more than @limit bytes. */
bool decompress(const void *data, size_t size, size_t limit, struct outbuf *out);
/* The same for the contents of an ELF section, which may also be a bare zlib stream. */
bool decompress_section(const void *data, size_t size, size_t limit, struct outbuf *out);
