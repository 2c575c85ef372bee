/* Compression for formats that want it. */
#pragma once

#include "tpprof/base/outbuf.h"

/* Writes @size bytes to @out as one gzip member. */
MUST_CHECK struct error *write_gzip(struct outbuf *out, const void *data, size_t size);
