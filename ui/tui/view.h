/* What fills the middle of the screen: one of the views, or a panel laid over them. */
#pragma once

#include "tpprof/profile/rows.h"
#include "ui/tui/actions.h"
#include "ui/tui/grid.h"

enum view_id {
	VIEW_FUNCTIONS,
	VIEW_TOP_DOWN,
	VIEW_BOTTOM_UP,
	VIEW_FLAME,
	VIEW_SYSCALLS,
	VIEW_EVENTS,
	VIEW_TIMELINE,
	VIEW_COUNT,
};

#define SUBJECT_FOCUSES_MAX (KEYS_MAX + 2)

/* What the cursor is on. */
struct subject {
	const struct stacks *stacks;
	u32 function;                              /* or NO_FUNCTION */
	u32 line;                                  /* within it, or 0 */
	struct focus focuses[SUBJECT_FOCUSES_MAX]; /* the likeliest zoom first */
	u32 focus_count;
	const char *call_name;   /* of a row of the syscalls view; or NULL */
	struct outbuf condition; /* for what only a filter can zoom to; may be empty */
};

struct hint {
	enum action action;
	const char *text;
};

enum find {
	FIND_FROM_HERE,
	FIND_NEXT,
	FIND_PREVIOUS,
};

struct view;

/* All but draw() and act() are optional. */
struct view_ops {
	/* Works out what to show from view->slice, with the cursor on what it was on before. */
	void (*build)(struct view *view);
	/* Drops all that came from the slice. */
	void (*forget)(struct view *view);
	void (*release)(struct view *view);

	void (*draw)(struct view *view, struct grid *grid, struct box box);
	/* Adds the view's own zoom to the breadcrumb. */
	void (*trail)(struct view *view, struct outbuf *out);
	/* False leaves @action to the browser. */
	bool (*act)(struct view *view, enum action action);
	void (*click)(struct view *view, int x, int y);
	void (*subject)(struct view *view, struct subject *subject);
	/* Moves to a match of the browser's search, going round the end. False if there is none. */
	bool (*find)(struct view *view, enum find find);
};

/* The first member of each view's own struct. */
struct view {
	const struct view_ops *ops;
	const struct hint *hints; /* most useful first, ending in ACTION_NONE; or NULL */
	struct browser *browser;
	const struct slice *slice; /* NULL until built */
	struct box box;            /* of its lines, as last drawn */
};

struct view *outline_view_new(enum view_id id);
struct view *flame_view_new(void);
struct view *syscalls_view_new(void);
struct view *events_view_new(void);
struct view *timeline_view_new(void);
struct view *source_view_new(u32 function, u32 line);
struct view *code_view_new(u32 function);

/* From another view, built or not: if an event matches the search, the browser shows that. */
void events_view_search(struct view *view);

void view_build(struct view *view, const struct slice *slice);
/* These two accept NULL. */
void view_forget(struct view *view);
void view_free(struct view *view);

void subject_add(struct subject *subject, struct focus focus);
/* Makes it the subject's function, and offers it for zooming. */
void subject_add_function(struct subject *subject, u32 function);
void subject_add_row(struct subject *subject, const struct key_list *keys, const struct row *row);

/* The cursor of a flat list, and the first line on the screen. */
struct scroll {
	size_t cursor, top;
};

/* False if @action is no movement. */
bool scroll_act(struct scroll *scroll, enum action action, size_t count, int height);
/* Keeps the cursor within the list and on the screen. */
void scroll_fit(struct scroll *scroll, size_t count, int height);
/* A line that is off the screen comes to its middle. */
void scroll_jump(struct scroll *scroll, size_t line, int height);
/* Moves to the line at @y of @box. True if the cursor was there already. */
bool scroll_click(struct scroll *scroll, size_t count, struct box box, int x, int y);
/* The line that a search tries at its @step, counting from 0 up to @count. */
size_t find_step(size_t cursor, size_t count, enum find find, size_t step);
