/* gzip through zlib. */
#include "gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK (64 * KIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define LEVEL 3

struct error *write_gzip(struct outbuf *out, const void *data, size_t size)
{
	z_stream stream = { .next_in = data };
	int status = deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
				  Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		if (!stream.avail_in) {
			stream.avail_in = (uInt)MIN(size, CHUNK);
			size -= stream.avail_in;
		}
		stream.next_out = (Bytef *)out_reserve(out, CHUNK);
		stream.avail_out = CHUNK;
		status = deflate(&stream, size ? Z_NO_FLUSH : Z_FINISH);
		out->size += CHUNK - stream.avail_out;
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END ? NULL : error_new("cannot compress: %s", zError(status));
}
