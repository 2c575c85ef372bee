/* The loop that joins the browser to the terminal. */
#include "ui/tui/tui.h"

#include "tpprof/base/units.h"
#include "ui/tui/browser.h"
#include "ui/tui/live.h"
#include "ui/tui/terminal.h"

/* A job this short shows no progress, and keys typed meanwhile wait their turn. */
#define PATIENCE (150 * NSEC_PER_MSEC)
#define PROGRESS_INTERVAL (50 * NSEC_PER_MSEC)

bool tui_is_possible(void)
{
	return terminal_is_usable();
}

static void show(struct browser *browser, struct terminal *terminal)
{
	terminal_describe(terminal, &browser->grid);
	browser_draw(browser);
	terminal_show(terminal, &browser->grid);
}

static void wait_for_job(struct browser *browser, struct terminal *terminal)
{
	u64 next_look = monotonic_now() + PATIENCE;

	while (browser->job && !browser->quitting) {
		browser_work(browser);
		if (!browser->job || monotonic_now() < next_look)
			continue;
		show(browser, terminal);
		next_look = monotonic_now() + PROGRESS_INTERVAL;
		for (struct input input; browser->job && !browser->quitting &&
					 (input = terminal_read(terminal, false)).code;)
			browser_input(browser, input);
	}
}

/* Returns when there is something new to draw. */
static void wait_for_change(struct browser *browser, struct terminal *terminal)
{
	struct input input;

	while (!(input = terminal_read(terminal, !browser_is_working(browser))).code)
		if (browser_work(browser))
			return;
	browser_input(browser, input);
}

struct error *tui_run(const struct tui_options *options)
{
	struct terminal *terminal;
	struct browser *browser;
	struct error *error = browser_new(options, &browser);
	int signal;

	if (error)
		return error;
	error = terminal_open(options->live, &terminal);
	if (error) {
		browser_free(browser);
		return error;
	}
	terminal_describe(terminal, &browser->grid);
	for (wait_for_job(browser, terminal); !browser->quitting; wait_for_job(browser, terminal)) {
		show(browser, terminal);
		if (!browser->job)
			wait_for_change(browser, terminal);
	}
	signal = terminal_close(terminal);
	if (options->live)
		options->live->signal = signal;
	error = browser->failure;
	browser->failure = NULL;
	browser_free(browser);
	return error;
}
