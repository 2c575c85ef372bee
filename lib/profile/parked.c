/* Adds up each thread's time by what it was doing, and judges by that which threads were parked. */
#include "tpprof/profile/parked.h"

#include "tpprof/base/map.h"
#include "tpprof/base/units.h"
#include "tpprof/profile/time_use.h"

/* A parked thread may do this much else, and is woken at most this often on average. */
#define WORK_SHARE_MAX 0.02
#define MEAN_WAIT_MIN (10 * NSEC_PER_MSEC)
/* Fewer waits than this are no sign that a thread serves requests. */
#define SERVER_WAITS_MIN 10

struct thread_tally {
	struct parked_thread thread;
	u64 total, runnable, parked; /* times */
	u64 waits;                   /* that make up @parked */
	u64 longest;                 /* of its entries, which gave @thread its name and syscall */
	bool is_idle;
};

struct tallies {
	struct thread_tally *items;
	size_t count, capacity;
};

static void tally_entry(struct thread_tally *tally, struct stacks *stacks,
			const struct hist_entry *entry)
{
	const struct hist_key *key = &entry->key;
	u64 time = entry->weights[WEIGHT_TIME];

	tally->total += time;
	tally->runnable += key->state == STATE_PREEMPTED ? time : 0;
	if (key->state != STATE_BLOCKED || !waits_for_work(stacks, key->syscall, key->stack))
		return;
	tally->parked += time;
	tally->waits += entry->weights[WEIGHT_COUNT];
	if (time > tally->longest) {
		tally->longest = time;
		tally->thread =
			(struct parked_thread){ key->pid, key->tid, key->comm, key->syscall };
	}
}

static void tally_threads(const struct profile *profile, u32 event, struct tallies *tallies)
{
	struct stacks *stacks = session_stacks(profile_session(profile));
	AUTO(map_release) struct map places = { 0 }; /* by tid: an index, plus 1 */

	for (const struct hist_entry *entry = profile_entries(profile, event); entry;
	     entry = entry->next) {
		struct map_slot *place = map_insert(&places, (u32)entry->key.tid);

		place->number = place->number ?: places.count;
		vec_resize(tallies, places.count);
		tally_entry(&tallies->items[place->number - 1], stacks, entry);
	}
}

/* @span is how long the thread may have been there, if its samples do not tell; else 0. */
static u64 work_of(const struct thread_tally *tally, u64 span)
{
	return MAX(tally->total, span) - tally->parked - tally->runnable;
}

static void mark_idle(struct tallies *tallies, u64 span)
{
	struct thread_tally *busiest = tallies->items;

	vec_for_each(tally, tallies) {
		tally->is_idle =
			tally->waits && tally->parked / tally->waits >= MEAN_WAIT_MIN &&
			(double)work_of(tally, span) <= WORK_SHARE_MAX * (double)tally->parked;
		if (work_of(tally, span) > work_of(busiest, span))
			busiest = tally;
	}
	/* A server under a light load still has a thread that does the work. */
	if (busiest && busiest->waits >= SERVER_WAITS_MIN)
		busiest->is_idle = false;
}

/*
 * If little else went on, then an idle thread's wait is what took the time, and it is not parked.
 * A server's thread is at its post between requests too, but that speaks only for its own process.
 */
static void choose_parked(const struct tallies *tallies, u64 span, struct parked_threads *parked)
{
	AUTO(map_release) struct map serving = { 0 }; /* by pid */
	u64 activity = 0;

	vec_for_each(tally, tallies) {
		if (tally->is_idle)
			continue;
		activity += tally->total - tally->parked;
		if (tally->waits >= SERVER_WAITS_MIN)
			map_insert(&serving, (u32)tally->thread.pid)->number += tally->parked;
	}
	vec_for_each(tally, tallies)
		if (tally->is_idle &&
		    activity + map_insert(&serving, (u32)tally->thread.pid)->number >= span / 2)
			vec_push(parked, tally->thread);
}

static int by_tid(const void *left, const void *right)
{
	const struct parked_thread *a = left, *b = right;

	return COMPARE(a->tid, b->tid);
}

struct parked_threads find_parked_threads(const struct profile *profile, u32 event)
{
	const struct event_type *type = session_events(profile_session(profile)).items[event].type;
	struct parked_threads parked = { 0 };
	struct tallies tallies = { 0 };
	u64 span = profile_span_of_waits(profile);

	if (!type->has_waits || !profile_options(profile)->by_thread)
		return parked;
	tally_threads(profile, event, &tallies);
	mark_idle(&tallies, type->has_thread_times ? 0 : span);
	choose_parked(&tallies, span, &parked);
	vec_sort(&parked, by_tid);
	vec_release(&tallies);
	return parked;
}

void parked_threads_release(struct parked_threads *parked)
{
	vec_release(parked);
}

const struct parked_thread *parked_thread(const struct parked_threads *parked, s32 tid)
{
	if (!parked->count)
		return NULL;
	return bsearch(&(struct parked_thread){ .tid = tid }, parked->items, parked->count,
		       sizeof(*parked->items), by_tid);
}
