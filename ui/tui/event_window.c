/* Reading a window of events, and searching all of them. */
#include "ui/tui/event_window.h"

#include "ui/tui/event_text.h"
#include "ui/tui/feed.h"

struct match {
	bool found;
	struct rank rank;
};

struct reading {
	struct job job;
	struct sink sink;
	struct browser *browser;
	struct window_request request;
	struct event_window *destination, window;
	struct scan *scan;
	u64 serial;
	struct match nearest, outermost; /* beyond the place, and of all */
	struct outbuf text;
};

/* Whether the search, going its way, comes to @a before @b. */
static bool precedes(const struct reading *reading, struct rank a, struct rank b)
{
	return reading->request.backwards ? rank_compare(a, b) > 0 : rank_compare(a, b) < 0;
}

static bool would_improve(const struct reading *reading, struct match match, struct rank rank)
{
	return !match.found || precedes(reading, rank, match.rank);
}

static void try_match(struct reading *reading, const struct item *item, struct rank rank)
{
	bool beyond = precedes(reading, reading->request.place, rank);
	struct match *best = beyond ? &reading->nearest : &reading->outermost;

	if (would_improve(reading, *best, rank) &&
	    item_matches(reading->browser, item, &reading->text))
		*best = (struct match){ true, rank };
}

static void visit(void *context, const struct item *item, u64 serial)
{
	struct reading *reading = context;
	struct rank rank = rank_of(item, serial, reading->request.slowest_first);

	if (!browser_zoom_has_item(reading->browser, item))
		return;
	if (reading->request.searching)
		try_match(reading, item, rank);
	else if (rank_compare(rank, reading->request.place) < 0)
		shortlist_offer(&reading->window.before, item, rank);
	else
		shortlist_offer(&reading->window.after, item, rank);
}

static void take_item(struct sink *sink, const struct item *item)
{
	struct reading *reading = container_of(sink, struct reading, sink);

	visit(reading, item, ++reading->serial);
}

/* In the order of the file, what comes later cannot change the answer. */
static bool has_enough(const struct reading *reading)
{
	const struct window_request *request = &reading->request;

	if (request->slowest_first)
		return false;
	if (!request->searching)
		return reading->window.after.offered > WINDOW_REACH;
	return reading->nearest.found &&
	       (!request->backwards || reading->serial >= request->place.serial);
}

static struct error *step(struct job *job, bool *done)
{
	struct reading *reading = container_of(job, struct reading, job);
	struct error *error = scan_step(reading->scan, done);

	*done |= has_enough(reading);
	return error;
}

static double progress(const struct job *job)
{
	return scan_progress(container_of(job, struct reading, job)->scan);
}

static void deliver(struct reading *reading)
{
	struct window_request request = reading->request;
	struct match match = reading->nearest.found ? reading->nearest : reading->outermost;

	if (!request.searching) {
		shortlist_settle(&reading->window.before);
		shortlist_settle(&reading->window.after);
		window_release(reading->destination);
		*reading->destination = reading->window;
		reading->window = (struct event_window){ 0 };
		request.arrived(request.context);
	} else if (match.found) {
		request.searching = false;
		request.place = match.rank;
		window_fill(reading->destination, reading->browser, &request);
	} else {
		browser_say(reading->browser, "No match for '%s'", reading->browser->search.text);
	}
}

static void reading_free(struct reading *reading)
{
	scan_free(reading->scan);
	window_release(&reading->window);
	out_release(&reading->text);
	free(reading);
}

static void finish(struct job *job, bool complete)
{
	struct reading *reading = container_of(job, struct reading, job);

	if (complete)
		deliver(reading);
	else
		browser_say(reading->browser, "Cancelled");
	reading_free(reading);
}

static struct reading *reading_new(struct event_window *window, struct browser *browser,
				   const struct window_request *request)
{
	struct reading *reading = mem_new(struct reading);

	*reading = (struct reading){
		.job = { request->searching ? "Searching the events" : "Reading the events", step,
			 progress, finish },
		.sink = { .item = take_item, .wants_stacks = true },
		.browser = browser,
		.request = *request,
		.destination = window,
		.window = { .before = { .limit = WINDOW_REACH, .highest = true },
			    .after = { .limit = WINDOW_REACH },
			    .slowest_first = request->slowest_first },
	};
	return reading;
}

/* False if the items in memory are too few to tell. */
static bool read_from_memory(struct reading *reading)
{
	const struct browser *browser = reading->browser;
	const struct shortlist *opening = &browser_load(browser)->opening;

	if (browser->feed) {
		feed_visit(browser->feed, reading->request.slowest_first, visit, reading);
		return true;
	}
	for (size_t i = 0; i < opening->count; i++)
		take_item(&reading->sink, &opening->slots.items[i].item);
	return opening->count == opening->offered || has_enough(reading);
}

void window_fill(struct event_window *window, struct browser *browser,
		 const struct window_request *request)
{
	struct selection selection = browser_selection(browser);
	struct reading *reading = reading_new(window, browser, request);
	struct error *error;

	if (read_from_memory(reading)) {
		finish(&reading->job, true);
		return;
	}
	reading_free(reading);
	reading = reading_new(window, browser, request);
	error = scan_new(browser->options.dataset, &selection, &reading->sink, &reading->scan);
	if (error) {
		reading_free(reading);
		browser_complain(browser, error);
	} else {
		browser->job = &reading->job;
	}
}

void window_release(struct event_window *window)
{
	shortlist_release(&window->before);
	shortlist_release(&window->after);
}
