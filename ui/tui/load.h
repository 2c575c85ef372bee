/* Profiles, and the queries that fill them when what is in hand cannot answer. */
#pragma once

#include "tpprof/profile/profile.h"
#include "tpprof/profile/shortlist.h"

struct browser;

/* A profile with its account, and what it was made for. */
struct loaded_profile {
	struct profile *profile;
	struct quality quality;
	struct shortlist opening; /* a file's first samples, so that listing them takes no query */
	u64 from, to;             /* the time that was looked at; 0 if unknown */
	struct weight weight;
	char *where;
	bool partial; /* the user stopped its query */
};

/* Empty, for the browser's settings and filter. */
struct loaded_profile *load_new(const struct browser *browser);
void load_free(struct loaded_profile *load);
/* The first event with samples, from @start in strides of @step; @start if there is none. */
u32 load_busy_event(const struct loaded_profile *load, u32 start, u32 step);

/* Starts the first query. A bad selection is refused here. */
MUST_CHECK struct error *load_first(struct browser *browser);
/* For a pipe: an error saying that @what would take a second reading. Otherwise NULL. */
MUST_CHECK struct error *load_check_again(const struct browser *browser, const char *what);
/* Whether the load in hand has all that the settings ask for. */
bool load_has_settings(const struct browser *browser);
