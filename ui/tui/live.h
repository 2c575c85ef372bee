/* The browser on a live source: tpprof top. */
#pragma once

#include "tpprof/profile/decay.h"
#include "ui/command_output.h"

struct browser;

/* The caller sets the first four, and zeroes the rest. */
struct tui_live {
	const char *title;
	u64 interval; /* between refreshes */
	struct decay decay;
	struct command_output output;

	bool ended; /* the source came to its end */
	int signal; /* that ended the browser, or 0 */

	struct query *query; /* this and the rest belong to whatever shows the profile */
	u64 next_refresh;
	u64 resumed; /* when the last pause ended; or 0 */
	bool paused;
};

bool live_is_running(const struct browser *browser);
/* "LIVE", "PAUSED" or "ENDED", and whether weights decay. */
const char *live_state(const struct browser *browser);
/* Starts an empty profile for the browser's settings and filter. */
MUST_CHECK struct error *live_restart(struct browser *browser);
/* Takes in a batch. True if the screen needs drawing. */
bool live_work(struct browser *browser);
void live_release(struct browser *browser);
