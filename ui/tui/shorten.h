/* Long function names in narrow places. */
#pragma once

#include "tpprof/base/outbuf.h"

/*
 * Appends @name, giving up as little as makes it fit @width columns: template arguments from the
 * innermost outwards, then scopes from the left. The last part stays even if it is too long.
 */
void shorten_name(const char *name, int width, struct outbuf *out);
