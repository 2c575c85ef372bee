/* Packs records into blocks that can each be checked and read without the others. */
#pragma once

#include <zstd.h>

#include "lib/datafile/outfile.h"
#include "tpprof/abi/records.h"

#define COMPRESSION_LEVEL 1

struct block_writer {
	struct outfile *output;
	ZSTD_CCtx *zstd; /* NULL for plain blocks */
	bool adds_rounds;
	u64 sequence;
	u64 mapped_until; /* no block from this one on has changed an address space */

	struct outbuf block;
	size_t first;  /* where in @block the caller's records start */
	size_t target; /* the size of them at which it is written */
	bool has_vital;
	struct outbuf next, scratch;
};

void block_writer_init(struct block_writer *writer, struct outfile *output, bool compress,
		       bool adds_rounds);
/* Takes one or more of the @size bytes of records from @record on, and returns their size. */
size_t block_writer_add(struct block_writer *writer, const struct record *record, size_t size);
void block_writer_flush(struct block_writer *writer);
/* Flushes, and writes the block that says that the recording is whole. */
void block_writer_end(struct block_writer *writer);
void block_writer_release(struct block_writer *writer);
