/* The interactive browser of report and top. */
#pragma once

#include "tpprof/profile/tree.h"

struct tui_live;

enum tui_totals {
	TOTALS_SHOWN,  /* self and total, heaviest self first */
	TOTALS_FIRST,  /* --children: heaviest total first */
	TOTALS_HIDDEN, /* --no-children: no rows for mere callers */
};

/* All borrowed. But for @session and @notices, it is ready when zeroed. */
struct tui_options {
	struct session *session;
	struct notices *notices; /* shown on request, and left for the caller to print */
	struct profile_request request;
	const char *symfs; /* sources are sought under it first; or NULL */
	enum tui_totals totals;
	bool callees;          /* a function opens to its callees, not its callers */
	struct tui_live *live; /* for top; else NULL */
};

/* Whether standard output is a terminal that can show the browser, with a keyboard. */
bool tui_is_possible(void);
/* Returns when the user quits. The terminal is as it was, also after an error. */
MUST_CHECK struct error *tui_run(const struct tui_options *options);
