/* A histogram of durations, in columns. */
#pragma once

#include "tpprof/profile/histogram.h"
#include "ui/tui/grid.h"

/* A column for each power of two, with its count above and its least duration below. */
void draw_chart(struct grid *grid, struct box box, const struct histogram *histogram);
