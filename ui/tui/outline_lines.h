/* How the lines of an outline look. */
#pragma once

#include "ui/tui/outline.h"
#include "ui/tui/view.h"

/* Draws the heading, and under it @count lines, of which the one at @cursor is marked. */
void draw_outline(const struct view *view, struct outline *outline, struct grid *grid,
		  struct box box, const struct line *lines, int count, int cursor);
