/*
 * Gives watermarks to files that have no rounds: those of "perf record --threads", simpleperf and
 * old perf. Nothing in such a file bounds how late a record may come, so a first pass finds out.
 */
#include "lib/datafile/producer.h"
#include "tpprof/abi/sample.h"

#define NO_TIME UINT64_MAX
#define EARLIEST 1 /* a watermark of 0 would mean none */

struct part {
	struct producer *stream; /* NULL once it has ended */
	u64 described;
	VEC(u64) oldest; /* for each chunk, the oldest time in it or in any after it */
	size_t next;
};

struct merge {
	struct producer producer;
	struct part *parts;
	size_t count;
	bool has_rounds;
	u64 watermark;
};

static u64 time_of(const struct metadata *metadata, const struct record *record)
{
	const struct event_desc *event;
	struct sample_record sample;

	if (record->type >= RECORD_USER_FIRST) {
		bool timed = record_is_private(record) && record->size >= 2 * sizeof(u64);

		return timed ? load_u64(record + 1) ?: NO_TIME : NO_TIME;
	}
	event = metadata_event_of(metadata, record);
	if (!event || !(record->type == PERF_RECORD_SAMPLE
				? sample_decode(&event->attr, record, &sample)
				: sample_id_decode(&event->attr, record, &sample.id)))
		return NO_TIME;
	/* Without a time it is about what came before the recording, or is perf's final account. */
	if (!sample.id.time)
		return record->type == PERF_RECORD_LOST_SAMPLES ? NO_TIME : EARLIEST;
	return sample.id.time;
}

static u64 oldest_in(const struct metadata *metadata, const struct outbuf *records)
{
	u64 oldest = NO_TIME;

	for (size_t at = 0; at < records->size;) {
		const struct record *record = (const void *)(records->data + at);
		u64 time = time_of(metadata, record);

		oldest = MIN(oldest, time);
		at += record_span(record);
	}
	return oldest;
}

static struct error *survey(struct merge *merge, struct part *part, struct file_input input,
			    struct stream_options options)
{
	struct read_tally uncounted = { 0 };
	struct chunk chunk = { 0 };
	struct error *error = NULL;
	struct producer *stream;
	bool has_sample = false;

	options.tally = &uncounted;
	stream = perf_stream_new(input, &options);
	while (!error && !chunk.last && !(merge->has_rounds && has_sample)) {
		chunk_clear(&chunk);
		error = stream->fill(stream, &chunk);
		vec_push(&part->oldest, oldest_in(options.metadata, &chunk.records));
		merge->has_rounds |= chunk.has_round && merge->count == 1;
		has_sample |= chunk.has_sample;
	}
	for (size_t i = part->oldest.count - 1; i; i--)
		part->oldest.items[i - 1] = MIN(part->oldest.items[i - 1], part->oldest.items[i]);
	stream->free(stream);
	chunk_release(&chunk);
	return error;
}

static u64 oldest_left(const struct part *part)
{
	return part->next < part->oldest.count ? part->oldest.items[part->next] : NO_TIME;
}

/* The part that holds the watermark back, or NULL if all have ended. */
static struct part *furthest_behind(const struct merge *merge)
{
	struct part *found = NULL;

	for (struct part *part = merge->parts; part < merge->parts + merge->count; part++)
		if (part->stream && (!found || oldest_left(part) < oldest_left(found)))
			found = part;
	return found;
}

/* The rounds of one file say nothing about the others. */
static void remove_rounds(struct outbuf *records)
{
	size_t kept = 0, span;

	for (size_t at = 0; at < records->size; at += span) {
		const struct record *record = (const void *)(records->data + at);

		span = record_span(record);
		if (record->type == RECORD_FINISHED_ROUND)
			continue;
		memmove(records->data + kept, record, span);
		kept += span;
	}
	records->size = kept;
}

static struct error *fill(struct producer *producer, struct chunk *chunk)
{
	struct merge *merge = container_of(producer, struct merge, producer);
	struct part *part = furthest_behind(merge);
	struct error *error = part->stream->fill(part->stream, chunk);

	if (error || merge->has_rounds)
		return error;
	part->next++;
	if (chunk->last) {
		part->stream->free(part->stream);
		part->stream = NULL;
	}
	if (chunk->has_round)
		remove_rounds(&chunk->records);
	part = furthest_behind(merge);
	if (part && oldest_left(part) != NO_TIME)
		merge->watermark = oldest_left(part);
	chunk->watermark = merge->watermark;
	chunk->last = !part;
	return NULL;
}

static void merge_free(struct producer *producer)
{
	struct merge *merge = container_of(producer, struct merge, producer);

	for (struct part *part = merge->parts; part < merge->parts + merge->count; part++) {
		if (part->stream)
			part->stream->free(part->stream);
		vec_release(&part->oldest);
	}
	free(merge->parts);
	free(merge);
}

struct error *merge_new(const struct file_input *inputs, size_t count,
			const struct stream_options *options, struct producer **result)
{
	struct merge *merge = mem_new(struct merge);
	struct error *error = NULL;

	*merge = (struct merge){ .producer = { fill, merge_free },
				 .parts = mem_array(count, sizeof(struct part)),
				 .count = count,
				 .watermark = EARLIEST };
	for (size_t i = 0; i < count && !error; i++) {
		struct stream_options own = *options;
		struct part *part = &merge->parts[i];

		own.described = &part->described;
		own.bounded &= !i; /* only the first has a header */
		error = survey(merge, part, inputs[i], own);
		part->stream = perf_stream_new(inputs[i], &own);
	}
	if (error)
		merge_free(&merge->producer);
	*result = error ? NULL : &merge->producer;
	return error;
}
