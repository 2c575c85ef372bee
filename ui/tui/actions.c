/* The table of actions, keys and help. */
#include "ui/tui/actions.h"

#include <limits.h>

#include "ui/tui/commands.h"

/* clang-format off */
const struct binding bindings[ACTION_COUNT] = {
	[ACTION_UP] = { "Up k", { INPUT_UP, 'k' }, "up a line", .section = "Moving" },
	[ACTION_DOWN] = { "Down j", { INPUT_DOWN, 'j' }, "down a line" },
	[ACTION_LEFT] = { "Left", { INPUT_LEFT }, "close, or to the parent" },
	[ACTION_RIGHT] = { "Right", { INPUT_RIGHT }, "open, or to the first child" },
	[ACTION_PAGE_UP] = { "PgUp", { INPUT_PAGE_UP, INPUT_CONTROL('B') }, "up a page" },
	[ACTION_PAGE_DOWN] = { "PgDn Space", { INPUT_PAGE_DOWN, ' ', INPUT_CONTROL('F') },
			       "down a page" },
	[ACTION_FIRST] = { "Home g", { INPUT_HOME, 'g' }, "to the first line" },
	[ACTION_LAST] = { "End G", { INPUT_END, 'G' }, "to the last line" },
	[ACTION_TOGGLE] = { "+", { '+', '=', '-' }, "open or close one level" },
	[ACTION_EXPAND] = { "e", { 'e' }, "expand all under this line" },
	[ACTION_COLLAPSE] = { "c", { 'c' }, "collapse this line" },
	[ACTION_EXPAND_ALL] = { "E", { 'E' }, "expand everything" },
	[ACTION_COLLAPSE_ALL] = { "C", { 'C' }, "collapse everything" },

	[ACTION_FUNCTIONS] = { "1", { '1' }, "functions: self and total", show_view, "Views" },
	[ACTION_TOP_DOWN] = { "2", { '2' }, "top-down: callers first", show_view },
	[ACTION_BOTTOM_UP] = { "3", { '3' }, "bottom-up: callees first", show_view },
	[ACTION_FLAME] = { "4", { '4' }, "flame graph", show_view },
	[ACTION_SYSCALLS] = { "5", { '5' }, "syscalls and their times", show_view },
	[ACTION_EVENTS] = { "6", { '6' }, "single events and stacks", show_view },
	[ACTION_SOURCE] = { "a", { 'a' }, "source, with line weights", show_source },
	[ACTION_QUALITY] = { "i", { 'i', '!' }, "how far to trust the data", show_quality },
	[ACTION_HELP] = { "? h", { '?', 'h', INPUT_F1 }, "this help", show_keys },

	[ACTION_ZOOM] = { "Enter", { INPUT_ENTER, '\r' }, "zoom to this line", zoom_in, "Zooming" },
	[ACTION_ZOOM_MENU] = { "m", { 'm' }, "menu of all zooms from here", choose_zoom },
	[ACTION_ZOOM_THREAD] = { "t", { 't' }, "zoom to a thread", choose_thread },
	[ACTION_ZOOM_BINARY] = { "d", { 'd' }, "zoom to this line's binary", zoom_to_binary },
	[ACTION_FILTER] = { "f", { 'f' }, "filter, as with --where", choose_filter },
	[ACTION_RANGE] = { "T", { 'T' }, "pick a range of time", choose_range },
	[ACTION_BACK] = { "Esc", { INPUT_ESCAPE, INPUT_BACKSPACE }, "back, or cancel", go_back },
	[ACTION_QUIT] = { "q", { 'q', 'Q' }, "quit", quit },

	[ACTION_NEXT_TOPIC] = { "Tab", { INPUT_TAB }, "next event", switch_topic, "Showing" },
	[ACTION_PREVIOUS_TOPIC] = { "Shift-Tab", { INPUT_BACK_TAB }, "previous event", switch_topic },
	[ACTION_SORT] = { "s", { 's' }, "sort keys", choose_keys },
	[ACTION_WEIGHT] = { "w", { 'w' }, "weight", choose_weight },
	[ACTION_ORDER] = { "o", { 'o' }, "order by another column" },
	[ACTION_REVERSE] = { "r", { 'r' }, "callers or callees" },
	[ACTION_SEARCH] = { "/", { '/' }, "search names and values", start_search },
	[ACTION_NEXT_MATCH] = { "n", { 'n' }, "next match", repeat_search },
	[ACTION_PREVIOUS_MATCH] = { "N", { 'N' }, "previous match", repeat_search },

	[ACTION_PAUSE] = { "p", { 'p' }, "pause or resume", steer_live, "In top" },
	[ACTION_RESET] = { "z", { 'z' }, "reset all weights to zero", steer_live },
	[ACTION_DECAY] = { "D", { 'D' }, "decay on or off", steer_live },
	[ACTION_OUTPUT] = { "O", { 'O' }, "the command's own output", show_output },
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
