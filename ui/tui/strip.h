/* The activity strip: the weight over time, on one line. */
#pragma once

#include "ui/tui/browser.h"

/* Sets browser->strip, which stays empty if there is nothing to show. */
void strip_draw(struct browser *browser, struct pen pen);
/* Narrows the browser to this time. */
void browser_push_range(struct browser *browser, u64 from, u64 to);
/* After the strip is drawn: shows which part of it a view has zoomed to. */
void strip_dim_outside(struct browser *browser, u64 from, u64 to);
