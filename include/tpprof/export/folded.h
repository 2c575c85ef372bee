/*
 * Folded stacks are the text that flame graph tools read: a line for each distinct stack, such as
 * "comm;outermost;...;innermost WEIGHT". The names are those of tpprof's own flame graphs.
 */
#pragma once

#include "tpprof/profile/slice.h"

/*
 * The values of @keys come before the frames. The heaviest stack is first, and those that weigh
 * nothing are left out. A ';' in a name becomes ':'.
 */
void folded_write(const struct slice *slice, const struct key_list *keys, struct outbuf *out);
