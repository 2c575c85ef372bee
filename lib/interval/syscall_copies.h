/*
 * The part of the syscall tracker that gives each call what --args has copied for it. A copy comes
 * just after the enter or the exit that it belongs to. So a call whose plan promises one is
 * announced only when that has come, and stays open after its exit until the second has. If
 * anything else of that thread comes first, the copy is counted as lost, and the call goes on
 * without it.
 */
#pragma once

#include "lib/interval/tracker.h"
#include "tpprof/syscall/copies.h"

/* Leaves @plans empty for a recording without --args. */
void copies_plan(struct copy_plans *plans, const struct recorded *recorded);
/* At its enter. */
void copies_expect(const struct copy_plans *plans, struct interval *call);
/* For a call that began before the recording: @raw is the thread's last COPY_AT_ATTACH. */
void copies_adopt(const struct copy_plans *plans, struct interval *call, struct byte_span raw);
/* At its exit. Returns true if it has to stay open; it is then closed from here. */
bool copies_hold_open(struct interval *call, u64 time);
/* The copy that @call awaits has not come. Returns whether that closed the call. */
bool copies_give_up(struct interval *call);
/* Offers a sample of the event to the open calls of @tracker. */
void copies_take(struct tracker *tracker, struct tracked_thread *thread,
		 const struct copy_header *header, struct byte_span pieces);
