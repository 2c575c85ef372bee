/* --time in percent, as perf has it: "10%/2" is the second tenth, and so is "10%-20%". */
#pragma once

#include "tpprof/query/query.h"

/*
 * Reads @session once to find its first and last samples, and gives the part between them that
 * @text names as "FROM,TO", for the caller to free.
 */
MUST_CHECK struct error *time_share_resolve(struct session *session, const char *text,
					    char **window);
