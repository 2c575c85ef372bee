/* Folded stacks: "comm;outermost;...;innermost WEIGHT", one line for each that differs. */
#pragma once

#include "tpprof/profile/slice.h"

/* Heaviest first. A ';' in a name becomes ':'. Stacks that weigh nothing are left out. */
void folded_write(const struct slice *slice, struct outbuf *out);
