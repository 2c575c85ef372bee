/* Replays each input in turn, and sends every record to whatever needs it. */
#include "lib/query/selector.h"
#include "lib/query/spans.h"
#include "lib/query/stack_audit.h"
#include "lib/query/waits.h"

/* What lasts for one run, which --switch-output spreads over several inputs. */
struct pairings {
	struct calls calls, wait_labels;
	struct waits waits;
	struct spans spans;
	bool has_waits;
};

/* What lasts for one input. */
struct reading {
	struct source *source;
	bool misses_compat;
	struct map counters;         /* the last value of each, under PERF_SAMPLE_READ */
	struct map compat_processes; /* those already counted as unseen */
};

struct query {
	struct pass pass;
	struct pairings pairings;
	struct reading reading;
	size_t next_input;
	u64 time;
	u64 held_since; /* when an input ended whose pairings may go on in the next; or 0 */
	u64 run_start;  /* of the earlier inputs of this run; 0 in its first */

	struct selector selector;
	bool selected_any;
	struct stack_audit audit;
	struct quality quality; /* but for what the open replay and source still hold */
	struct query_summary summary;
};

static u64 start_of_run(const struct query *query)
{
	u64 first = replay_totals(query->pass.replay)->first_time;

	if (!first || !query->run_start)
		return first ?: query->run_start;
	return MIN(first, query->run_start);
}

static bool is_selected(struct query *query, const struct sample *sample)
{
	return query->selector.selects_all ||
	       selector_takes(&query->selector, sample, start_of_run(query));
}

void pass_emit(struct pass *pass, const struct sample *sample)
{
	const struct event *event = &pass->session->events.items[sample->event];
	struct query *query = pass->query;

	if (!is_selected(query, sample))
		return;
	if (pass->sink->wants_stacks && event->has_stacks) {
		stack_audit_add(&query->audit, sample->stack);
		query->quality.frame_pointer_stacks +=
			sample->event < pass->input->walked_events.count &&
			pass->input->walked_events.items[sample->event];
	}
	query->selected_any = true;
	pass->sink->sample(pass->sink, sample);
}

void pass_emit_ongoing(struct pass *pass, struct sample sample)
{
	sample.extent = sample.extent == EXTENT_LATE_START ? EXTENT_THROUGHOUT : EXTENT_UNFINISHED;
	sample.duration = pass->query->time - MIN(sample.time, pass->query->time);
	if (sample.event != NO_EVENT && !pass_lost_since(pass, sample.time) &&
	    is_selected(pass->query, &sample))
		pass->sink->ongoing(pass->sink, &sample);
}

static void emit_sample(struct pass *pass, const struct route *route,
			const struct replay_record *record, u64 period)
{
	struct sample sample;

	if (route->event == NO_EVENT)
		return;
	pass_begin_sample(pass, record, &sample_type, route->event, &sample);
	if (route->desc->index == record->event->index) {
		sample.start = (struct payload){ route->format, record->sample.raw };
		if (route->half)
			route_read_syscall(pass->input, route, record->sample.raw, &sample);
	}
	if (route->narrowed && sample.syscall &&
	    !input_wants_syscall(pass->session, pass->input, sample.syscall))
		return;
	sample.period = period;
	sample.duration = route->is_clock ? period : 0;
	sample.stack = pass_stack(pass);
	sample.replay = pass->replay;
	sample.record = record;
	pass_emit(pass, &sample);
}

/* The sample stands for each counter that has moved since the last, by that much. */
static void emit_counters(struct query *query, const struct replay_record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct session_input *input = query->pass.input;
	u64 thread = attr->inherit ? (u64)record->sample.id.tid << 32 : 0;
	u64 id, value;

	for (size_t i = 0; sample_counter(attr, &record->sample, i, &id, &value); i++) {
		const struct event_desc *event = map_get(&input->metadata->event_by_id, id);
		struct map_slot *last = map_insert(&query->reading.counters, id ^ thread);
		u64 change = value - MIN(last->number, value);

		last->number = value;
		if (event && change)
			emit_sample(&query->pass, &input->routes[event->index], record, change);
	}
}

static void take_sample(struct query *query, const struct replay_record *record)
{
	struct pairings *pairings = &query->pairings;
	struct session_input *input = query->pass.input;
	const struct route *route = &input->routes[record->event->index];
	enum event_role role = record->event->role;

	if (unlikely(record->sample.read.size) && record->event->attr.read_format & PERF_FORMAT_ID)
		emit_counters(query, record);
	else if (route->event != NO_EVENT)
		emit_sample(&query->pass, route, record, record->sample.period);
	if (route->call_use && (input->calls_event != NO_EVENT || pairings->has_waits))
		calls_sample(&pairings->calls, route, record);
	if (route->labels_waits && pairings->has_waits)
		calls_sample(&pairings->wait_labels, route, record);
	if (pairings->has_waits && (role == ROLE_OFF_CPU || role == ROLE_WALL_CPU))
		waits_sample(&pairings->waits, route, record);
	if (route->starts_span || route->ends_span)
		spans_sample(&pairings->spans, route, record);
}

/* The files of --switch-output all carry the reading of the clock that their run began with. */
static bool next_is_of_same_run(const struct query *query)
{
	const struct session *session = query->pass.session;
	const struct metadata *this = query->pass.input->metadata, *next;

	if (query->next_input == session->inputs.count)
		return false;
	next = session->inputs.items[query->next_input].metadata;
	return this->boot_id && next->boot_id && !strcmp(this->boot_id, next->boot_id) &&
	       this->clock_sample == next->clock_sample;
}

static void stop_held(struct query *query)
{
	struct pairings *pairings = &query->pairings;

	waits_stop(&pairings->waits, query->held_since);
	calls_stop(&pairings->calls, query->held_since);
	calls_stop(&pairings->wait_labels, query->held_since);
	spans_stop(&pairings->spans, query->held_since);
	query->held_since = 0;
}

/* An input that starts at the very time that the last one stopped takes over what was open. */
static void settle_held(struct query *query, u64 started)
{
	if (query->held_since && query->held_since != started) {
		stop_held(query);
		query->pass.gap_until = 0;
	}
	query->held_since = 0;
}

static void stop_intervals(struct query *query, u64 time)
{
	query->held_since = query->held_since ?: time;
	if (!next_is_of_same_run(query))
		stop_held(query);
}

static void take_record(struct query *query, const struct replay_record *record)
{
	struct pairings *pairings = &query->pairings;
	struct reading *reading = &query->reading;
	struct pass *pass = &query->pass;
	u64 time = record->sample.id.time;
	struct gap_record gap;

	if (pass->sink->record)
		pass->sink->record(pass->sink, pass->replay, record);
	if (record->header->type == RECORD_STARTED) {
		settle_held(query, time);
		pass->started = time;
	} else if (record->header->type == RECORD_STOPPED) {
		stop_intervals(query, time);
	} else if (record->header->type == RECORD_GAP && gap_decode(record->header, &gap)) {
		/* Damage at the head of a file has no time yet, but follows all that is held. */
		u64 until = gap.until ?: MAX(time, query->held_since) + 1;

		pass->gap_until = MAX(pass->gap_until, until);
	}
	query->quality.privileged_processes += record->header->type == RECORD_PRIVILEGED;
	query->quality.outlived_commands += record->header->type == RECORD_OUTLIVED;
	if (record->compat && reading->misses_compat && record->header->type == PERF_RECORD_MMAP2)
		query->quality.unseen_compat_tasks +=
			!map_insert(&reading->compat_processes, (u32)record->sample.id.pid)
				 ->number++;

	calls_record(&pairings->calls, record);
	spans_record(&pairings->spans, record);
	if (pairings->has_waits) {
		calls_record(&pairings->wait_labels, record);
		waits_record(&pairings->waits, record);
	}
}

static struct error *pairings_init(struct query *query)
{
	struct pairings *pairings = &query->pairings;
	struct pass *pass = &query->pass;
	struct session_input *input = pass->input;

	pairings->calls = (struct calls){ .pass = pass, .event = input->calls_event };
	pairings->wait_labels = (struct calls){ .pass = pass, .event = NO_EVENT };
	pairings->waits = (struct waits){ .pass = pass, .calls = &pairings->calls };
	pairings->has_waits = input->off_cpu_event != NO_EVENT || input->wall_event != NO_EVENT;
	/* While live, nobody would read the list, and it would grow without end. */
	if (!query->reading.source->live)
		pairings->waits.summary = &query->summary;
	input_for_each_route(route, input)
		if (route->labels_waits)
			pairings->waits.calls = &pairings->wait_labels;
	return spans_init(&pairings->spans, pass);
}

static bool misses_compat(const struct session_input *input)
{
	input_for_each_route(route, input)
		if (route->syscall && route->call_use != CALL_STRINGS &&
		    (route->call_use || route->event != NO_EVENT))
			return true;
	return false;
}

static struct error *open_input(struct query *query)
{
	struct pass *pass = &query->pass;
	struct session *session = pass->session;
	struct session_input *input = &session->inputs.items[query->next_input++];
	struct error *error = input_take_source(session, input, &query->reading.source);

	if (error)
		return error;
	pass->input = input;
	pass->started = 0;
	if (!query->held_since)
		pass->gap_until = 0;
	pass->host = input->metadata->hostname;
	pass->replay = replay_new(&(struct replay_setup){
		.source = query->reading.source,
		.path = input->can_reopen ? input->path : NULL,
		.binaries = input->binaries,
		.kernel = input->kernel,
		.stacks = session->stacks,
		.names = &session->names,
		.max_stack = session->max_stack,
		.user_frames = session->user_frames,
	});
	query->reading.misses_compat = misses_compat(input);
	return query->held_since ? NULL : pairings_init(query);
}

static void add_input_quality(const struct query *query, struct quality *quality)
{
	const struct replay_totals *totals = replay_totals(query->pass.replay);
	const struct source_health *health = &query->reading.source->health;

	quality->cut |= health->cut;
	quality->damaged_blocks += health->damaged_blocks;
	quality->unknown_features += health->unknown_features;
	quality->unknown_attr_tails += health->unknown_attr_tails;
	quality->lost += totals->lost;
	quality->lost_sideband += totals->lost_sideband;
	quality->throttled += totals->throttled;
	quality->unknown_records += totals->unknown_records;
	quality->malformed_records += totals->malformed_records;
	quality->late_records += totals->late_records;
}

static void widen(u64 *first, u64 *last, u64 from, u64 to)
{
	*first = *first ? MIN(*first, from) : from;
	*last = MAX(*last, to);
}

static void add_input_summary(struct query *query)
{
	const struct replay_totals *totals = replay_totals(query->pass.replay);
	const struct metadata *metadata = query->pass.input->metadata;
	u64 offset = metadata->clock_realtime - metadata->clock_sample;
	struct query_summary *summary = &query->summary;
	size_t earlier = summary->events.count;
	bool *taken = mem_array(earlier, sizeof(bool));

	vec_for_each(event, &metadata->events) {
		size_t i = 0;

		if ((*event)->role == ROLE_SIDEBAND)
			continue;
		while (i < earlier &&
		       (taken[i] || strcmp(summary->events.items[i].name, (*event)->name)))
			i++;
		if (i < earlier) {
			taken[i] = true;
		} else {
			i = summary->events.count;
			vec_push(&summary->events,
				 (struct event_summary){ .name = (*event)->name });
		}
		summary->events.items[i].samples += totals->events[(*event)->index].samples;
		summary->events.items[i].period += totals->events[(*event)->index].period;
	}
	free(taken);
	if (totals->first_time)
		widen(&summary->first_time, &summary->last_time, totals->first_time,
		      totals->last_time);
	if (totals->first_time && metadata->clock_realtime)
		widen(&summary->first_realtime, &summary->last_realtime,
		      totals->first_time + offset, totals->last_time + offset);
}

static void pairings_release(struct pairings *pairings)
{
	calls_release(&pairings->calls);
	calls_release(&pairings->wait_labels);
	waits_release(&pairings->waits);
	spans_release(&pairings->spans);
	*pairings = (struct pairings){ 0 };
}

static void close_input(struct query *query)
{
	struct reading *reading = &query->reading;

	if (!query->held_since)
		pairings_release(&query->pairings);
	map_release(&reading->counters);
	map_release(&reading->compat_processes);
	replay_free(query->pass.replay);
	input_return_source(query->pass.session, reading->source);
	query->pass.replay = NULL;
	*reading = (struct reading){ 0 };
}

/* So that a wrong key is a usage error before anything has been read. */
static struct error *check_pair_keys(struct pass pass)
{
	struct error *error = NULL;
	struct spans spans;

	vec_for_each(input, &pass.session->inputs) {
		pass.input = input;
		if (!error) {
			error = spans_init(&spans, &pass);
			spans_release(&spans);
		}
	}
	return error;
}

struct error *query_new(struct session *session, const struct selection *selection,
			struct sink *sink, struct query **result)
{
	struct query *query = mem_new(struct query);
	struct error *error = selector_init(&query->selector, session, selection);

	query->pass = (struct pass){
		.query = query,
		.session = session,
		.sink = sink,
		.quality = &query->quality,
		.wants_stacks =
			sink->wants_stacks || where_needs_stacks(query->selector.conditions),
	};
	error = error ?: check_pair_keys(query->pass);
	if (error)
		query_free(query);
	*result = error ? NULL : query;
	return error;
}

struct error *selection_check(struct session *session, const struct selection *selection)
{
	struct selector selector = { 0 };
	struct error *error = selector_init(&selector, session, selection);

	selector_release(&selector);
	return error;
}

struct error *query_select(struct query *query, const struct selection *selection)
{
	struct error *error = selection_check(query->pass.session, selection);

	if (error)
		return error;
	selector_release(&query->selector);
	query->selector = (struct selector){ 0 };
	return selector_init(&query->selector, query->pass.session, selection);
}

void query_free(struct query *query)
{
	if (!query)
		return;
	query->held_since = 0;
	close_input(query);
	selector_release(&query->selector);
	stack_audit_release(&query->audit);
	vec_release(&query->summary.events);
	vec_release(&query->summary.threads);
	free(query);
}

struct error *query_step(struct query *query, bool *done)
{
	size_t input_count = query->pass.session->inputs.count;
	struct error *error = NULL;
	const struct replay_record *record;

	*done = !query->pass.replay && query->next_input == input_count;
	if (*done)
		return NULL;
	if (!query->pass.replay)
		error = open_input(query);
	while (!error && !(error = replay_next(query->pass.replay, &record))) {
		query->time = record->sample.id.time;
		if (likely(record->kind == REPLAY_SAMPLE)) {
			take_sample(query, record);
		} else if (record->kind == REPLAY_RECORD) {
			take_record(query, record);
		} else if (record->kind == REPLAY_PAUSE) {
			break;
		} else {
			stop_intervals(query, query->time);
			query->run_start = query->held_since ? start_of_run(query) : 0;
			add_input_quality(query, &query->quality);
			add_input_summary(query);
			close_input(query);
			*done = query->next_input == input_count;
			if (*done && !query->selected_any)
				selector_explain_no_match(&query->selector);
			break;
		}
	}
	return error;
}

struct error *query_run(struct query *query)
{
	struct error *error = NULL;

	for (bool done = false; !error && !done;)
		error = query_step(query, &done);
	return error;
}

void query_show_ongoing(struct query *query)
{
	calls_show_ongoing(&query->pairings.calls);
	waits_show_ongoing(&query->pairings.waits);
}

double query_progress(const struct query *query)
{
	const struct source *source = query->reading.source;
	double left = 0;

	if (source && !source->health.bytes_total)
		return -1;
	if (source)
		left = 1 - MIN((double)source->health.bytes_read / source->health.bytes_total, 1);
	return ((double)query->next_input - left) / (double)query->pass.session->inputs.count;
}

u64 query_time(const struct query *query)
{
	return query->time;
}

void query_quality(struct query *query, struct quality *quality)
{
	stack_audit_settle(&query->audit, query->pass.session->stacks, &query->quality);
	*quality = query->quality;
	if (query->pass.replay)
		add_input_quality(query, quality);
}

const struct query_summary *query_summary(const struct query *query)
{
	return &query->summary;
}

void query_renew_stacks(struct query *query)
{
	struct stacks *stacks = query->pass.session->stacks;

	stack_audit_settle(&query->audit, stacks, &query->quality);
	stacks_renew(stacks);
	if (query->pass.sink->carry_stacks)
		query->pass.sink->carry_stacks(query->pass.sink);
	if (!query->pass.replay)
		return;
	replay_forget_stacks(query->pass.replay);
	calls_carry_stacks(&query->pairings.calls);
	waits_carry_stacks(&query->pairings.waits);
	spans_carry_stacks(&query->pairings.spans);
}
