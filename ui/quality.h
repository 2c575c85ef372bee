/* The quality account as text. */
#pragma once

#include "tpprof/query/quality.h"

/* A line of totals, then each finding with its reason and remedy. Lines start with @lead. */
void print_quality(struct outbuf *out, const struct quality *quality, const char *lead);
/* For outputs with no place for the account: a notice for each serious finding. */
void warn_of_quality(struct notices *notices, const struct quality *quality);
