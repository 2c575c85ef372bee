/* The segments of --last. */
#include "window.h"

#include <zstd.h>

#define SEGMENTS 10
#define SEGMENT_TIME_MIN (50 * NSEC_PER_MSEC)

struct window_piece {
	void *compressed;
	size_t size, plain_size;
	bool describes_start;
};

struct segment {
	struct window_start start;
	VEC(struct window_piece) pieces;
	u64 size, size_of_start;
};

struct window {
	u64 length, size_max, size;
	VEC(struct segment) segments; /* the oldest first; never empty */
	ZSTD_CCtx *compressor;
	VEC(u8) scratch;
};

struct window *window_new(u64 length, u64 size_max)
{
	struct window *window = mem_new(struct window);

	window->length = length;
	window->size_max = size_max;
	window->compressor = ZSTD_createCCtx();
	if (!window->compressor)
		out_of_memory();
	vec_resize(&window->segments, 1);
	return window;
}

static void drop_oldest(struct window *window)
{
	struct segment *oldest = window->segments.items;

	window->size -= oldest->size;
	vec_for_each(piece, &oldest->pieces)
		free(piece->compressed);
	vec_release(&oldest->pieces);
	memmove(oldest, oldest + 1, --window->segments.count * sizeof(*oldest));
}

void window_free(struct window *window)
{
	if (!window)
		return;
	while (window->segments.count)
		drop_oldest(window);
	vec_release(&window->segments);
	vec_release(&window->scratch);
	ZSTD_freeCCtx(window->compressor);
	free(window);
}

void window_append(struct window *window, const struct outbuf *records, bool describe_start)
{
	struct window_piece piece = { .plain_size = records->size,
				      .describes_start = describe_start };
	struct segment *segment = &vec_last(&window->segments);
	size_t room = ZSTD_compressBound(records->size);

	vec_reserve(&window->scratch, room);
	piece.size = ZSTD_compressCCtx(window->compressor, window->scratch.items, room,
				       records->data, records->size, 1);
	if (ZSTD_isError(piece.size))
		out_of_memory();
	piece.compressed = memcpy(mem_array(1, piece.size), window->scratch.items, piece.size);
	vec_push(&segment->pieces, piece);
	segment->size += piece.size;
	segment->size_of_start += describe_start ? piece.size : 0;
	window->size += piece.size;
	while (window->size > window->size_max && window->segments.count > 1) {
		drop_oldest(window);
		window->segments.items->start.is_short = true;
	}
}

void window_set_first_time(struct window *window, u64 time)
{
	window->segments.items->start.time = time;
}

bool window_wants_segment(const struct window *window, u64 time)
{
	const struct segment *segment = &vec_last(&window->segments);

	return segment->start.time && time > segment->start.time &&
	       (time - segment->start.time >= MAX(window->length / SEGMENTS, SEGMENT_TIME_MIN) ||
		segment->size - segment->size_of_start >= window->size_max / SEGMENTS);
}

struct window_start window_start(struct window *window, u64 time)
{
	struct window_start start;

	while (window->segments.count > 1 &&
	       time - MIN(window->segments.items[1].start.time, time) >= window->length)
		drop_oldest(window);
	start = window->segments.items->start;
	start.is_short &= time - MIN(start.time, time) < window->length;
	return start;
}

void window_begin_segment(struct window *window, u64 time, const struct recorder_progress *progress)
{
	vec_push(&window->segments, (struct segment){ .start = { time, *progress, false } });
	window_start(window, time);
}

static struct error *write_piece(const struct window_piece *piece, struct writer *writer)
{
	AUTO_FREE void *plain = mem_array(1, piece->plain_size);

	if (ZSTD_decompress(plain, piece->plain_size, piece->compressed, piece->size) !=
	    piece->plain_size)
		return error_new("cannot decompress the records that were kept in memory");
	return writer_append(writer, plain, piece->plain_size);
}

struct error *window_write(const struct window *window, struct writer *writer)
{
	struct error *error = NULL;

	vec_for_each(segment, &window->segments)
		vec_for_each(piece, &segment->pieces)
			if (!error &&
			    (!piece->describes_start || segment == window->segments.items))
				error = write_piece(piece, writer);
	return error;
}
