/*
 * A timeline has a track for each thread. This keeps the tracks, starts the JSON object of each
 * trace event on them, and draws sampled stacks as nested slices.
 */
#pragma once

#include "tpprof/base/intern.h"
#include "tpprof/query/session.h"

struct track {
	s64 pid, tid; /* as written: each further host has a range of its own */
	u64 shift;    /* from its host's clock to the timeline's */
	const char *comm, *host;
	const char *cmdline; /* or NULL */

	VEC(u32) open;   /* the functions that have begun, outermost first */
	u64 drawn_until; /* where the last sample or wait ends */
	u64 patience;    /* how long after that they are taken to go on */
};

struct host {
	const char *name;
	u64 shift;
};

struct tracks {
	struct outbuf *out;
	u64 events; /* so far */
	VEC(struct host) hosts;
	struct intern_table ids;
	VEC(struct track *) all;
};

void tracks_init(struct tracks *tracks, const struct session *session, struct outbuf *out);
void tracks_release(struct tracks *tracks);
struct track *track_of(struct tracks *tracks, const struct sample *sample);
/* The same for a thread that may have no samples. It is called @comm until it has one. */
struct track *track_named(struct tracks *tracks, const char *host, s32 pid, s32 tid,
			  const char *comm);

/* Leaves the object open, for more members and its brace. @name is untrusted. */
void event_begin(struct tracks *tracks, const struct track *track, char phase, const char *name,
		 u64 time);
/* The format counts in microseconds. */
void json_microseconds(struct outbuf *out, const char *key, u64 nanoseconds);

/*
 * Draws @frames from @start to @end as nested slices, which continue those before them for as far
 * as the stacks agree.
 */
void track_draw_stack(struct tracks *tracks, struct track *track, const struct stacks *stacks,
		      struct id_list frames, u64 start, u64 end);
/* Ends those slices, and names every thread and process. */
void tracks_finish(struct tracks *tracks, const struct stacks *stacks);
