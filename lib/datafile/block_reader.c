/* Reads tpprof's blocks, and finds the next good one after damage. */
#include <zstd.h>

#include "lib/datafile/hidden.h"
#include "lib/datafile/producer.h"

#define SIGNATURE_SIZE (sizeof(struct record) + sizeof(u32))
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"

struct block_reader {
	struct producer producer;
	struct file_input input;
	struct read_tally *tally;
	ZSTD_DCtx *zstd;
	bool finished;
	u64 sequence; /* of the block that should come next */
};

enum verdict {
	BLOCK_GOOD,
	BLOCK_BAD,
	BLOCK_INCOMPLETE, /* good as far as it goes */
};

static bool read_marker(const void *data, size_t size, struct block_marker *marker)
{
	if (size < sizeof(*marker))
		return false;
	memcpy(marker, data, sizeof(*marker));
	return record_is_hidden_as(&marker->header, HIDDEN_BLOCK) &&
	       marker->header.size == sizeof(*marker) &&
	       marker->size <= BLOCK_SIZE_MAX - sizeof(*marker);
}

static enum verdict load_compressed(struct block_reader *reader, size_t span, struct outbuf *out)
{
	size_t size, frame_size = span - sizeof(struct record);
	struct block_marker marker;
	unsigned long long stated;
	const u8 *frame;

	if (input_peek(&reader->input, span) < span)
		return BLOCK_INCOMPLETE;
	frame = input_bytes(&reader->input) + sizeof(struct record);
	stated = ZSTD_getFrameContentSize(frame, frame_size);
	if (stated > BLOCK_SIZE_MAX)
		return BLOCK_BAD;
	size = ZSTD_decompressDCtx(reader->zstd, out_reserve(out, stated), stated, frame,
				   frame_size);
	if (ZSTD_isError(size) || !read_marker(out->data, size, &marker) ||
	    marker.size != size - sizeof(marker) || marker.sequence < reader->sequence)
		return BLOCK_BAD;
	out->size = size;
	input_skip(&reader->input, span);
	return BLOCK_GOOD;
}

static enum verdict load_plain(struct block_reader *reader, struct outbuf *out)
{
	struct file_input *input = &reader->input;
	struct block_marker marker;
	size_t span;

	if (input_peek(input, sizeof(marker)) < sizeof(marker))
		return BLOCK_INCOMPLETE;
	if (!read_marker(input_bytes(input), sizeof(marker), &marker) ||
	    marker.sequence < reader->sequence)
		return BLOCK_BAD;
	span = sizeof(marker) + marker.size;
	if (input_peek(input, span) < span)
		return BLOCK_INCOMPLETE;
	if (checksum_of(input_bytes(input) + sizeof(marker), marker.size, marker.sequence) !=
	    marker.checksum)
		return BLOCK_BAD;
	input_take(input, out, span);
	return BLOCK_GOOD;
}

/* If there is a good block at the input's position, moves past it and leaves it in @out. */
static enum verdict load_block(struct block_reader *reader, struct outbuf *out)
{
	const struct record *header;

	if (input_peek(&reader->input, SIGNATURE_SIZE) < SIGNATURE_SIZE)
		return BLOCK_INCOMPLETE;
	header = (const void *)input_bytes(&reader->input);
	if (record_is_hidden_as(header, HIDDEN_BLOCK))
		return load_plain(reader, out);
	if (header->type == RECORD_COMPRESSED && !header->misc && header->size >= SIGNATURE_SIZE &&
	    !memcmp(header + 1, ZSTD_SIGNATURE, sizeof(u32)))
		return load_compressed(reader, header->size, out);
	return BLOCK_BAD;
}

static const struct record *record_in(const struct outbuf *records, size_t at)
{
	const struct record *record = (const void *)(records->data + at);
	size_t left = records->size - at;

	if (left < sizeof(*record) || record->size < sizeof(*record) || record->size > left ||
	    record->type == RECORD_AUXTRACE)
		return NULL;
	return record;
}

/* The HIDDEN_LAST_MAPPING record after the marker, or NULL. */
static const struct record *last_mapping_in(const struct chunk *chunk)
{
	const struct record *record = record_in(&chunk->records, sizeof(struct block_marker));

	return record && record_is_hidden_as(record, HIDDEN_LAST_MAPPING) &&
			       record->size >= sizeof(*record) + sizeof(u64)
		       ? record
		       : NULL;
}

/* Steps past the marker and the spare records, which it adds to @spare unless that is NULL. */
static void pass_block_head(struct chunk *chunk, struct outbuf *spare)
{
	const struct record *record = last_mapping_in(chunk);

	chunk->start = sizeof(struct block_marker) + (record ? record->size : 0);
	while ((record = record_in(&chunk->records, chunk->start)) &&
	       record_is_hidden_as(record, HIDDEN_SPARE)) {
		if (spare)
			piece_read(spare, record);
		chunk->start += record->size;
	}
}

/*
 * Puts a gap before the block's records, and with it the vital records of the last missing block.
 * Those of any others, from number @first_missing on, are gone.
 */
static void bridge_gap(struct chunk *chunk, u64 first_missing, bool previous_is_missing)
{
	const struct record *last_mapping = last_mapping_in(chunk);
	struct outbuf joined = { 0 };

	gap_encode(&joined, &(struct gap_record){ 0 });
	if (last_mapping && load_u64(last_mapping + 1) >= first_missing)
		mappings_lost_encode(&joined, &(struct gap_record){ 0 });
	pass_block_head(chunk, previous_is_missing ? &joined : NULL);
	out_bytes(&joined, chunk->records.data + chunk->start, chunk->records.size - chunk->start);
	out_release(&chunk->records);
	chunk->records = joined;
	chunk->start = 0;
}

/* A checksum shows that there was no accident, not that the records are well formed. */
static bool reveal_records(struct chunk *chunk)
{
	for (size_t at = chunk->start; at < chunk->records.size;) {
		struct record *record = (struct record *)record_in(&chunk->records, at);

		if (!record || record_is_hidden_as(record, HIDDEN_END)) {
			chunk->records.size = at;
			chunk->last = record;
			return record;
		}
		if (unlikely(record->type == RECORD_HIDDEN))
			record_reveal(record);
		at += record->size;
	}
	return true;
}

static void take_block(struct block_reader *reader, struct chunk *chunk, u64 offset, bool skipped)
{
	u64 sequence = load_u64(chunk->records.data + offsetof(struct block_marker, sequence));
	u64 missing = sequence - reader->sequence;

	if (missing || skipped) {
		tally_damage(reader->tally, offset, MAX(missing, 1));
		bridge_gap(chunk, reader->sequence, missing);
	} else {
		pass_block_head(chunk, NULL);
	}
	reader->sequence = sequence + 1;
	if (!reveal_records(chunk)) {
		tally_damage(reader->tally, offset, 1);
		gap_encode(&chunk->records, &(struct gap_record){ 0 });
	}
}

static struct error *fill(struct producer *producer, struct chunk *chunk)
{
	struct block_reader *reader = container_of(producer, struct block_reader, producer);
	struct file_input *input = &reader->input;
	u64 offset = input->offset;
	enum verdict first = load_block(reader, &chunk->records), verdict = first;

	while (verdict != BLOCK_GOOD && input_peek(input, 1)) {
		input_skip(input, 1);
		verdict = load_block(reader, &chunk->records);
	}
	reader->tally->bytes += input->offset - offset;
	if (input->errnum)
		return error_errno(input->errnum, "cannot read");
	if (verdict == BLOCK_GOOD) {
		take_block(reader, chunk, offset, first != BLOCK_GOOD);
		/* This does not wait for the writer of a pipe to leave. */
		if (chunk->last && !input_is_dry(input) &&
		    input_peek(input, sizeof(u64)) >= sizeof(u64))
			reader->tally->has_sequel |= load_u64(input_bytes(input)) == PERF_MAGIC;
		return NULL;
	}
	chunk->last = true;
	/* An end that comes early means that the file shrank while it was being read. */
	reader->finished &= input->offset == input->end;
	reader->tally->cut |= !reader->finished;
	if (first == BLOCK_BAD || reader->finished)
		tally_damage(reader->tally, offset, 1);
	return NULL;
}

static void block_reader_free(struct producer *producer)
{
	struct block_reader *reader = container_of(producer, struct block_reader, producer);

	ZSTD_freeDCtx(reader->zstd);
	input_release(&reader->input);
	free(reader);
}

struct producer *block_reader_new(struct file_input input, bool finished, struct read_tally *tally)
{
	struct block_reader *reader = mem_new(struct block_reader);

	*reader = (struct block_reader){ .producer = { fill, block_reader_free },
					 .input = input,
					 .tally = tally,
					 .zstd = ZSTD_createDCtx(),
					 .finished = finished };
	if (!reader->zstd)
		out_of_memory();
	return &reader->producer;
}
