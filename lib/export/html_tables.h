/* The tables of the HTML page, each under its heading. */
#pragma once

#include "tpprof/profile/slice.h"

/* With a histogram for each row. Writes nothing for an event of samples. */
void html_write_calls(const struct event *event, const struct slice *slice, struct outbuf *out);
void html_write_functions(const struct event *event, const struct slice *slice, struct outbuf *out);
/* For --wall. */
void html_write_threads(const struct query_summary *summary, struct outbuf *out);
