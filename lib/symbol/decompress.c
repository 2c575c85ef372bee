/* Whole xz, zstd and gzip streams. Memory follows the real output, never a size that is claimed. */
#include "decompress.h"

#define ZLIB_CONST
#include <limits.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#define STEP (256 * KIB)
#define XZ_MEMORY_MAX (256 * MIB)
#define GZIP_OR_ZLIB (MAX_WBITS + 32)

static bool decompress_xz(const void *data, size_t size, size_t limit, struct outbuf *out)
{
	lzma_stream stream = { .next_in = data, .avail_in = size };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);

	while (status == LZMA_OK && out->size <= limit) {
		stream.next_out = (u8 *)out_reserve(out, STEP);
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		out->size += STEP - stream.avail_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static bool decompress_zstd(const void *data, size_t size, size_t limit, struct outbuf *out)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer from = { data, size, 0 };
	bool done = false;

	if (!stream)
		out_of_memory();
	while (!done && out->size <= limit) {
		ZSTD_outBuffer to = { out_reserve(out, STEP), STEP, 0 };
		size_t pending = ZSTD_decompressStream(stream, &to, &from);

		out->size += to.pos;
		done = !pending && from.pos == size;
		if (ZSTD_isError(pending) || (from.pos == size && !to.pos))
			break;
	}
	ZSTD_freeDStream(stream);
	return done;
}

static bool decompress_gzip(const void *data, size_t size, size_t limit, struct outbuf *out)
{
	z_stream stream = { .next_in = data, .avail_in = (uInt)MIN(size, UINT_MAX) };
	int status = inflateInit2(&stream, GZIP_OR_ZLIB);

	while (status == Z_OK && out->size <= limit) {
		stream.next_out = (u8 *)out_reserve(out, STEP);
		stream.avail_out = STEP;
		status = inflate(&stream, Z_NO_FLUSH);
		out->size += STEP - stream.avail_out;
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static const struct codec {
	const char *magic;
	bool (*decompress)(const void *data, size_t size, size_t limit, struct outbuf *out);
} codecs[] = {
	{ "\3757zXZ", decompress_xz },
	{ "\x28\xb5\x2f\xfd", decompress_zstd },
	{ "\x1f\x8b", decompress_gzip },
};

static const struct codec *codec_of(const void *data, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(codecs); i++) {
		size_t length = strlen(codecs[i].magic);

		if (size >= length && !memcmp(data, codecs[i].magic, length))
			return &codecs[i];
	}
	return NULL;
}

bool is_compressed(const void *data, size_t size)
{
	return codec_of(data, size);
}

bool decompress(const void *data, size_t size, size_t limit, struct outbuf *out)
{
	const struct codec *codec = codec_of(data, size);

	return codec && codec->decompress(data, size, limit, out) && out->size <= limit;
}

bool decompress_section(const void *data, size_t size, size_t limit, struct outbuf *out)
{
	/* A zlib stream has no magic number of its own. */
	if (is_compressed(data, size))
		return decompress(data, size, limit, out);
	return decompress_gzip(data, size, limit, out) && out->size <= limit;
}
