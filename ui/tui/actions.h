/* What keys mean. One table gives the bindings, the help page and the hints. */
#pragma once

#include "ui/tui/input.h"

struct browser;

/* In the order of the help page. */
enum action {
	ACTION_NONE,

	ACTION_UP,
	ACTION_DOWN,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_PAGE_UP,
	ACTION_PAGE_DOWN,
	ACTION_FIRST,
	ACTION_LAST,
	ACTION_TOGGLE,
	ACTION_EXPAND,
	ACTION_COLLAPSE,
	ACTION_EXPAND_ALL,
	ACTION_COLLAPSE_ALL,

	ACTION_FUNCTIONS, /* the views, in the order of enum view_id */
	ACTION_TOP_DOWN,
	ACTION_BOTTOM_UP,
	ACTION_FLAME,
	ACTION_SYSCALLS,
	ACTION_EVENTS,
	ACTION_TIMELINE,
	ACTION_SOURCE,
	ACTION_HEAT_MAP,
	ACTION_QUALITY,
	ACTION_HELP,

	ACTION_ZOOM,
	ACTION_ZOOM_MENU,
	ACTION_ZOOM_THREAD,
	ACTION_ZOOM_BINARY,
	ACTION_FILTER,
	ACTION_RANGE,
	ACTION_BACK,
	ACTION_QUIT,

	ACTION_NEXT_EVENT,
	ACTION_PREVIOUS_EVENT,
	ACTION_SORT,
	ACTION_WEIGHT,
	ACTION_ORDER,
	ACTION_REVERSE,
	ACTION_ALL_FRAMES,
	ACTION_IDLE,
	ACTION_SEARCH,
	ACTION_NEXT_MATCH,
	ACTION_PREVIOUS_MATCH,

	ACTION_WIDEN,
	ACTION_PAN_LEFT,
	ACTION_PAN_RIGHT,
	ACTION_PREVIOUS_SPELL,
	ACTION_NEXT_SPELL,

	ACTION_PAUSE,
	ACTION_RESET,
	ACTION_DECAY,
	ACTION_OUTPUT,
	ACTION_COUNT,
};

struct binding {
	u32 keys[3];
	const char *keys_text; /* the first word is the key that hints name */
	const char *help;      /* both NULL where the action before it tells of this one too */
	/* Runs unless the view takes the action itself; may be NULL. */
	void (*run)(struct browser *browser, enum action action);
	const char *section; /* starts one on the help page */
};

extern const struct binding bindings[ACTION_COUNT];

enum action action_of_key(u32 code);
/* The lines that @action moves by, negative upwards, or 0. Either end is INT_MAX lines away. */
int action_distance(enum action action, int page);
