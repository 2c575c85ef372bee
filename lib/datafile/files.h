/* The descriptors behind a recording's name. */
#pragma once

#include "lib/datafile/input.h"

/* The file with the header comes first, then those of perf's threads. Ready when zeroed. */
struct files {
	struct file_input *items;
	size_t count, capacity;
	bool is_directory;
};

/* Errors name the file. Release @files either way. */
MUST_CHECK struct error *files_open(struct files *files, const char *path);
/* Makes the first file seekable, by copying a pipe to a temporary file. */
MUST_CHECK struct error *files_spool(struct files *files);
void files_release(struct files *files);
