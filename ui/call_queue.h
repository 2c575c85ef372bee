/*
 * Puts calls in the order in which they started, although they end in any order. A call that has
 * not ended holds back the later ones for a while, and then steps aside until it ends. That while
 * is measured in sample time, so a replay comes out as the live run did.
 */
#pragma once

#include "ui/call_line.h"

struct call_queue;

struct call_queue_options {
	struct line_style style;
	u64 patience;       /* how long a call holds back the others */
	bool shows_waiting; /* a call that steps aside leaves a line that says so */
};

struct call_queue *call_queue_new(const struct call_queue_options *options, struct outbuf *out);
void call_queue_free(struct call_queue *queue);

/* Prints what is due by sample time @now: with UINT64_MAX, everything. */
void call_queue_advance(struct call_queue *queue, u64 now);

/* The line for the call that thread @tid started at @time, to be filled in at once. */
struct call_line *call_queue_start(struct call_queue *queue, s32 tid, u64 time);
/* The line of the call that @tid is in, or NULL. */
struct call_line *call_queue_find(const struct call_queue *queue, s32 tid);
/* That call has ended. Its line is printed in its turn if it is @wanted. */
void call_queue_finish(struct call_queue *queue, s32 tid, bool wanted);
/* The line for a signal or an exit, to be filled in at once. */
struct call_line *call_queue_event(struct call_queue *queue, u64 time);
/* After stacks_renew(). */
void call_queue_carry_stacks(struct call_queue *queue, struct stacks *stacks);
/* Text only: a remark in its place among the calls. */
void call_queue_remark(struct call_queue *queue, const char *text);
