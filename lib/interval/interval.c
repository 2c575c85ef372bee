/* The life of one interval: its place in its thread's stack, and the ways in which it ends. */
#include "lib/interval/tracker.h"

/* A call with more waits than this hands them on without its result, to bound memory. */
#define INSIDE_MAX 4096

struct interval *interval_open(struct tracker *tracker, struct tracked_thread *thread,
			       const struct event_state *opened_by)
{
	struct interval *interval = tracker->engine->spare ?: mem_new(struct interval);

	tracker->engine->spare = interval->outer;
	interval->tracker = tracker;
	interval->opened_by = opened_by;
	interval->thread = thread;
	interval->outer = thread->innermost;
	interval->inner = NULL;
	interval->end_is_filtered = interval->spans_exec = false;
	interval->has_strings = interval->announced = false;
	interval->chain.count = 0;
	interval->copies.plan = NULL;
	interval->copies.wrapper = NULL;
	interval->copies.awaits_enter = interval->copies.will_retry = false;
	interval->copies.returned_at = interval->copies.pieces.size = 0;
	if (thread->innermost)
		thread->innermost->inner = interval;
	return thread->innermost = interval;
}

/* Takes it off its thread's stack, and keeps it with its buffers for the next interval_open(). */
static void recycle(struct interval *interval)
{
	struct engine *engine = interval->tracker->engine;

	*(interval->inner ? &interval->inner->outer : &interval->thread->innermost) =
		interval->outer;
	if (interval->outer)
		interval->outer->inner = interval->inner;
	interval->outer = engine->spare;
	engine->spare = interval;
}

void interval_free(struct interval *interval)
{
	out_release(&interval->payload);
	out_release(&interval->names);
	out_release(&interval->copies.pieces);
	out_release(&interval->copies.exit);
	vec_release(&interval->chain);
	vec_release(&interval->inside);
	free(interval);
}

void interval_keep_payload(struct interval *interval, const struct format *format,
			   struct byte_span raw)
{
	interval->payload.size = 0;
	out_bytes(&interval->payload, raw.data, raw.size);
	interval->sample.start =
		(struct payload){ format, { (const u8 *)interval->payload.data, raw.size } };
}

void interval_announce(struct interval *call)
{
	struct engine *engine = call->tracker->engine;

	if (call->announced || !call->sample.type->has_results)
		return;
	call->announced = true;
	engine_for_each_tracker(tracker, engine)
		if (tracker->ops->call_started && !call->sample.type->has_functions)
			tracker->ops->call_started(tracker, call);
	if (engine->client->started && call->sample.event != NO_EVENT)
		engine->client->started(engine->client, &call->sample);
}

struct interval *enclosing_call(struct interval *interval)
{
	while (interval && (!interval->sample.type->has_results || interval->end_is_filtered ||
			    engine_lost_since(interval->tracker->engine, interval->sample.time)))
		interval = interval->outer;
	return interval;
}

static void emit_with_call(struct engine *engine, const struct sample *call, struct sample sample)
{
	if (sample.type->has_waits) {
		sample.syscall = call->syscall;
		sample.has_args = call->has_args;
		memcpy(sample.args, call->args, sizeof(sample.args));
		sample.has_ret = call->has_ret;
		sample.ret = call->ret;
		sample.errnum = call->errnum;
		sample.start = call->start;
		sample.names = call->names;
		sample.lock = call->lock;
		sample.copies = call->copies;
	}
	engine_emit(engine, &sample);
}

static void emit_all_inside(struct engine *engine, struct interval *call)
{
	vec_for_each(sample, &call->inside)
		emit_with_call(engine, &call->sample, *sample);
	if (!engine->shows_ongoing)
		call->inside.count = 0;
}

void emit_inside(struct engine *engine, struct interval *call, const struct sample *sample)
{
	/* A CPU sample is held back only behind a wait, to keep its thread's order. */
	if (!call || (!sample->type->has_waits && !call->inside.count)) {
		engine_emit(engine, sample);
		return;
	}
	interval_announce(call);
	if (engine->shows_ongoing) {
		emit_with_call(engine, &call->sample, *sample);
		return;
	}
	if (call->inside.count == INSIDE_MAX)
		emit_all_inside(engine, call);
	vec_push(&call->inside, *sample);
	vec_last(&call->inside).record = NULL;
	/* A kernel function will have returned by the time that the call ends. */
	if (unlikely(engine->functions))
		vec_last(&call->inside).function = function_around(engine->functions, sample);
}

static inline void emit(struct interval *interval, struct sample *sample)
{
	struct tracker *tracker = interval->tracker;

	if (interval->inside.count)
		emit_all_inside(tracker->engine, interval);
	if (sample->event == NO_EVENT)
		return;
	if (tracker->ops->emit)
		tracker->ops->emit(tracker, interval, sample);
	else
		engine_emit(tracker->engine, sample);
}

void interval_close(struct interval *interval, u64 time)
{
	struct sample *sample = &interval->sample;

	sample->duration = time - MIN(sample->time, time);
	if (unlikely(!interval->announced))
		interval_announce(interval);
	engine_for_each_tracker(tracker, interval->tracker->engine) {
		if (unlikely(sample->type->has_functions) && tracker->ops->function_returned)
			tracker->ops->function_returned(tracker, interval);
		else if (tracker->ops->call_returned && sample->type->has_results &&
			 !sample->type->has_functions)
			tracker->ops->call_returned(tracker, interval);
		else if (sample->type->has_waits && tracker->ops->wait_ended)
			tracker->ops->wait_ended(tracker, interval);
	}
	emit(interval, sample);
	recycle(interval);
}

static void end_unfinished(struct sample *sample, u64 time)
{
	sample->extent =
		sample->extent == EXTENT_LATE_START ? EXTENT_THROUGHOUT : EXTENT_UNFINISHED;
	sample->duration = time - MIN(sample->time, time);
}

void interval_abandon(struct interval *interval, enum extent extent, u64 time)
{
	struct engine *engine = interval->tracker->engine;
	struct interval_counts *counts = &engine->client->counts;
	struct sample *sample = &interval->sample;

	if (interval->copies.returned_at) {
		interval_close(interval, interval->copies.returned_at);
		return;
	}
	interval_announce(interval);
	if (extent != EXTENT_UNFINISHED)
		sample->extent = extent;
	else if (engine_lost_since(engine, sample->time))
		sample->extent = EXTENT_END_LOST;
	else
		end_unfinished(sample, time);

	if (sample->event != NO_EVENT && interval->end_is_filtered) {
		counts->filtered++;
		sample->event = NO_EVENT;
	} else if (sample->event != NO_EVENT) {
		counts->unpaired++;
		counts->unfinished += sample_is_unfinished(sample);
		counts->unpaired_expected += extent == EXTENT_NO_RETURN;
	}
	emit(interval, sample);
	recycle(interval);
}

void interval_show_ongoing(struct interval *interval, u64 time)
{
	struct sample sample = interval->sample;

	end_unfinished(&sample, time);
	if (interval->end_is_filtered || engine_lost_since(interval->tracker->engine, sample.time))
		sample.event = NO_EVENT;
	emit(interval, &sample);
}
