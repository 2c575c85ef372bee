/* Everything in a recording but its records. */
#pragma once

#include "lib/datafile/description.h"
#include "lib/datafile/files.h"

/* Where the records are, and of which kind. */
struct data_plan {
	bool has_blocks;
	u64 offset, end; /* in a seekable file; a pipe is left at its first record */
	bool bounded;    /* the header gives the end, and the file reaches it */
	bool cut, has_sequel;
	bool is_part; /* of a directory, whose other files hold records too */
};

/* Errors do not name the file. */
MUST_CHECK struct error *head_read(struct files *files, struct description *description,
				   struct data_plan *plan);
