/* The source for recordings: picks a producer for the file, and hands its chunks out as batches. */
#include "lib/datafile/head.h"
#include "lib/datafile/layout.h"
#include "lib/datafile/read_ahead.h"
#include "tpprof/base/units.h"
#include "tpprof/datafile/reader.h"

/* How much of a pipe is held back while waiting for the end of its description. */
#define PIPE_HEAD_SIZE_MAX (32 * MIB)

struct file_source {
	struct source source;
	char *name;
	struct notices *notices;
	struct files files;
	struct read_ahead ahead;
	struct description *description; /* set only while opening */
	u64 described, damaged_parts;
	bool from_pipe, ended;
};

static void note_faults(const struct file_source *file, const struct read_tally *tally)
{
	if (tally->cut)
		notices_add(
			file->notices,
			"%s is incomplete: it is truncated, still being written, or its recorder "
			"was killed or ran out of space; all that it holds was read",
			file->name);
	if (tally->damaged)
		notices_add(file->notices,
			    "%s has %s damaged %s, %s byte %s: the samples there are lost, and the "
			    "rest was read",
			    file->name, format_count(tally->damaged).text,
			    tally->damaged == 1 ? "block" : "blocks",
			    tally->damaged == 1 ? "at" : "the first at",
			    format_count(tally->first_damage).text);
	if (tally->has_sequel)
		notices_add(file->notices,
			    "%s holds several recordings, and only the first was read; to merge "
			    "them, give each its own -i",
			    file->name);
	if (tally->stray_text)
		notices_add(file->notices,
			    "%s has %s bytes of text among its records, which were skipped",
			    file->name, format_count(tally->stray_text).text);
	if (tally->late_events)
		notices_add(file->notices,
			    "%s describes %s more events after its samples have begun; theirs "
			    "cannot be read",
			    file->name, format_count(tally->late_events).text);
}

static void take_news(struct file_source *file, struct chunk *chunk)
{
	struct source_health *health = &file->source.health;
	struct metadata *metadata = file->source.metadata;

	health->bytes_read =
		chunk->last ? MAX(health->bytes_total, chunk->tally.bytes) : chunk->tally.bytes;
	health->cut = chunk->tally.cut;
	health->damaged_blocks = file->damaged_parts + chunk->tally.damaged;
	vec_for_each(listed, &chunk->build_ids) {
		if (metadata->build_ids.count >= LIST_LENGTH_MAX)
			break;
		vec_push(&metadata->build_ids, *listed);
		listed->path = NULL;
	}
	if (chunk->last && !chunk->error)
		note_faults(file, &chunk->tally);
}

static struct error *file_next(struct source *source, struct batch *batch)
{
	struct file_source *file = container_of(source, struct file_source, source);
	struct chunk *chunk = file->ended ? NULL : read_ahead_take(&file->ahead, !file->from_pipe);
	struct error *error;

	if (!chunk) {
		batch->last = file->ended;
		return NULL;
	}
	take_news(file, chunk);
	error = chunk->error;
	chunk->error = NULL;
	batch->last = file->ended = chunk->last;
	batch->watermark = chunk->watermark;
	if (error || chunk->records.size == chunk->start) {
		read_ahead_give_back(&file->ahead, chunk);
		return error_context(error, "%s", file->name);
	}
	batch->data = (const u8 *)chunk->records.data + chunk->start;
	batch->size = chunk->records.size - chunk->start;
	batch->token = chunk;
	return NULL;
}

static void file_release(struct source *source, const struct batch *batch)
{
	if (batch->token)
		read_ahead_give_back(&container_of(source, struct file_source, source)->ahead,
				     batch->token);
}

static void file_free(struct source *source)
{
	struct file_source *file = container_of(source, struct file_source, source);

	read_ahead_release(&file->ahead);
	files_release(&file->files);
	metadata_free(source->metadata);
	free(file->name);
	free(file);
}

static const struct source_ops file_ops = { file_next, file_release, file_free };

/* The records of the first file, for a producer to own. */
static struct file_input take_data(struct file_source *file, const struct data_plan *plan)
{
	struct file_input *whole = &file->files.items[0], data = *whole;

	if (whole->seekable) {
		input_release(whole);
		return input_range(whole, plan->offset, plan->end);
	}
	whole->buffer = (struct outbuf){ 0 };
	data.stop_fd = file->ahead.stop_fd;
	return data;
}

/* perf describes its events before the first sample, but not before every other record. */
static struct error *read_pipe_description(struct file_source *file)
{
	struct error *error;
	struct chunk *chunk;
	size_t held = 0;

	do {
		chunk = read_ahead_produce(&file->ahead);
		held += sizeof(*chunk) + chunk->records.capacity;
	} while (!chunk->last && !chunk->has_sample && held < PIPE_HEAD_SIZE_MAX);
	error = chunk->error;
	chunk->error = NULL;
	return error;
}

static struct error *start_producer(struct file_source *file, const struct data_plan *plan)
{
	const struct stream_options options = {
		.metadata = file->source.metadata,
		.swap = file->description->swap,
		.bounded = plan->bounded,
		.description = &file->description,
		.described = &file->described,
		.tally = &file->ahead.tally,
	};
	struct file_input data = take_data(file, plan), *inputs;
	struct files *files = &file->files;
	struct error *error;

	file->ahead.tally.cut = plan->cut;
	file->ahead.tally.has_sequel = plan->has_sequel;
	file->from_pipe = !data.seekable;
	if (plan->has_blocks) {
		file->ahead.producer = block_reader_new(data, plan->bounded, options.tally);
		return NULL;
	}
	if (file->from_pipe) {
		file->ahead.producer = perf_stream_new(data, &options);
		return read_pipe_description(file);
	}
	inputs = mem_dup(files->items, files->count * sizeof(*inputs));
	inputs[0] = data;
	error = merge_new(inputs, files->count, &options, &file->ahead.producer);
	free(inputs);
	return error;
}

static void note_description(struct file_source *file, const struct data_plan *plan)
{
	const struct description *description = file->description;
	struct source_health *health = &file->source.health;

	vec_for_each(input, &file->files)
		health->bytes_total += input->seekable ? input->end : 0;
	health->cut = plan->cut;
	health->unknown_features = description->unknown_features;
	health->unknown_attr_tails = description->unknown_attr_tails;
	health->damaged_blocks = file->damaged_parts = description->damaged_parts;
	if (description->damaged_parts)
		notices_add(file->notices, "%s has a damaged description of its events%s",
			    file->name,
			    plan->has_blocks ? "; the other copy was used"
					     : " or its machine, so names may be missing");
	if (plan->is_part && !file->files.is_directory)
		notices_add(file->notices,
			    "%s is one file of a recording by \"perf record --threads\"; name its "
			    "directory to read the samples in the others",
			    file->name);
}

static struct error *read_description(struct file_source *file)
{
	struct description description = { .metadata = file->source.metadata };
	struct data_plan plan;
	struct error *error = head_read(&file->files, &description, &plan);

	file->description = &description;
	if (!error && !description.error)
		error = start_producer(file, &plan);
	description_finish(&description);
	if (description.error) {
		error_free(error);
		error = description.error;
	}
	if (!error && !description.metadata->events.count)
		error = error_remedy(error_new("it is cut short or damaged: it describes no event"),
				     "see whether the command that was to write it failed");
	if (!error)
		note_description(file, &plan);
	file->description = NULL;
	description_release(&description);
	return error_context(error, "%s", file->name);
}

struct error *file_source_open(const char *path, struct notices *notices, struct source **source)
{
	struct file_source *file = mem_new(struct file_source);
	struct error *error;

	file->source = (struct source){ .ops = &file_ops, .metadata = metadata_new() };
	file->name = mem_strdup(strcmp(path, "-") ? path : "standard input");
	file->notices = notices;
	/* First, so that a closed standard input is not mistaken for the next descriptor opened. */
	error = files_open(&file->files, path);
	read_ahead_init(&file->ahead);
	error = error ?: read_description(file);
	if (error)
		file_free(&file->source);
	*source = error ? NULL : &file->source;
	return error;
}
