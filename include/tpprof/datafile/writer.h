/*
 * Writes a recording: see docs/format.md. After a failure every call fails in the same way, and
 * what was written before it stays readable.
 */
#pragma once

#include "tpprof/abi/source.h"

struct writer_options {
	const char *path; /* "-" is standard output; that and a FIFO get perf's pipe layout */
	bool no_compress;
	/*
	 * The records are not in time order, and bring their own RECORD_FINISHED_ROUND. Otherwise
	 * the writer adds those.
	 */
	bool unordered;
	bool bare; /* only what perf itself would write: no preamble and no blocks */
};

struct writer;

/*
 * Makes sure that the file can be written, but leaves any file of that name alone. @metadata must
 * outlive the writer; its events and their ids must be final by writer_start().
 */
MUST_CHECK struct error *writer_new(const struct writer_options *options,
				    const struct metadata *metadata, struct writer **writer);
/* Writes the header and gives the file its name. Call it once the recording has really started. */
MUST_CHECK struct error *writer_start(struct writer *writer);
/* Takes one or more whole records, private ones included, whose misc is not kept. */
MUST_CHECK struct error *writer_append(struct writer *writer, const void *records, size_t size);
/* Hands all that was appended to the kernel, so that it survives a kill. */
MUST_CHECK struct error *writer_flush(struct writer *writer);
/* Marks the end, and adds perf's feature sections from the metadata as it is now. */
MUST_CHECK struct error *writer_finish(struct writer *writer);
/* The size of the file so far. */
u64 writer_bytes(const struct writer *writer);
/* Before writer_start(), this leaves no trace. */
void writer_free(struct writer *writer);

/* Copies all that can be read from @source to an uncompressed, finished file that perf reads. */
MUST_CHECK struct error *convert_to_perf(struct source *source, const char *path,
					 struct notices *notices);
