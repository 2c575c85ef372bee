/*
 * Each event needs a descriptor for each thread on each CPU, which a large server can make more
 * than the limit allows. Then cheaper plans are tried in turn, and a notice says which was taken.
 */
#pragma once

#include "channels.h"

/* Takes the result of channels_open(), and returns it unless another plan could be opened. */
MUST_CHECK struct error *retry_cheaper_plans(struct channels *channels, pid_t command,
					     struct error *shortage);
