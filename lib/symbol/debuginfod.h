/* Files by build id from the servers in $DEBUGINFOD_URLS. */
#pragma once

#include "tpprof/abi/build_id.h"
#include "tpprof/base/error.h"

enum debuginfod_file {
	DEBUGINFOD_DEBUG,
	DEBUGINFOD_EXECUTABLE,
};

struct debuginfod;

/* Loads nothing yet. */
struct debuginfod *debuginfod_new(struct notices *notices);
void debuginfod_free(struct debuginfod *debuginfod);

/*
 * A descriptor, or a negative number; always that if @debuginfod is NULL. Servers that stay silent
 * are given up once, with a notice, and not asked again.
 */
int debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
		     enum debuginfod_file file);
