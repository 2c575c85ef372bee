/* What "report --header" shows: where, when and how a recording was made. */
#pragma once

#include "tpprof/abi/metadata.h"

/* Lines that start with "#". */
void header_print(struct outbuf *out, const struct metadata *metadata);
/* The same on standard error, for -v. */
void header_tell(const struct metadata *metadata);
/* How @event was opened, as in "type 1, config 0, period 1, IP|TID". */
void header_print_attr(struct outbuf *out, const struct event_desc *event);
/* One object, with no newline after it. */
void header_print_json(struct outbuf *out, const struct metadata *metadata);
