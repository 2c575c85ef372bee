/* The tables of the HTML page, each under its heading. */
#pragma once

#include "tpprof/analysis/slice.h"

/* With a histogram for each row. Writes nothing for a topic of samples. */
void html_write_calls(const struct topic *topic, const struct slice *slice, struct outbuf *out);
void html_write_functions(const struct topic *topic, const struct slice *slice, struct outbuf *out);
/* For --wall. */
void html_write_threads(const struct scan_summary *summary, struct outbuf *out);
