/* The table of actions, keys and help. */
#include "ui/tui/actions.h"

#include <limits.h>

#include "ui/tui/commands.h"

/* clang-format off */
const struct binding bindings[ACTION_COUNT] = {
	[ACTION_UP] = { .keys = { INPUT_UP, 'k' }, "Up Down k j", "a line", .section = "Moving" },
	[ACTION_DOWN] = { .keys = { INPUT_DOWN, 'j' } },
	[ACTION_LEFT] = { .keys = { INPUT_LEFT }, "Left Right", "close or open; out or in" },
	[ACTION_RIGHT] = { .keys = { INPUT_RIGHT } },
	[ACTION_PAGE_UP] = { .keys = { INPUT_PAGE_UP, INPUT_CONTROL('B') }, "PgUp PgDn", "a page" },
	[ACTION_PAGE_DOWN] = { .keys = { INPUT_PAGE_DOWN, ' ', INPUT_CONTROL('F') } },
	[ACTION_FIRST] = { .keys = { INPUT_HOME, 'g' }, "Home End", "the first or last line" },
	[ACTION_LAST] = { .keys = { INPUT_END, 'G' } },
	[ACTION_TOGGLE] = { .keys = { '+', '=' }, "+", "open or close one level" },
	[ACTION_EXPAND] = { .keys = { 'e' }, "e c", "expand or collapse this" },
	[ACTION_COLLAPSE] = { .keys = { 'c' } },
	[ACTION_EXPAND_ALL] = { .keys = { 'E' }, "E C", "expand or collapse all" },
	[ACTION_COLLAPSE_ALL] = { .keys = { 'C' } },

	[ACTION_FUNCTIONS] = { .keys = { '1' }, "1", "functions: self and total", show_view,
			       "Views" },
	[ACTION_TOP_DOWN] = { .keys = { '2' }, "2", "top-down: callers first", show_view },
	[ACTION_BOTTOM_UP] = { .keys = { '3' }, "3", "bottom-up: callees first", show_view },
	[ACTION_FLAME] = { .keys = { '4' }, "4", "flame graph", show_view },
	[ACTION_SYSCALLS] = { .keys = { '5' }, "5", "syscalls and their times", show_view },
	[ACTION_EVENTS] = { .keys = { '6' }, "6", "single events and stacks", show_view },
	[ACTION_TIMELINE] = { .keys = { '7' }, "7", "timeline of the threads", show_view },
	[ACTION_SOURCE] = { .keys = { 'a' }, "a", "source, with line weights", show_source },
	[ACTION_HEAT_MAP] = { .keys = { 'H' }, "H", "heat map of durations", show_heat_map },
	[ACTION_QUALITY] = { .keys = { 'i', '!' }, "i", "how far to trust the data", show_quality },
	[ACTION_HELP] = { .keys = { '?', 'h', INPUT_F1 }, "? h", "this help", show_keys },

	[ACTION_ZOOM] = { .keys = { INPUT_ENTER, '\r' }, "Enter", "zoom to this line", zoom_in,
			  "Zooming" },
	[ACTION_ZOOM_MENU] = { .keys = { 'm' }, "m", "menu of zooms from here", choose_zoom },
	[ACTION_ZOOM_THREAD] = { .keys = { 't' }, "t", "zoom to a thread", choose_thread },
	[ACTION_ZOOM_BINARY] = { .keys = { 'd' }, "d", "zoom to this line's binary",
				 zoom_to_binary },
	[ACTION_FILTER] = { .keys = { 'f' }, "f", "filter, as with --where", choose_filter },
	[ACTION_RANGE] = { .keys = { 'T' }, "T", "pick a range of time", choose_range },
	[ACTION_BACK] = { .keys = { INPUT_ESCAPE, INPUT_BACKSPACE }, "Esc", "back, or cancel",
			  go_back },
	[ACTION_QUIT] = { .keys = { 'q', 'Q' }, "q", "quit", quit },

	[ACTION_NEXT_EVENT] = { .keys = { INPUT_TAB }, "Tab", "next event", switch_event,
				"Showing" },
	[ACTION_PREVIOUS_EVENT] = { .keys = { INPUT_BACK_TAB }, .run = switch_event },
	[ACTION_SORT] = { .keys = { 's' }, "s", "sort keys", choose_keys },
	[ACTION_WEIGHT] = { .keys = { 'w' }, "w", "weight", choose_weight },
	[ACTION_ORDER] = { .keys = { 'o' }, "o", "order by another column" },
	[ACTION_REVERSE] = { .keys = { 'r' }, "r", "callers or callees" },
	[ACTION_ALL_FRAMES] = { .keys = { 'A' }, "A", "all frames, or trimmed", toggle_trimming },
	[ACTION_IDLE] = { .keys = { 'I' }, "I", "parked threads on or off", toggle_parked },
	[ACTION_SEARCH] = { .keys = { '/' }, "/", "search names and values", start_search },
	[ACTION_NEXT_MATCH] = { .keys = { 'n' }, "n N", "next or previous match", repeat_search },
	[ACTION_PREVIOUS_MATCH] = { .keys = { 'N' }, .run = repeat_search },

	[ACTION_WIDEN] = { .keys = { '-' }, "- +", "more or less time", toggle_instead,
			   "In the timeline" },
	[ACTION_PAN_LEFT] = { .keys = { '<', ',' }, "<> , .", "earlier or later" },
	[ACTION_PAN_RIGHT] = { .keys = { '>', '.' } },
	[ACTION_PREVIOUS_SPELL] = { .keys = { '[' }, "[]", "previous or next state" },
	[ACTION_NEXT_SPELL] = { .keys = { ']' }, "Enter Esc", "to the waker, and back" },

	[ACTION_PAUSE] = { .keys = { 'p' }, "p", "pause or resume", steer_live, "In top" },
	[ACTION_RESET] = { .keys = { 'z' }, "z", "reset all weights to zero", steer_live },
	[ACTION_DECAY] = { .keys = { 'D' }, "D", "decay on or off", steer_live },
	[ACTION_OUTPUT] = { .keys = { 'O' }, "O", "the command's own output", show_output },
};
/* clang-format on */

enum action action_of_key(u32 code)
{
	for (enum action action = 0; code && action < ACTION_COUNT; action++)
		for (size_t i = 0; i < ARRAY_SIZE(bindings[action].keys); i++)
			if (bindings[action].keys[i] == code)
				return action;
	return ACTION_NONE;
}

int action_distance(enum action action, int page)
{
	const int distances[ACTION_COUNT] = {
		[ACTION_UP] = -1,
		[ACTION_DOWN] = 1,
		[ACTION_PAGE_UP] = -MAX(page - 1, 1),
		[ACTION_PAGE_DOWN] = MAX(page - 1, 1),
		[ACTION_FIRST] = -INT_MAX,
		[ACTION_LAST] = INT_MAX,
	};

	return distances[action];
}
