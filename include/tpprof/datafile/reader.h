/* Any perf.data as a source of records: tpprof's, perf's or simpleperf's. */
#pragma once

#include "tpprof/abi/source.h"

/*
 * @path is a file, a FIFO, a directory from "perf record --threads", or "-" for standard input.
 * @notices must outlive the source, and is touched only from the caller's thread.
 *
 * Records that describe the recording go into the metadata and not into batches. Where bytes were
 * damaged, a RECORD_GAP from 0 to 0 takes their place. Damage and a missing end are no errors:
 * they are counted in the source's health, and described in @notices by the last batch.
 *
 * While a pipe is silent, source_next() gives an empty batch every SOURCE_PATIENCE. A pipe may also
 * add to metadata.build_ids as it goes.
 */
MUST_CHECK struct error *file_source_open(const char *path, struct notices *notices,
					  struct source **source);
