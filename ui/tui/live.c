/* Refreshing, pausing and resetting a live profile. */
#include "ui/tui/live.h"

#include "tpprof/base/units.h"
#include "ui/tui/browser.h"
#include "ui/tui/commands.h"
#include "ui/tui/feed.h"

/* An empty screen is not kept for a whole interval. */
#define FIRST_REFRESH (250 * NSEC_PER_MSEC)

bool live_is_running(const struct browser *browser)
{
	return browser->options.live && !browser->options.live->ended;
}

const char *live_state(const struct browser *browser)
{
	const struct tui_live *live = browser->options.live;

	if (live->ended)
		return "ENDED";
	return live->paused ? "PAUSED" : live->aging.decays ? "LIVE, decaying" : "LIVE";
}

static struct sink *connect_feed(struct browser *browser)
{
	return feed_sink(browser->feed,
			 browser->options.live->paused ? NULL : browser_load(browser)->profile);
}

static void start_afresh(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct level *root = browser->levels.items;

	browser_forget(browser);
	load_free(root->load);
	root->load = load_new(browser);
	if (live->scan)
		scan_quality(live->scan, &root->load->quality);
	feed_clear(browser->feed);
	live->paused = false;
	aging_start(&live->aging, root->load->profile, live->scan);
	connect_feed(browser);
	browser->origin = monotonic_now();
	live->next_refresh = browser->origin + MIN(live->interval, FIRST_REFRESH);
}

struct error *live_restart(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct selection selection = browser_selection(browser);

	start_afresh(browser);
	if (!live->scan)
		return scan_new(browser->options.dataset, &selection, connect_feed(browser),
				&live->scan);
	browser_say(browser, "Counting starts again from now");
	return scan_select(live->scan, &selection);
}

static void refresh(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct load *load = browser_load(browser);

	browser_forget(browser);
	aging_step(&live->aging, load->profile, live->scan, !live->paused);
	if (!live->paused) {
		feed_drop_ongoing(browser->feed);
		profile_drop_ongoing(load->profile);
		scan_show_ongoing(live->scan);
		load->from = browser->origin;
		load->to = MAX(load->to, scan_time(live->scan));
	}
	scan_quality(live->scan, &load->quality);
	if (!browser->topic_chosen)
		browser->settings.topic = load_busy_topic(load, browser->settings.topic, 1);
	live->next_refresh = monotonic_now() + live->interval;
}

/* The events are gone, so the last filter can no longer be undone: it becomes the root's. */
static void fix_filter(struct browser *browser)
{
	const char *where = browser_load(browser)->where;

	vec_for_each(level, &browser->levels) {
		free(level->where);
		level->where = *where ? mem_strdup(where) : NULL;
	}
	for (size_t i = browser->levels.count; i--;)
		if (browser->levels.items[i].kind == LEVEL_FILTER)
			browser_remove_level(browser, i);
}

bool live_work(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct error *error = scan_step(live->scan, &live->ended);

	command_output_read(&live->output);
	if (error) {
		browser->failure = error;
		browser->quitting = true;
		return true;
	}
	if (!live->ended && monotonic_now() < live->next_refresh &&
	    !aging_is_urgent(browser_load(browser)->profile))
		return false;
	refresh(browser);
	if (live->ended) {
		fix_filter(browser);
		browser_say(browser, "Sampling has ended; the profile stays until q");
	}
	return true;
}

void live_release(struct browser *browser)
{
	if (browser->options.live)
		scan_free(browser->options.live->scan);
}

void steer_live(struct browser *browser, enum action action)
{
	struct tui_live *live = browser->options.live;

	if (!live_is_running(browser)) {
		browser_say(browser, live ? "Sampling has ended" : "That key is for tpprof top");
	} else if (action == ACTION_RESET) {
		start_afresh(browser);
	} else if (action == ACTION_DECAY) {
		live->aging.decays ^= true;
		if (live->aging.decays)
			browser_say(browser, "Weights halve every %s",
				    format_duration(live->aging.half_life).text);
		else
			browser_say(browser, "Weights add up without decay");
	} else {
		refresh(browser);
		live->paused ^= true;
		connect_feed(browser);
		if (live->paused)
			browser_say(browser, "Events are not counted until p resumes");
	}
}
