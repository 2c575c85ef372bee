/* Copies any source to a plain, finished file that perf reads. */
#include "tpprof/datafile/writer.h"

#include "tpprof/abi/unseen.h"

/* perf 6.1 stops at a record that it does not know. The writer hides two kinds of those. */
static bool can_be_written(const struct record *record)
{
	if (record->type < RECORD_USER_FIRST)
		return record->type && record->type <= RECORD_CALLCHAIN_DEFERRED;
	return record->type <= RECORD_FINISHED_INIT || record_is_private(record);
}

/*
 * A source with watermarks has no FINISHED_ROUND, and neither has its copy: perf then sorts the
 * whole file, as it did the original.
 */
static struct error *copy_batch(struct writer *writer, const struct batch *batch, u64 *left_out)
{
	struct error *error = NULL;

	for (size_t at = 0; at < batch->size && !error;) {
		const struct record *record = (const void *)(batch->data + at);

		if (can_be_written(record))
			error = writer_append(writer, record, record_span(record));
		else
			++*left_out;
		at += record_span(record);
	}
	return error;
}

/* The copy is sound, but it must not pass for the whole recording. */
static struct error *note_damage(struct writer *writer, u64 blocks)
{
	struct outbuf record = { 0 };
	struct error *error;

	unseen_encode_count(&record, UNSEEN_DAMAGE, blocks);
	error = writer_append(writer, record.data, record.size);
	out_release(&record);
	return error;
}

struct error *convert_to_perf(struct source *source, const char *path, struct notices *notices)
{
	const struct writer_options options = {
		.path = path,
		.no_compress = true,
		.unordered = true,
		/* Another tool's recording must not come to look like one of tpprof's. */
		.bare = !source->metadata->format_version,
	};
	struct batch batch = { 0 };
	struct writer *writer;
	struct error *error = writer_new(&options, source->metadata, &writer);
	u64 left_out = 0;

	error = error ?: writer_start(writer);
	while (!error && !batch.last) {
		error = source_next(source, &batch);
		if (error || !batch.size)
			continue;
		error = copy_batch(writer, &batch, &left_out);
		source_release(source, &batch);
	}
	if (!error && source->health.damaged_blocks)
		error = note_damage(writer, source->health.damaged_blocks);
	error = error ?: writer_finish(writer);
	if (left_out)
		notices_add(notices, "%llu records of kinds that perf does not know were left out",
			    left_out);
	writer_free(writer);
	return error;
}
