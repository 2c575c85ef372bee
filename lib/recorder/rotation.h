/* Naming the completed files of --switch-output and --last, and deleting the oldest. */
#pragma once

#include "tpprof/base/error.h"
#include "tpprof/base/words.h"

/* Start it with its first two members. */
struct rotation {
	const char *path;
	u64 max_files; /* 0 keeps all */

	struct words kept; /* oldest first */
	u64 last_stamp;    /* in hundredths of a second since the epoch */
};

/* Refuses a path that cannot be renamed, such as a pipe's. */
MUST_CHECK struct error *rotation_check(const char *option, const char *path);
/* Renames the file at @from to PATH.YYYYMMDDhhmmssCC, as perf does, which becomes the last kept. */
MUST_CHECK struct error *rotation_retire(struct rotation *rotation, const char *from,
					 struct notices *notices);
void rotation_release(struct rotation *rotation);
