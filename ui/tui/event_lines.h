/* How the lines of the events view look. */
#pragma once

#include "ui/tui/browser.h"

#define TIME_WIDTH 11
#define DURATION_WIDTH 10

static inline bool topic_has_durations(const struct topic *topic)
{
	return topic->kind != TOPIC_SAMPLES;
}

/* @threads is the width of that column, with its gap. */
void draw_event(const struct browser *browser, struct pen pen, const struct item *item,
		int threads);
void draw_frame(const struct browser *browser, struct pen pen, const struct frame *frame);
/* In as many lines as it needs, up to half of @box, which gives them up. */
void draw_description(const struct browser *browser, const struct item *item, struct grid *grid,
		      struct box *box);
