/* Reading a window of events, and searching all of them. */
#include "ui/tui/event_window.h"

#include "tpprof/profile/history.h"
#include "ui/tui/event_text.h"

struct window_match {
	bool found;
	struct rank rank;
};

struct window_query {
	struct job job;
	struct sink sink;
	struct browser *browser;
	struct window_request request;
	struct event_window *destination, window;
	struct query *query;
	u64 serial;
	struct window_match nearest, outermost; /* beyond the place, and of all */
	struct outbuf text;
};

/* Whether the search, going its way, comes to @a before @b. */
static bool precedes(const struct window_query *window_query, struct rank a, struct rank b)
{
	return window_query->request.backwards ? rank_compare(a, b) > 0 : rank_compare(a, b) < 0;
}

static bool would_improve(const struct window_query *window_query, struct window_match match,
			  struct rank rank)
{
	return !match.found || precedes(window_query, rank, match.rank);
}

static void try_match(struct window_query *window_query, const struct sample *sample,
		      struct rank rank)
{
	bool beyond = precedes(window_query, window_query->request.place, rank);
	struct window_match *best = beyond ? &window_query->nearest : &window_query->outermost;

	if (would_improve(window_query, *best, rank) &&
	    sample_matches(window_query->browser, sample, &window_query->text))
		*best = (struct window_match){ true, rank };
}

static void visit(void *context, const struct sample *sample, u64 serial)
{
	struct window_query *window_query = context;
	struct rank rank = rank_of(sample, serial, window_query->request.slowest_first);

	if (!browser_zoom_has_sample(window_query->browser, sample))
		return;
	if (window_query->request.searching)
		try_match(window_query, sample, rank);
	else if (rank_compare(rank, window_query->request.place) < 0)
		shortlist_offer(&window_query->window.before, sample, rank);
	else
		shortlist_offer(&window_query->window.after, sample, rank);
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct window_query *window_query = container_of(sink, struct window_query, sink);

	visit(window_query, sample, ++window_query->serial);
}

/* In the order of the file, what comes later cannot change the answer. */
static bool has_enough(const struct window_query *window_query)
{
	const struct window_request *request = &window_query->request;

	if (request->slowest_first)
		return false;
	if (!request->searching)
		return window_query->window.after.offered > WINDOW_REACH;
	return window_query->nearest.found &&
	       (!request->backwards || window_query->serial >= request->place.serial);
}

static struct error *step(struct job *job, bool *done)
{
	struct window_query *window_query = container_of(job, struct window_query, job);
	struct error *error = query_step(window_query->query, done);

	*done |= has_enough(window_query);
	return error;
}

static double progress(const struct job *job)
{
	return query_progress(container_of(job, struct window_query, job)->query);
}

static void deliver(struct window_query *window_query)
{
	struct window_request request = window_query->request;
	struct window_match match =
		window_query->nearest.found ? window_query->nearest : window_query->outermost;

	if (!request.searching) {
		shortlist_settle(&window_query->window.before);
		shortlist_settle(&window_query->window.after);
		window_release(window_query->destination);
		*window_query->destination = window_query->window;
		window_query->window = (struct event_window){ 0 };
		request.arrived(request.context);
	} else if (match.found) {
		request.searching = false;
		request.place = match.rank;
		window_fill(window_query->destination, window_query->browser, &request);
	} else {
		browser_say(window_query->browser, "No match for '%s'",
			    window_query->browser->search.text);
	}
}

static void window_query_free(struct window_query *window_query)
{
	query_free(window_query->query);
	window_release(&window_query->window);
	out_release(&window_query->text);
	free(window_query);
}

static void finish(struct job *job, bool complete)
{
	struct window_query *window_query = container_of(job, struct window_query, job);

	if (complete)
		deliver(window_query);
	else
		browser_say(window_query->browser, "Cancelled");
	window_query_free(window_query);
}

static struct window_query *window_query_new(struct event_window *window, struct browser *browser,
					     const struct window_request *request)
{
	struct window_query *window_query = mem_new(struct window_query);

	*window_query = (struct window_query){
		.job = { request->searching ? "Searching the events" : "Reading the events", step,
			 progress, finish },
		.sink = { .sample = take_sample, .wants_stacks = true, .wants_files = true },
		.browser = browser,
		.request = *request,
		.destination = window,
		.window = { .before = { .limit = WINDOW_REACH, .highest = true },
			    .after = { .limit = WINDOW_REACH },
			    .slowest_first = request->slowest_first },
	};
	return window_query;
}

/* False if the samples in memory are too few to tell. */
static bool read_from_memory(struct window_query *window_query)
{
	const struct browser *browser = window_query->browser;
	const struct shortlist *opening = &browser_load(browser)->opening;

	if (browser->history) {
		history_visit(browser->history, window_query->request.slowest_first, visit,
			      window_query);
		return true;
	}
	for (size_t i = 0; i < opening->count; i++)
		take_sample(&window_query->sink, &opening->slots.items[i].sample);
	return opening->count == opening->offered || has_enough(window_query);
}

void window_fill(struct event_window *window, struct browser *browser,
		 const struct window_request *request)
{
	struct selection selection = browser_selection(browser);
	struct window_query *window_query = window_query_new(window, browser, request);
	struct error *error;

	if (read_from_memory(window_query)) {
		finish(&window_query->job, true);
		return;
	}
	window_query_free(window_query);
	window_query = window_query_new(window, browser, request);
	error = query_new(browser->options.session, &selection, &window_query->sink,
			  &window_query->query);
	if (error) {
		window_query_free(window_query);
		browser_complain(browser, error);
	} else {
		browser->job = &window_query->job;
	}
}

void window_release(struct event_window *window)
{
	shortlist_release(&window->before);
	shortlist_release(&window->after);
}
