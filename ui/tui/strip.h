/* The activity strip: the weight over time, on one line. */
#pragma once

#include "ui/tui/browser.h"

/* Sets browser->strip, which stays empty if there is nothing to show. */
void strip_draw(struct browser *browser, struct pen pen);
