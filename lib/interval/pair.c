/*
 * Tracks --pair: the time from one event to another. Without keys, an end belongs to the last
 * start of its own thread. With keys, it belongs to a start with the same values: its own thread's
 * if there is one, or else the oldest.
 */
#include <xxhash.h>

#include "lib/interval/tracker.h"

enum {
	START,
	END,
};

const struct event_type pair_type = {
	.noun = "pair",
	.nouns = "pairs",
	.time_meaning = "wall time from start to end",
	.default_keys = "comm,dso,sym",
	.table_title = "Pairs",
	.table_name = "pairs",
	.category = "span",
	.pprof = { "pairs", "time", "pairs" },
	.has_durations = true,
	.may_overlap = true,
};

/* A start that waits for its end. */
struct open_pair {
	struct interval *interval;
	u64 thread_exit; /* if only that thread could have ended it; else 0 */
	struct open_pair *next;
};

struct pair_tracker {
	struct tracker tracker;
	u32 event;
	struct map open; /* by the hash of the keys: a list, oldest first */
	u64 ended;       /* pairs that met their end */
};

static struct pair_tracker *own(struct tracker *tracker)
{
	return container_of(tracker, struct pair_tracker, tracker);
}

static struct error *refuse_key(const struct event_state *state, const char *name)
{
	struct outbuf fields = { 0 };
	struct error *error;

	for (u32 i = 0; state->format && i < state->format->field_count; i++)
		if (!state->format->fields[i].common)
			out_printf(&fields, "%s, ", state->format->fields[i].name);
	error = error_remedy(
		error_usage("--pair: %s has no field '%s'", state->desc->name, name),
		"a key is one of %stid, pid or cpu; where the two events differ, write "
		"START_FIELD=END_FIELD",
		out_cstr(&fields));
	out_release(&fields);
	return error;
}

/* A field of the event wins over the id of the same name. */
static struct error *find_key(struct pair_end *end, size_t index, const char *name)
{
	end->fields[index] = format_field(end->event->format, skip_prefix(name, "field.") ?: name);
	if (!strcasecmp(name, "pid"))
		end->ids[index] = offsetof(struct sample_id, pid);
	else if (!strcasecmp(name, "tid"))
		end->ids[index] = offsetof(struct sample_id, tid);
	else if (!strcasecmp(name, "cpu"))
		end->ids[index] = offsetof(struct sample_id, cpu);
	else if (!end->fields[index])
		return refuse_key(end->event, name);
	return NULL;
}

struct error *recorded_offer_pair(struct recorded *recorded, struct event_state *const ends[2],
				  char *const *keys, size_t key_count)
{
	struct error *error = NULL;

	for (int side = START; side <= END; side++) {
		ends[side]->trackers |= tracker_bit(&pair_tracker);
		recorded->pair[side].event = ends[side];
		for (size_t i = 0; !error && i < key_count; i++) {
			struct words names = { 0 };

			words_split(&names, keys[i], "=");
			error = find_key(&recorded->pair[side], i,
					 names.count == 2 ? names.items[side] : keys[i]);
			words_release(&names);
		}
	}
	recorded->pair_key_count = key_count;
	recorded->pair_name = mem_printf("%s,%s", ends[START]->desc->name, ends[END]->desc->name);
	recorded_offer(recorded, &pair_type, recorded->pair_name, ends[START], false);
	return error;
}

static bool start(struct tracker *tracker)
{
	own(tracker)->event = recorded_event_of(tracker->engine->recorded, &pair_type);
	return own(tracker)->event != NO_EVENT;
}

/* Every CPU's idle thread has the number 0, and all tasks outside the pid namespace have -1. */
static u64 thread_of(s32 tid, s32 cpu)
{
	return tid > 0 ? (u64)tid : (u64)(1 - (s64)tid) << 32 | (u32)cpu;
}

static u64 hash_keys(const struct recorded *recorded, int side, const struct sample_record *sample)
{
	u64 hash = recorded->pair_key_count ? 0 : thread_of(sample->id.tid, sample->id.cpu);
	const struct pair_end *end = &recorded->pair[side];

	for (size_t i = 0; i < recorded->pair_key_count; i++) {
		const struct field *field =
			end->fields[i] ? end->fields[i]->copy ?: end->fields[i] : NULL;
		u64 number = field ? field_integer(field, sample->raw)
				   : (u64)(s32)load_u32((const char *)&sample->id + end->ids[i]);
		struct byte_span bytes = { (const u8 *)&number, sizeof(number) };

		if (field && field->kind == FIELD_STRING) {
			struct field_text text = field_string(field, sample->raw);

			bytes = (struct byte_span){ (const u8 *)text.text, text.size };
		} else if (field && !field_is_scalar(field)) {
			bytes = field_bytes(field, sample->raw);
		}
		hash = XXH3_64bits_withSeed(bytes.data, bytes.data ? bytes.size : 0, hash);
	}
	return hash;
}

/* Unlinks the start under @hash of @id's thread, or if @any will do the oldest; or gives NULL. */
static struct interval *take(struct pair_tracker *self, u64 hash, const struct sample_id *id,
			     bool any)
{
	struct map_slot *slot = map_find(&self->open, hash);
	struct open_pair *first = slot ? slot->pointer : NULL, **link = &first, *found;
	struct interval *interval;

	while (*link && thread_of((*link)->interval->sample.tid, (*link)->interval->sample.cpu) !=
				thread_of(id->tid, id->cpu))
		link = &(*link)->next;
	if (!*link && any)
		link = &first;
	found = *link;
	if (!found)
		return NULL;
	*link = found->next;
	slot->pointer = first;
	if (!first)
		map_remove(&self->open, hash);
	interval = found->interval;
	free(found);
	return interval;
}

static void end_pair(struct pair_tracker *self, const struct replay_record *record,
		     const struct sample *end)
{
	struct engine *engine = self->tracker.engine;
	struct interval_counts *counts = &engine->client->counts;
	struct interval *pair = take(self, hash_keys(engine->recorded, END, &record->sample),
				     &record->sample.id, true);

	if (pair && engine_lost_since(engine, pair->sample.time)) {
		interval_abandon(pair, EXTENT_END_LOST, 0);
		pair = NULL;
	}
	if (!pair) {
		++*(engine->recorded->pair[START].event->desc->filter ? &counts->filtered
								      : &counts->unpaired);
		return;
	}
	pair->sample.end = end->start;
	if (end->has_ret) {
		pair->sample.has_ret = true;
		pair->sample.ret = end->ret;
		pair->sample.errnum = end->errnum;
	}
	self->ended++;
	interval_close(pair, end->time);
}

static void start_pair(struct pair_tracker *self, const struct replay_record *record,
		       const struct sample *start)
{
	struct engine *engine = self->tracker.engine;
	const struct pair_end *ends = engine->recorded->pair;
	u64 hash = hash_keys(engine->recorded, START, &record->sample);
	struct interval *pair = take(self, hash, &record->sample.id, false);
	struct open_pair *open = mem_new(struct open_pair), *last;
	struct map_slot *slot;

	if (pair) {
		engine->client->counts.restarted +=
			!pair->end_is_filtered && !engine_lost_since(engine, pair->sample.time);
		interval_abandon(pair, EXTENT_END_LOST, 0);
	}
	pair = open->interval =
		interval_open(&self->tracker, &engine->no_thread, ends[START].event);
	pair->sample = *start;
	pair->sample.stack = engine_stack(engine, &pair->chain);
	pair->end_is_filtered = ends[END].event->desc->filter;
	interval_keep_payload(pair, start->start.format, start->start.raw);
	slot = map_insert(&self->open, hash);
	for (last = slot->pointer; last && last->next;)
		last = last->next;
	if (last)
		last->next = open;
	else
		slot->pointer = open;
}

static void take_sample(struct tracker *tracker, const struct event_state *state,
			const struct replay_record *record)
{
	const struct recorded *recorded = tracker->engine->recorded;
	struct sample sample;

	sample_init(&sample, recorded, record, &pair_type, own(tracker)->event);
	sample.start = (struct payload){ state->format, record->sample.raw };
	if (state->tracepoint.edge)
		recorded_read_syscall(recorded, state, record->sample.raw, &sample);
	if (state == recorded->pair[END].event)
		end_pair(own(tracker), record, &sample);
	if (state == recorded->pair[START].event)
		start_pair(own(tracker), record, &sample);
}

/* The pair stays open, because events of a whole CPU still fire for a thread after its EXIT. */
static void take_record(struct tracker *tracker, const struct replay_record *record)
{
	struct open_pair *open;

	if (tracker->engine->recorded->pair_key_count || record->header->type != PERF_RECORD_EXIT)
		return;
	open = map_get(&own(tracker)->open, (u32)record->sample.id.tid);
	if (open)
		open->thread_exit = record->sample.id.time;
}

static int by_start(const void *left, const void *right)
{
	const struct sample *a = &(*(struct open_pair *const *)left)->interval->sample;
	const struct sample *b = &(*(struct open_pair *const *)right)->interval->sample;

	return COMPARE(a->time, b->time) ?: COMPARE(a->tid, b->tid);
}

static void stop(struct tracker *tracker, u64 time)
{
	struct pair_tracker *self = own(tracker);
	VEC(struct open_pair *) all = { 0 };

	map_for_each(slot, &self->open)
		for (struct open_pair *open = slot->pointer; open; open = open->next)
			vec_push(&all, open);
	map_release(&self->open);
	if (all.count > self->ended && !all.items[0]->interval->end_is_filtered)
		notices_add(tracker->engine->client->notices,
			    "--pair: most starts have no end; one that fires in another task or in "
			    "an interrupt takes record -a, and a KEY to match it by");
	vec_sort(&all, by_start);
	vec_for_each(open, &all) {
		interval_abandon((*open)->interval, EXTENT_UNFINISHED,
				 (*open)->thread_exit ?: time);
		free(*open);
	}
	vec_release(&all);
}

const struct tracker_ops pair_tracker = {
	.size = sizeof(struct pair_tracker),
	.start = start,
	.sample = take_sample,
	.record = take_record,
	.stop = stop,
};
