/* How the lines of the events view look. */
#pragma once

#include "ui/tui/browser.h"

#define TIME_WIDTH 11
#define DURATION_WIDTH 10

/* @threads is the width of that column, with its gap. */
void draw_event(const struct browser *browser, struct pen pen, const struct sample *sample,
		int threads);
void draw_frame(const struct browser *browser, struct pen pen, const struct frame *frame);
/* In as many lines as it needs, up to half of @box, which gives them up. */
void draw_description(const struct browser *browser, const struct sample *sample, struct grid *grid,
		      struct box *box);
