/*
 * What is known of the events of one recording before any sample is read: their formats, which of
 * them are an enter and its exit, and which intervals the trackers can make of them. A session
 * then decides what is shown, by giving out the indexes of its events.
 */
#pragma once

#include "tpprof/interval/sample.h"
#include "tpprof/syscall/tracepoints.h"

#define NO_EVENT UINT32_MAX
#define PAIR_KEYS_MAX 4

/* What the syscall tracker does with an event. */
enum call_use {
	CALL_UNUSED,
	CALL_SHOWN,   /* an enter or an exit of the calls that reports list */
	CALL_CONTEXT, /* the same, of calls that only explain waits and descriptors */
	CALL_STRINGS, /* a call's own enter, which adds its strings to a raw pair */
};

/* One recorded event. */
struct event_state {
	const struct event_desc *desc;
	const struct format *format;
	u32 trackers;  /* a bit for each one that takes its samples */
	bool is_part;  /* of some interval, so its own samples are shown only on request */
	u32 event;     /* under which those samples are shown, or NO_EVENT */
	bool narrowed; /* to the chosen syscalls */
	bool is_clock; /* its period is nanoseconds */

	struct syscall_tracepoint tracepoint;
	const struct event_state *partner; /* the exit of an enter, and the reverse */
	enum call_use call_use;
};

/* Intervals that a tracker can make. Each event that starts some has an offer of its own. */
struct offer {
	const struct event_type *type;
	const char *name;
	const struct event_state *source;
	bool by_default;
	u32 event; /* under which they are shown, or NO_EVENT */
};

/* How one syscall was recorded. */
struct call_source {
	const struct event_state *shown, *context; /* enter events, or NULL */
	bool is_known;                             /* the other members have been worked out */
	bool is_named;                             /* -e does not leave it out */
	bool is_chosen;                            /* and it has @shown */
	bool is_complete;                          /* no kernel filter narrows @shown */
	bool has_strings;
};

/* One end of --pair. A key is a field, or else the thread's id that @ids names. */
struct pair_end {
	const struct event_state *event;
	const struct field *fields[PAIR_KEYS_MAX];
	size_t ids[PAIR_KEYS_MAX]; /* offsets in struct sample_id */
};

struct recorded {
	const struct metadata *metadata;
	struct formats *formats;
	struct syscall_catalog *catalog;
	enum syscall_abi abis[2];   /* native, then compat */
	struct event_state *events; /* by index */
	VEC(struct offer) offers;
	const struct event_state *copies; /* the event of --args, or NULL */

	const struct syscall_selection *chosen; /* NULL for all */
	VEC(struct call_source) calls;          /* by syscall_index() */
	struct pair_end pair[2];                /* the start, then the end */
	size_t pair_key_count;
	char *pair_name;
};

#define recorded_for_each(state, recorded)                                                         \
	for (struct event_state *state = (recorded)->events;                                       \
	     state < (recorded)->events + (recorded)->metadata->events.count; state++)

/* Borrows @metadata. Nothing is shown yet. */
struct recorded *recorded_new(const struct metadata *metadata, struct notices *notices);
void recorded_free(struct recorded *recorded);

/* The event under which intervals of @type are shown, or NO_EVENT. */
u32 recorded_event_of(const struct recorded *recorded, const struct event_type *type);
/* Ask only once ->chosen is settled. The result lasts until the next such question. */
const struct call_source *recorded_call(struct recorded *recorded, const struct syscall *syscall);
/* Whether @state, a syscall tracepoint, fires for @syscall. */
bool event_covers(const struct event_state *state, const struct syscall *syscall);
/* Sets the syscall, and its arguments or its result, from a payload of such a tracepoint. */
void recorded_read_syscall(const struct recorded *recorded, const struct event_state *state,
			   struct byte_span raw, struct sample *sample);
/* Offers the time from @ends[0] to @ends[1]. Each key is "NAME" or "START_NAME=END_NAME". */
MUST_CHECK struct error *recorded_offer_pair(struct recorded *recorded,
					     struct event_state *const ends[2], char *const *keys,
					     size_t key_count);
