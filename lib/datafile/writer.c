/* Lays out a recording: what comes before the blocks and what comes after them. */
#include "tpprof/datafile/writer.h"

#include "lib/datafile/block_writer.h"
#include "lib/datafile/features_write.h"
#include "lib/datafile/hidden.h"
#include "lib/datafile/preamble.h"
#include "tpprof/base/intern.h"

#define BARE_BUFFER_SIZE (256 * KIB)

struct writer {
	struct writer_options options;
	struct feature_facts facts;
	struct file_header header;
	struct outfile output;
	struct block_writer blocks;
	struct outbuf buffer;
	struct intern_table mapped_paths; /* numbered as facts.mapped */
};

/* perf looks for AUX samples only among records that are not compressed. */
static bool has_aux_samples(const struct metadata *metadata)
{
	vec_for_each(event, &metadata->events)
		if ((*event)->attr.aux_sample_size)
			return true;
	return false;
}

struct error *writer_new(const struct writer_options *options, const struct metadata *metadata,
			 struct writer **result)
{
	struct writer *writer = mem_new(struct writer);
	struct error *error = outfile_prepare(&writer->output, options->path);

	writer->options = *options;
	writer->facts.metadata = metadata;
	if (error)
		writer_free(writer);
	*result = error ? NULL : writer;
	return error;
}

static void drain(struct writer *writer)
{
	outfile_write(&writer->output, writer->buffer.data, writer->buffer.size);
	writer->buffer.size = 0;
}

static void lay_out_file(struct writer *writer)
{
	const struct metadata *metadata = writer->facts.metadata;
	u64 attrs_size = metadata->events.count * STORED_ATTR_ENTRY_SIZE, ids_offset;
	struct file_header *header = &writer->header;
	struct outbuf *out = &writer->buffer;

	out_repeat(out, '\0', sizeof(*header));
	if (writer->facts.has_preamble)
		preamble_write(out, metadata, ids_and_attrs_size(metadata));
	ids_offset = out->size;
	vec_for_each(event, &metadata->events)
		out_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(u64));
	*header = (struct file_header){
		.magic = PERF_MAGIC,
		.size = sizeof(*header),
		.attr_size = STORED_ATTR_ENTRY_SIZE,
		.attrs = { out->size, attrs_size },
		.data = { out->size + attrs_size, 0 },
	};
	vec_for_each(event, &metadata->events) {
		attr_write(out, &(*event)->attr);
		put_u64(out, ids_offset);
		put_u64(out, (*event)->ids.count * sizeof(u64));
		ids_offset += (*event)->ids.count * sizeof(u64);
	}
	memcpy(out->data, header, sizeof(*header));
}

static void lay_out_pipe(struct writer *writer)
{
	struct outbuf for_perf = { 0 }, preamble = { 0 }, *out = &writer->buffer;

	features_write_records(&for_perf, &writer->facts);
	if (writer->facts.has_preamble)
		preamble_write(&preamble, writer->facts.metadata, for_perf.size);
	put_u64(out, PERF_MAGIC);
	put_u64(out, PIPE_HEADER_SIZE);
	pieces_write(out, HIDDEN_PREAMBLE, preamble.data, preamble.size);
	out_bytes(out, for_perf.data, for_perf.size);
	out_release(&for_perf);
	out_release(&preamble);
}

/* What no reader would take must not be written. */
static struct error *check_limits(const struct metadata *metadata)
{
	size_t ids = 0;

	vec_for_each(event, &metadata->events)
		ids += (*event)->ids.count;
	if (metadata->events.count && metadata->events.count <= EVENTS_MAX && ids <= IDS_MAX)
		return NULL;
	return error_remedy(error_new("a recording holds 1 to %d events and at most %llu "
				      "descriptors, not %zu and %zu",
				      EVENTS_MAX, IDS_MAX, metadata->events.count, ids),
			    "record fewer events, threads or CPUs");
}

struct error *writer_start(struct writer *writer)
{
	const struct writer_options *options = &writer->options;
	struct feature_facts *facts = &writer->facts;
	struct error *error = check_limits(facts->metadata);

	if (error)
		return error;
	facts->has_preamble = !options->bare;
	facts->compressed =
		!options->bare && !options->no_compress && !has_aux_samples(facts->metadata);
	block_writer_init(&writer->blocks, &writer->output, facts->compressed, !options->unordered);
	if (writer->output.is_stream)
		lay_out_pipe(writer);
	else
		lay_out_file(writer);
	outfile_create(&writer->output);
	drain(writer);
	return outfile_publish(&writer->output);
}

static void add_bare(struct writer *writer, const struct record *record)
{
	struct outbuf *out = &writer->buffer;
	size_t start = out->size;

	if (record->type == RECORD_AUXTRACE)
		vec_push(&writer->facts.auxtrace,
			 (struct file_section){ writer->output.size + start, record->size });
	out_bytes(out, record, record_span(record));
	record_hide((struct record *)(out->data + start));
	if (out->size >= BARE_BUFFER_SIZE)
		drain(writer);
}

/*
 * perf buildid-list and perf archive look only at the table of build ids. That has one for a path,
 * so a path that held two binaries is left out of it.
 */
static void note_build_id(struct writer *writer, const struct record *record)
{
	struct feature_facts *facts = &writer->facts;
	struct mmap_record mmap;
	u32 index;

	if (facts->mapped.count + facts->metadata->build_ids.count >= LIST_LENGTH_MAX ||
	    !mmap_decode(record, &mmap) || mmap.kernel || !mmap.build_id.size)
		return;
	index = intern(&writer->mapped_paths, mmap.path, strlen(mmap.path));
	if (index == facts->mapped.count)
		vec_push(&facts->mapped,
			 (struct listed_build_id){ mem_strdup(mmap.path), mmap.build_id, false });
	else if (!build_id_matches(&facts->mapped.items[index].id, &mmap.build_id))
		facts->mapped.items[index].id = (struct build_id){ 0 };
}

struct error *writer_append(struct writer *writer, const void *records, size_t size)
{
	for (size_t at = 0; at < size;) {
		const struct record *record = (const void *)((const u8 *)records + at);

		if (writer->options.bare) {
			add_bare(writer, record);
			at += record_span(record);
		} else if (likely(record->type != RECORD_AUXTRACE)) {
			if (record->type == PERF_RECORD_MMAP2 && !writer->output.is_stream)
				note_build_id(writer, record);
			at += block_writer_add(&writer->blocks, record, size - at);
		} else {
			return error_new("a block cannot hold the payload of an AUXTRACE record");
		}
	}
	return unlikely(writer->output.errnum) ? outfile_error(&writer->output) : NULL;
}

struct error *writer_flush(struct writer *writer)
{
	block_writer_flush(&writer->blocks);
	drain(writer);
	return outfile_error(&writer->output);
}

struct error *writer_finish(struct writer *writer)
{
	struct file_header *header = &writer->header;
	struct outbuf *out = &writer->buffer;

	/* This also keeps the data from being empty, which perf takes for an unfinished file. */
	if (writer->options.bare)
		record_end(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
	else
		block_writer_end(&writer->blocks);
	drain(writer);
	if (!writer->output.is_stream) {
		header->data.size = writer->output.size - header->data.offset;
		features_write(out, &writer->facts, header);
		if (writer->facts.has_preamble)
			preamble_write(out, writer->facts.metadata, 0);
		drain(writer);
		/* Last, so that the header never points at what is not there. */
		outfile_rewrite_start(&writer->output, header, sizeof(*header));
	}
	outfile_close(&writer->output);
	return outfile_error(&writer->output);
}

u64 writer_bytes(const struct writer *writer)
{
	return writer->output.size;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	outfile_release(&writer->output);
	block_writer_release(&writer->blocks);
	out_release(&writer->buffer);
	vec_release(&writer->facts.auxtrace);
	vec_for_each(listed, &writer->facts.mapped)
		free(listed->path);
	vec_release(&writer->facts.mapped);
	intern_release(&writer->mapped_paths);
	free(writer);
}
