/* Going from one view, event or level to another. */
#include "ui/tui/commands.h"

#include "ui/tui/browser.h"

void show_view(struct browser *browser, enum action action)
{
	browser_set_panel(browser, NULL);
	browser_level(browser)->view = (enum view_id)(action - ACTION_FUNCTIONS);
}

void show_source(struct browser *browser, enum action action UNUSED)
{
	struct subject subject;

	browser_subject(browser, &subject);
	out_release(&subject.condition);
	if (subject.function == NO_FUNCTION)
		subject.function = browser_zoomed_function(browser);
	if (subject.function == NO_FUNCTION)
		browser_say(browser,
			    "There is no function on this line: move to one, then press a");
	else
		browser_set_panel(browser, source_view_new(subject.function, subject.line));
}

void switch_event(struct browser *browser, enum action action)
{
	u32 count = session_events(browser->options.session).count;
	u32 step = action == ACTION_NEXT_EVENT ? 1 : count - 1;
	u32 event = load_busy_event(browser_load(browser), browser->settings.event + step, step);

	if (count == 1) {
		browser_say(browser, "There is only this one event");
		return;
	}
	browser->event_chosen = true;
	browser->settings.event = event == browser->settings.event ? (event + step) % count : event;
	browser_forget(browser);
	browser_sync(browser);
}

void go_back(struct browser *browser, enum action action UNUSED)
{
	if (browser->panel) {
		browser_set_panel(browser, NULL);
	} else if (browser->levels.count > 1) {
		browser_pop(browser);
		browser_sync(browser);
	} else if (browser->search.text) {
		search_release(&browser->search);
	} else {
		browser_say(browser, "Nothing is zoomed; q quits");
	}
}

void quit(struct browser *browser, enum action action UNUSED)
{
	browser->quitting = true;
}

/* Outside the timeline, a minus does what a plus does. */
void toggle_instead(struct browser *browser, enum action action UNUSED)
{
	browser_act(browser, ACTION_TOGGLE);
}
