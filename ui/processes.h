/* What report --processes prints. */
#pragma once

#include "tpprof/profile/processes.h"

void processes_print(const struct process_tree *tree, bool json, struct outbuf *out);
