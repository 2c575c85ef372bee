/* All of the metadata in one checksummed piece, written before the first record. */
#pragma once

#include "lib/datafile/description.h"

#define PREAMBLE_MAGIC "\x89tpprof\n"

/* The same in every version of the format. */
struct preamble_head {
	char magic[8];
	u32 version;
	u32 size;     /* of the entries that follow */
	u64 checksum; /* of those, seeded with the version */
};

/* @distance is the number of bytes between the preamble and the first block. */
void preamble_write(struct outbuf *out, const struct metadata *metadata, u64 distance);
/* True if @data is a whole, undamaged preamble, of whatever version. */
bool preamble_is_intact(const void *data, size_t size);
/* Reads one that is intact. */
MUST_CHECK struct error *preamble_read(struct description *description, const void *data,
				       u64 *distance);
