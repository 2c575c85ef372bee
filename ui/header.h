/* What "report --header" shows: where, when and how a recording was made. */
#pragma once

#include "tpprof/abi/metadata.h"

/* Lines that start with "#". */
void header_print(struct outbuf *out, const struct metadata *metadata);
/* One object, with no newline after it. */
void header_print_json(struct outbuf *out, const struct metadata *metadata);
