/* What turns the bytes of one kind of recording into chunks of checked records. */
#pragma once

#include "lib/datafile/description.h"
#include "lib/datafile/input.h"

/* What reading has met so far. */
struct read_tally {
	u64 bytes;
	bool cut;
	bool has_sequel;           /* another recording follows this one */
	u64 damaged, first_damage; /* the latter is an offset */
	u64 stray_text;            /* bytes */
	u64 late_events;           /* described only after the samples began */
};

static inline void tally_damage(struct read_tally *tally, u64 offset, u64 count)
{
	if (!tally->damaged)
		tally->first_damage = offset;
	tally->damaged += count;
}

/* The memory behind one batch. */
struct chunk {
	struct outbuf records;
	size_t start; /* the bytes before this are not for the batch */
	u64 watermark;
	bool last;
	bool has_sample, has_round;            /* from perf_stream_new() only */
	VEC(struct listed_build_id) build_ids; /* found too late for the metadata */
	struct read_tally tally;
	struct error *error;
	struct chunk *next;
};

void chunk_clear(struct chunk *chunk);
void chunk_release(struct chunk *chunk);

struct producer {
	/* Fills a cleared chunk, and is not called again after the last one or an error. */
	struct error *(*fill)(struct producer *producer, struct chunk *chunk);
	void (*free)(struct producer *producer);
};

/* The blocks of one of tpprof's recordings. @finished says that its header vouches for an end. */
struct producer *block_reader_new(struct file_input input, bool finished, struct read_tally *tally);

struct stream_options {
	const struct metadata *metadata;
	bool swap;
	bool bounded; /* the header gave the end, so a record that crosses it is damaged, not cut */
	/* While what this points at is set, header records go into it. */
	struct description **description;
	u64 *described; /* how many did, from the start of this input, in any pass over it */
	struct read_tally *tally;
};

/* Records as perf and simpleperf write them. A seekable input always gives the same chunks. */
struct producer *perf_stream_new(struct file_input input, const struct stream_options *options);

/*
 * One or more seekable inputs of that kind, in bounded memory. It reads them once to describe them
 * and learn their order; for one input, only until perf's own rounds show up.
 */
MUST_CHECK struct error *merge_new(const struct file_input *inputs, size_t count,
				   const struct stream_options *options, struct producer **merge);
