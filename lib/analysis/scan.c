/* Replays each input in turn, and sends every step to whatever needs it. */
#include "lib/analysis/selector.h"
#include "lib/analysis/spans.h"
#include "lib/analysis/stack_audit.h"
#include "lib/analysis/waits.h"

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

struct scan {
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
	struct scan_summary summary;
};

static u64 start_of_run(const struct scan *scan)
{
	u64 first = replay_totals(scan->pass.replay)->first_time;

	if (!first || !scan->run_start)
		return first ?: scan->run_start;
	return MIN(first, scan->run_start);
}

static bool is_selected(struct scan *scan, const struct item *item)
{
	return scan->selector.selects_all ||
	       selector_takes(&scan->selector, item, start_of_run(scan));
}

void pass_emit(struct pass *pass, const struct item *item)
{
	const struct topic *topic = &pass->dataset->topics.items[item->topic];
	struct scan *scan = pass->scan;

	if (!is_selected(scan, item))
		return;
	if (pass->sink->wants_stacks && topic->has_stacks) {
		stack_audit_add(&scan->audit, item->stack);
		scan->quality.frame_pointer_stacks +=
			item->topic < pass->input->walked_topics.count &&
			pass->input->walked_topics.items[item->topic];
	}
	scan->selected_any = true;
	pass->sink->item(pass->sink, item);
}

void pass_emit_ongoing(struct pass *pass, struct item item)
{
	item.extent = item.extent == EXTENT_LATE_START ? EXTENT_THROUGHOUT : EXTENT_UNFINISHED;
	item.duration = pass->scan->time - MIN(item.time, pass->scan->time);
	if (item.topic != NO_TOPIC && !pass_lost_since(pass, item.time) &&
	    is_selected(pass->scan, &item))
		pass->sink->ongoing(pass->sink, &item);
}

static void emit_sample(struct pass *pass, const struct route *route, const struct step *step,
			u64 period)
{
	struct item item;

	if (route->topic == NO_TOPIC)
		return;
	pass_begin_item(pass, step, ITEM_SAMPLE, route->topic, &item);
	if (route->event->index == step->event->index) {
		item.start = (struct payload){ route->format, step->sample.raw };
		if (route->half)
			route_read_syscall(pass->input, route, step->sample.raw, &item);
	}
	if (route->narrowed && item.syscall &&
	    !input_wants_syscall(pass->dataset, pass->input, item.syscall))
		return;
	item.period = period;
	item.duration = route->is_clock ? period : 0;
	item.stack = pass_stack(pass);
	item.replay = pass->replay;
	item.step = step;
	pass_emit(pass, &item);
}

/* The sample stands for each counter that has moved since the last, by that much. */
static void emit_counters(struct scan *scan, const struct step *step)
{
	const struct perf_event_attr *attr = &step->event->attr;
	struct input *input = scan->pass.input;
	u64 thread = attr->inherit ? (u64)step->sample.id.tid << 32 : 0;
	u64 id, value;

	for (size_t i = 0; sample_counter(attr, &step->sample, i, &id, &value); i++) {
		const struct event_desc *event = map_get(&input->metadata->event_by_id, id);
		struct map_slot *last = map_insert(&scan->reading.counters, id ^ thread);
		u64 change = value - MIN(last->number, value);

		last->number = value;
		if (event && change)
			emit_sample(&scan->pass, &input->routes[event->index], step, change);
	}
}

static void take_sample(struct scan *scan, const struct step *step)
{
	struct pairings *pairings = &scan->pairings;
	struct input *input = scan->pass.input;
	const struct route *route = &input->routes[step->event->index];
	enum event_role role = step->event->role;

	if (unlikely(step->sample.read.size) && step->event->attr.read_format & PERF_FORMAT_ID)
		emit_counters(scan, step);
	else if (route->topic != NO_TOPIC)
		emit_sample(&scan->pass, route, step, step->sample.period);
	if (route->call_use && (input->calls_topic != NO_TOPIC || pairings->has_waits))
		calls_sample(&pairings->calls, route, step);
	if (route->labels_waits && pairings->has_waits)
		calls_sample(&pairings->wait_labels, route, step);
	if (pairings->has_waits && (role == ROLE_OFF_CPU || role == ROLE_WALL_CPU))
		waits_sample(&pairings->waits, route, step);
	if (route->starts_span || route->ends_span)
		spans_sample(&pairings->spans, route, step);
}

/* The files of --switch-output all carry the reading of the clock that their run began with. */
static bool next_is_of_same_run(const struct scan *scan)
{
	const struct dataset *dataset = scan->pass.dataset;
	const struct metadata *this = scan->pass.input->metadata, *next;

	if (scan->next_input == dataset->inputs.count)
		return false;
	next = dataset->inputs.items[scan->next_input].metadata;
	return this->boot_id && next->boot_id && !strcmp(this->boot_id, next->boot_id) &&
	       this->clock_sample == next->clock_sample;
}

static void stop_held(struct scan *scan)
{
	struct pairings *pairings = &scan->pairings;

	waits_stop(&pairings->waits, scan->held_since);
	calls_stop(&pairings->calls, scan->held_since);
	calls_stop(&pairings->wait_labels, scan->held_since);
	spans_stop(&pairings->spans, scan->held_since);
	scan->held_since = 0;
}

/* An input that starts at the very time that the last one stopped takes over what was open. */
static void settle_held(struct scan *scan, u64 started)
{
	if (scan->held_since && scan->held_since != started) {
		stop_held(scan);
		scan->pass.gap_until = 0;
	}
	scan->held_since = 0;
}

static void stop_intervals(struct scan *scan, u64 time)
{
	scan->held_since = scan->held_since ?: time;
	if (!next_is_of_same_run(scan))
		stop_held(scan);
}

static void take_record(struct scan *scan, const struct step *step)
{
	struct pairings *pairings = &scan->pairings;
	struct reading *reading = &scan->reading;
	struct pass *pass = &scan->pass;
	u64 time = step->sample.id.time;
	struct gap_record gap;

	if (pass->sink->record)
		pass->sink->record(pass->sink, pass->replay, step);
	if (step->record->type == RECORD_STARTED) {
		settle_held(scan, time);
		pass->started = time;
	} else if (step->record->type == RECORD_STOPPED) {
		stop_intervals(scan, time);
	} else if (step->record->type == RECORD_GAP && gap_decode(step->record, &gap)) {
		/* Damage at the head of a file has no time yet, but follows all that is held. */
		u64 until = gap.until ?: MAX(time, scan->held_since) + 1;

		pass->gap_until = MAX(pass->gap_until, until);
	}
	scan->quality.privileged_processes += step->record->type == RECORD_PRIVILEGED;
	scan->quality.outlived_commands += step->record->type == RECORD_OUTLIVED;
	if (step->compat && reading->misses_compat && step->record->type == PERF_RECORD_MMAP2)
		scan->quality.unseen_compat_tasks +=
			!map_insert(&reading->compat_processes, (u32)step->sample.id.pid)->number++;

	calls_record(&pairings->calls, step);
	spans_record(&pairings->spans, step);
	if (pairings->has_waits) {
		calls_record(&pairings->wait_labels, step);
		waits_record(&pairings->waits, step);
	}
}

static struct error *pairings_init(struct scan *scan)
{
	struct pairings *pairings = &scan->pairings;
	struct pass *pass = &scan->pass;
	struct input *input = pass->input;

	pairings->calls = (struct calls){ .pass = pass, .topic = input->calls_topic };
	pairings->wait_labels = (struct calls){ .pass = pass, .topic = NO_TOPIC };
	pairings->waits = (struct waits){ .pass = pass, .calls = &pairings->calls };
	pairings->has_waits = input->off_cpu_topic != NO_TOPIC || input->wall_topic != NO_TOPIC;
	/* While live, nobody would read the list, and it would grow without end. */
	if (!scan->reading.source->live)
		pairings->waits.summary = &scan->summary;
	input_for_each_route(route, input)
		if (route->labels_waits)
			pairings->waits.calls = &pairings->wait_labels;
	return spans_init(&pairings->spans, pass);
}

static bool misses_compat(const struct input *input)
{
	input_for_each_route(route, input)
		if (route->syscall && route->call_use != CALL_STRINGS &&
		    (route->call_use || route->topic != NO_TOPIC))
			return true;
	return false;
}

static struct error *open_input(struct scan *scan)
{
	struct pass *pass = &scan->pass;
	struct dataset *dataset = pass->dataset;
	struct input *input = &dataset->inputs.items[scan->next_input++];
	struct error *error = input_take_source(dataset, input, &scan->reading.source);

	if (error)
		return error;
	pass->input = input;
	pass->started = 0;
	if (!scan->held_since)
		pass->gap_until = 0;
	pass->host = input->metadata->hostname;
	pass->replay = replay_new(&(struct replay_setup){
		.source = scan->reading.source,
		.binaries = input->binaries,
		.kernel = input->kernel,
		.stacks = dataset->stacks,
		.names = &dataset->names,
		.max_stack = dataset->max_stack,
	});
	scan->reading.misses_compat = misses_compat(input);
	return scan->held_since ? NULL : pairings_init(scan);
}

static void add_input_quality(const struct scan *scan, struct quality *quality)
{
	const struct replay_totals *totals = replay_totals(scan->pass.replay);
	const struct source_health *health = &scan->reading.source->health;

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

static void add_input_summary(struct scan *scan)
{
	const struct replay_totals *totals = replay_totals(scan->pass.replay);
	const struct metadata *metadata = scan->pass.input->metadata;
	u64 offset = metadata->clock_realtime - metadata->clock_sample;
	struct scan_summary *summary = &scan->summary;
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

static void close_input(struct scan *scan)
{
	struct reading *reading = &scan->reading;

	if (!scan->held_since)
		pairings_release(&scan->pairings);
	map_release(&reading->counters);
	map_release(&reading->compat_processes);
	replay_free(scan->pass.replay);
	input_return_source(scan->pass.dataset, reading->source);
	scan->pass.replay = NULL;
	*reading = (struct reading){ 0 };
}

/* So that a wrong key is a usage error before anything has been read. */
static struct error *check_pair_keys(struct pass pass)
{
	struct error *error = NULL;
	struct spans spans;

	vec_for_each(input, &pass.dataset->inputs) {
		pass.input = input;
		if (!error) {
			error = spans_init(&spans, &pass);
			spans_release(&spans);
		}
	}
	return error;
}

struct error *scan_new(struct dataset *dataset, const struct selection *selection,
		       struct sink *sink, struct scan **result)
{
	struct scan *scan = mem_new(struct scan);
	struct error *error = selector_init(&scan->selector, dataset, selection);

	scan->pass = (struct pass){
		.scan = scan,
		.dataset = dataset,
		.sink = sink,
		.quality = &scan->quality,
		.wants_stacks = sink->wants_stacks || where_needs_stacks(scan->selector.conditions),
	};
	error = error ?: check_pair_keys(scan->pass);
	if (error)
		scan_free(scan);
	*result = error ? NULL : scan;
	return error;
}

struct error *selection_check(struct dataset *dataset, const struct selection *selection)
{
	struct selector selector = { 0 };
	struct error *error = selector_init(&selector, dataset, selection);

	selector_release(&selector);
	return error;
}

struct error *scan_select(struct scan *scan, const struct selection *selection)
{
	struct error *error = selection_check(scan->pass.dataset, selection);

	if (error)
		return error;
	selector_release(&scan->selector);
	scan->selector = (struct selector){ 0 };
	return selector_init(&scan->selector, scan->pass.dataset, selection);
}

void scan_free(struct scan *scan)
{
	if (!scan)
		return;
	scan->held_since = 0;
	close_input(scan);
	selector_release(&scan->selector);
	stack_audit_release(&scan->audit);
	vec_release(&scan->summary.events);
	vec_release(&scan->summary.threads);
	free(scan);
}

struct error *scan_step(struct scan *scan, bool *done)
{
	size_t input_count = scan->pass.dataset->inputs.count;
	struct error *error = NULL;
	const struct step *step;

	*done = !scan->pass.replay && scan->next_input == input_count;
	if (*done)
		return NULL;
	if (!scan->pass.replay)
		error = open_input(scan);
	while (!error && !(error = replay_next(scan->pass.replay, &step))) {
		scan->time = step->sample.id.time;
		if (likely(step->kind == STEP_SAMPLE)) {
			take_sample(scan, step);
		} else if (step->kind == STEP_RECORD) {
			take_record(scan, step);
		} else if (step->kind == STEP_PAUSE) {
			break;
		} else {
			stop_intervals(scan, scan->time);
			scan->run_start = scan->held_since ? start_of_run(scan) : 0;
			add_input_quality(scan, &scan->quality);
			add_input_summary(scan);
			close_input(scan);
			*done = scan->next_input == input_count;
			if (*done && !scan->selected_any)
				selector_explain_no_match(&scan->selector);
			break;
		}
	}
	return error;
}

struct error *scan_run(struct scan *scan)
{
	struct error *error = NULL;

	for (bool done = false; !error && !done;)
		error = scan_step(scan, &done);
	return error;
}

void scan_show_ongoing(struct scan *scan)
{
	calls_show_ongoing(&scan->pairings.calls);
	waits_show_ongoing(&scan->pairings.waits);
}

double scan_progress(const struct scan *scan)
{
	const struct source *source = scan->reading.source;
	double left = 0;

	if (source && !source->health.bytes_total)
		return -1;
	if (source)
		left = 1 - MIN((double)source->health.bytes_read / source->health.bytes_total, 1);
	return ((double)scan->next_input - left) / (double)scan->pass.dataset->inputs.count;
}

u64 scan_time(const struct scan *scan)
{
	return scan->time;
}

void scan_quality(struct scan *scan, struct quality *quality)
{
	stack_audit_settle(&scan->audit, scan->pass.dataset->stacks, &scan->quality);
	*quality = scan->quality;
	if (scan->pass.replay)
		add_input_quality(scan, quality);
}

const struct scan_summary *scan_summary(const struct scan *scan)
{
	return &scan->summary;
}

void scan_renew_stacks(struct scan *scan)
{
	struct stacks *stacks = scan->pass.dataset->stacks;

	stack_audit_settle(&scan->audit, stacks, &scan->quality);
	stacks_renew(stacks);
	if (scan->pass.sink->carry_stacks)
		scan->pass.sink->carry_stacks(scan->pass.sink);
	if (!scan->pass.replay)
		return;
	replay_forget_stacks(scan->pass.replay);
	calls_carry_stacks(&scan->pairings.calls);
	waits_carry_stacks(&scan->pairings.waits);
	spans_carry_stacks(&scan->pairings.spans);
}
