/* What a single event or call says. */
#pragma once

#include "ui/tui/browser.h"

/* The call with its arguments and result, the fields, or for want of those the function. */
void describe_item(const struct browser *browser, const struct item *item, struct outbuf *out);
/* "1.20 ms", or ">1.20 ms" if only part of it was seen; empty if it has none. */
struct short_text duration_text(const struct item *item);
/* Whether the search matches its description, its thread or its stack. @room is scratch. */
bool item_matches(struct browser *browser, const struct item *item, struct outbuf *room);
