/* The metadata in perf's own forms, for perf and the tools that read its files. */
#pragma once

#include "lib/datafile/layout.h"
#include "tpprof/abi/metadata.h"

struct feature_facts {
	const struct metadata *metadata;
	bool compressed, has_preamble;
	VEC(struct file_section) auxtrace;  /* where the AUXTRACE records are */
	VEC(struct listed_build_id) mapped; /* from MMAP2 records; size 0 if they disagree */
};

/* Appends the table and the sections that follow the data, and sets their bits in @header. */
void features_write(struct outbuf *out, const struct feature_facts *facts,
		    struct file_header *header);
/* Appends the records that take the place of attrs and features in a pipe. */
void features_write_records(struct outbuf *out, const struct feature_facts *facts);
