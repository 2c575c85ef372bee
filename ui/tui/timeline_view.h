/*
 * The timeline: a row for each thread of the slice, with all that the thread did. Its cursor is a
 * thread and a moment. timeline_view.c moves it, and timeline_draw.c draws.
 */
#pragma once

#include "tpprof/profile/thread_chart.h"
#include "ui/tui/browser.h"

struct timeline_place {
	size_t lane;
	u64 time;
};

struct timeline_view {
	struct view view;
	const char *absence;           /* why there is nothing to draw; or NULL */
	VEC(const struct lane *) rows; /* of browser->overview */
	struct scroll scroll;
	bool busiest_first;

	struct time_span shown; /* empty until the first chart has been read */
	struct timeline_place cursor;
	VEC(struct timeline_place) jumps; /* where each jump to a waker began */
	struct thread_chart *incoming;

	int columns, row_height; /* as last drawn */
};

/* The finest chart that has all of the span shown. */
const struct thread_chart *timeline_chart(const struct timeline_view *self);
/* The wait that the cursor is in, or else the last one before it; or NULL. It may be merged. */
const struct stretch *timeline_last_wait(const struct timeline_view *self);
void timeline_draw(struct view *view, struct grid *grid, struct box box);

static inline const struct lane *timeline_lane(const struct timeline_view *self)
{
	return &timeline_chart(self)->lanes.items[self->cursor.lane];
}

static inline u64 timeline_column_length(const struct timeline_view *self)
{
	return MAX(span_length(self->shown) / (u64)MAX(self->columns, 1), 1);
}

/* Where a column begins. */
static inline u64 timeline_column_time(const struct timeline_view *self, int column)
{
	return self->shown.from +
	       (u64)((double)span_length(self->shown) * column / MAX(self->columns, 1));
}
