/* What a single event or call says. */
#pragma once

#include "ui/tui/browser.h"

/* The call with its arguments and result, the fields, or for want of those the function. */
void describe_sample(const struct browser *browser, const struct sample *sample,
		     struct outbuf *out);
/* "1.20 ms", or ">1.20 ms" if only part of it was seen; empty if it has none. */
struct short_text duration_text(const struct sample *sample);
/* Whether the search matches its description, its thread or its stack. @room is scratch. */
bool sample_matches(struct browser *browser, const struct sample *sample, struct outbuf *room);
