/*
 * A file in which a runtime lists its code, and which it may still be writing: a perf map or a
 * jitdump. Each look at it reads what has been added, and works out when that was written.
 */
#pragma once

#include <sys/stat.h>

#include "descriptors.h"
#include "jit_code.h"
#include "tpprof/base/error.h"

struct jit_file {
	int fd;        /* kept while the process lives, since it may delete the file; or -1 */
	u64 last_look; /* when the previous one began; 0 before the first */
	u64 size;      /* at that look */
	struct jit_arrival last_write; /* of the bytes that brought it to this size */
};

/* One look at a file. */
struct jit_look {
	struct jit_code *code; /* gets the functions */
	const char *path;      /* for messages */
	int fd;
	bool live;    /* the file is being watched, and so its times mean something */
	bool is_last; /* the writer has gone */
	u64 began;
};

/*
 * Call this after reading, with the number of bytes that held whole entries. Gives the functions
 * from index @first on their time of arrival, unless they have their own. If @rewritten, the file
 * is a new listing of all the code, which may have changed at any time since the previous one.
 */
void jit_file_stamp(struct jit_file *file, const struct jit_look *look, size_t first, u64 size,
		    bool rewritten);
