/* The sink for pipes and live sources. */
#include "ui/tui/feed.h"

/* Above those of items, and by thread, so that the cursor stays with a call while it waits. */
#define ONGOING_SERIALS (1ULL << 63)

struct feed {
	struct sink sink;
	struct sink *next;
	struct stacks *stacks;
	u64 first_serial, next_serial;
	struct kept_item latest[FEED_LATEST]; /* a ring, by serial */
	struct shortlist slowest;
	VEC(struct kept_item) ongoing;
};

static u64 oldest_serial(const struct feed *feed)
{
	return feed->next_serial - MIN(feed->next_serial - feed->first_serial, FEED_LATEST);
}

static void take_item(struct sink *sink, const struct item *item)
{
	struct feed *feed = container_of(sink, struct feed, sink);
	u64 serial = feed->next_serial;

	if (!feed->next)
		return;
	feed->next->item(feed->next, item);
	feed->next_serial++;
	kept_item_set(&feed->latest[serial % FEED_LATEST], item, rank_of(item, serial, false));
	if (item_is_timed(item))
		shortlist_offer(&feed->slowest, item, rank_of(item, serial, true));
}

static void take_ongoing(struct sink *sink, const struct item *item)
{
	struct feed *feed = container_of(sink, struct feed, sink);
	struct kept_item kept = { 0 };

	feed->next->ongoing(feed->next, item);
	kept_item_set(&kept, item, rank_of(item, ONGOING_SERIALS + (u64)item->tid, false));
	vec_push(&feed->ongoing, kept);
}

static void carry_stacks(struct sink *sink)
{
	struct feed *feed = container_of(sink, struct feed, sink);

	for (u64 serial = oldest_serial(feed); serial < feed->next_serial; serial++) {
		struct item *item = &feed->latest[serial % FEED_LATEST].item;

		item->stack = stacks_carry(feed->stacks, item->stack);
	}
	for (size_t i = 0; i < feed->slowest.count; i++) {
		struct item *item = &feed->slowest.slots.items[i].item;

		item->stack = stacks_carry(feed->stacks, item->stack);
	}
	feed_drop_ongoing(feed);
}

struct feed *feed_new(struct stacks *stacks)
{
	struct feed *feed = mem_new(struct feed);

	feed->sink = (struct sink){ .item = take_item,
				    .ongoing = take_ongoing,
				    .carry_stacks = carry_stacks,
				    .wants_stacks = true };
	feed->stacks = stacks;
	feed->first_serial = feed->next_serial = RANK_FIRST.serial + 1;
	feed->slowest.limit = FEED_SLOWEST;
	return feed;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	for (size_t i = 0; i < FEED_LATEST; i++)
		vec_release(&feed->latest[i].payloads);
	feed_clear(feed);
	free(feed);
}

struct sink *feed_sink(struct feed *feed, struct profile *profile)
{
	feed->next = profile ? profile_sink(profile) : NULL;
	return &feed->sink;
}

void feed_clear(struct feed *feed)
{
	feed->first_serial = feed->next_serial;
	shortlist_release(&feed->slowest);
	feed_drop_ongoing(feed);
}

void feed_drop_ongoing(struct feed *feed)
{
	vec_for_each(kept, &feed->ongoing)
		vec_release(&kept->payloads);
	vec_release(&feed->ongoing);
}

bool feed_has_all(const struct feed *feed)
{
	return oldest_serial(feed) == feed->first_serial;
}

void feed_visit(const struct feed *feed, bool with_slowest, item_visitor *visit, void *context)
{
	for (size_t i = 0; with_slowest && i < feed->slowest.count; i++) {
		const struct kept_item *kept = &feed->slowest.slots.items[i];

		if (kept->rank.serial < oldest_serial(feed))
			visit(context, &kept->item, kept->rank.serial);
	}
	for (u64 serial = oldest_serial(feed); serial < feed->next_serial; serial++)
		visit(context, &feed->latest[serial % FEED_LATEST].item, serial);
	vec_for_each(kept, &feed->ongoing)
		visit(context, &kept->item, kept->rank.serial);
}
