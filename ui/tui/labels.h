/* How numbers, functions and zooms read on the screen. */
#pragma once

#include "tpprof/base/units.h"
#include "ui/tui/browser.h"

#define SHARE_WIDTH 7
#define WEIGHT_WIDTH 10

static inline double fraction(u64 part, u64 whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* "12.3%", and never "0.0%" for something. */
struct short_text share_text(u64 part, u64 whole);
/* In at most @width columns, which is 4 or more: "12,345", or "12k". */
struct short_text count_text(u64 count, int width);
struct short_text weight_text(const struct browser *browser, u64 weight);
/* "1.25 s": since the recording began. */
struct short_text moment_text(const struct browser *browser, u64 time);
/* "samples", "calls" */
const char *samples_noun(const struct event *event);
/* "12 calls, time 1.50 ms" */
void write_amount(const struct browser *browser, u64 count, u64 weight, struct outbuf *out);
/* For headings: "Calls", "Time". */
struct short_text count_title(const struct browser *browser);
struct short_text weight_title(const struct browser *browser);
/* Whether the weight says more than the count does. */
bool weight_differs_from_count(const struct slice *slice);
const char *errno_label(int errnum, struct short_text *room);
/* "libc.so.6", "[kernel]" */
const char *binary_label(const struct browser *browser, u32 function);
/* For the caller to free. */
char *focus_label(struct browser *browser, const struct focus *focus);

/* In SHARE_WIDTH columns, coloured by its size. */
void pen_share(struct pen *pen, u64 part, u64 whole);
void pen_function(struct pen *pen, const struct browser *browser, u32 id);
/* With whatever matches the search marked. */
void pen_searched(struct pen *pen, const struct browser *browser, enum style style,
		  const char *text);
/* A line of column titles is underlined from end to end. */
void pen_heading(struct pen *pen, int width, const char *title, bool ordered_by);
/* Says why a view is empty, in the middle of it. */
void draw_absence(struct grid *grid, struct box box, const char *text);
/* Does that if the slice is empty. */
bool draw_if_empty(const struct view *view, struct grid *grid, struct box box);
