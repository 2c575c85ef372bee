/*
 * The flight recorder of --last. Records go to a window in memory, and a file is made of that only
 * when a signal asks for one or the trigger fires. The file's metadata says which it was.
 */
#pragma once

#include "rotation.h"
#include "tpprof/query/trigger.h"
#include "window.h"

/* Start it with the first four members, which it borrows. */
struct flight {
	const struct recorder_options *options;
	struct metadata *metadata;
	struct rotation *rotation;
	struct notices *notices;

	struct window *window;
	struct trigger *trigger; /* or NULL */
	char *draft_path;        /* a file has this name until it is complete */
	bool has_fired;          /* and its file is not written yet */
	u64 quiet_until;         /* the trigger does not fire again before this */
	u64 passed_over;         /* the times that it would have */
	u64 last_seen_end;       /* of the latest interval that passed, so that a call and */
	s32 last_seen_tid;       /* its waits count once */
	u64 failures, times_short;
	struct recorder_progress written;
};

/* Release @flight whatever the result. */
MUST_CHECK struct error *flight_init(struct flight *flight, struct source *source,
				     struct replay *replay);
void flight_release(struct flight *flight);

/*
 * Writes the window, which must have all records up to @time. @ending is appended. A failure is
 * only a notice for now, since there may be room for the next file.
 */
void flight_write(struct flight *flight, u64 time, const struct outbuf *ending, bool was_asked,
		  const struct recorder_progress *progress);
/* At the end: tells of triggers that were passed over, and fails if any file did. */
MUST_CHECK struct error *flight_finish(struct flight *flight);
