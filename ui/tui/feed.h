/*
 * Stands between a source that can be read only once and its profile, and keeps the latest and the
 * slowest items for the events view.
 */
#pragma once

#include "tpprof/analysis/profile.h"
#include "ui/tui/shortlist.h"

#define FEED_LATEST 10000
#define FEED_SLOWEST 1000

struct feed;

struct feed *feed_new(struct stacks *stacks);
void feed_free(struct feed *feed);

/* Always the same sink. Its items go to @profile from now on; with NULL they go nowhere. */
struct sink *feed_sink(struct feed *feed, struct profile *profile);
void feed_clear(struct feed *feed);
/* Forgets what scan_show_ongoing() has shown. */
void feed_drop_ongoing(struct feed *feed);
/* Whether it still has every item since it was cleared. */
bool feed_has_all(const struct feed *feed);

typedef void item_visitor(void *context, const struct item *item, u64 serial);

/* Any earlier ones of the slowest if @with_slowest, the latest items, and then the ongoing ones. */
void feed_visit(const struct feed *feed, bool with_slowest, item_visitor *visit, void *context);
