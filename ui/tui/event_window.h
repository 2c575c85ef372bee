/* The stretch of single events that is in memory. The rest is read when the cursor gets there. */
#pragma once

#include "tpprof/profile/shortlist.h"
#include "ui/tui/browser.h"

/* On either side of the place asked for. */
#define WINDOW_REACH 1000

/* Ready when zeroed. */
struct event_window {
	struct shortlist before, after;
	bool slowest_first;
};

struct window_request {
	struct rank place;
	bool slowest_first;
	/* Not at @place but at the next match of the search beyond it, going round the end. */
	bool searching, backwards;
	/* Called unless cancelled or nothing matches. The window starts anew at after.slots[0]. */
	void (*arrived)(void *context);
	void *context;
};

/* At once from the samples in memory, or else by a job. Until then @window stays as it is. */
void window_fill(struct event_window *window, struct browser *browser,
		 const struct window_request *request);
void window_release(struct event_window *window);

static inline size_t window_count(const struct event_window *window)
{
	return window->before.count + window->after.count;
}

static inline const struct kept_sample *window_sample(const struct event_window *window,
						      size_t index)
{
	if (index < window->before.count)
		return &window->before.slots.items[window->before.count - 1 - index];
	return &window->after.slots.items[index - window->before.count];
}

/* How many events come before the first in the window. */
static inline u64 window_start(const struct event_window *window)
{
	return window->before.offered - window->before.count;
}

static inline bool window_has_end(const struct event_window *window)
{
	return window->after.offered == window->after.count;
}
