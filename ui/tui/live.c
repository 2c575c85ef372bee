/* Refreshing, pausing and resetting a live profile. */
#include "ui/tui/live.h"

#include "tpprof/base/units.h"
#include "tpprof/profile/history.h"
#include "ui/tui/browser.h"
#include "ui/tui/commands.h"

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
	return live->paused ? "PAUSED" : live->decay.decays ? "LIVE, decaying" : "LIVE";
}

static struct sink *connect_history(struct browser *browser)
{
	return history_sink(browser->history,
			    browser->options.live->paused ? NULL : browser_load(browser)->profile);
}

static void start_afresh(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct level *root = browser->levels.items;

	browser_forget(browser);
	load_free(root->load);
	root->load = load_new(browser);
	if (live->query)
		query_quality(live->query, &root->load->quality);
	history_clear(browser->history);
	live->paused = false;
	decay_start(&live->decay, root->load->profile, live->query);
	connect_history(browser);
	browser->origin = monotonic_now();
	live->next_refresh = browser->origin + MIN(live->interval, FIRST_REFRESH);
}

struct error *live_restart(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct selection selection = browser_selection(browser);

	start_afresh(browser);
	if (!live->query)
		return query_new(browser->options.session, &selection, connect_history(browser),
				 &live->query);
	browser_say(browser, "Counting starts again from now");
	return query_select(live->query, &selection);
}

static void refresh(struct browser *browser)
{
	struct tui_live *live = browser->options.live;
	struct loaded_profile *load = browser_load(browser);

	browser_forget(browser);
	decay_step(&live->decay, load->profile, live->query, !live->paused);
	if (!live->paused) {
		history_drop_ongoing(browser->history);
		profile_drop_ongoing(load->profile);
		query_show_ongoing(live->query);
		load->from = browser->origin;
		load->to = MAX(load->to, query_time(live->query));
	}
	query_quality(live->query, &load->quality);
	if (!browser->event_chosen)
		browser->settings.event = load_busy_event(load, browser->settings.event, 1);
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
	struct error *error = query_step(live->query, &live->ended);

	command_output_read(&live->output);
	if (error) {
		browser->failure = error;
		browser->quitting = true;
		return true;
	}
	if (!live->ended && monotonic_now() < live->next_refresh &&
	    !decay_is_urgent(browser_load(browser)->profile))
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
		query_free(browser->options.live->query);
}

void steer_live(struct browser *browser, enum action action)
{
	struct tui_live *live = browser->options.live;

	if (!live_is_running(browser)) {
		browser_say(browser, live ? "Sampling has ended" : "That key is for tpprof top");
	} else if (action == ACTION_RESET) {
		start_afresh(browser);
	} else if (action == ACTION_DECAY) {
		live->decay.decays ^= true;
		if (live->decay.decays)
			browser_say(browser, "Weights halve every %s",
				    format_duration(live->decay.half_life).text);
		else
			browser_say(browser, "Weights add up without decay");
	} else {
		refresh(browser);
		live->paused ^= true;
		if (!live->paused)
			live->resumed = query_time(live->query);
		connect_history(browser);
		if (live->paused)
			browser_say(browser, "Events are not counted until p resumes");
	}
}
