/* A perf map: /tmp/perf-PID.map, where a runtime lists "START SIZE name" for its functions. */
#pragma once

#include "jit_file.h"
#include "line_reader.h"

struct map_ending {
	char bytes[64];
};

/* Ready when zeroed, once file.fd is -1. */
struct perf_map {
	struct jit_file file;
	struct line_reader reader;
	u64 inode;
	struct map_ending ending; /* of what has been read: if it changes, so has the whole file */
	u64 bad_lines;
};

/* Adds the lines that are new since the last look. @status is the file's. */
void perf_map_read(struct perf_map *map, const struct jit_look *look, const struct stat *status);
