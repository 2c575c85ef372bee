/*
 * Without keys, an end belongs to the last start of its own thread. With keys, it belongs to a
 * start with the same values: its own thread's if there is one, or else the oldest.
 */
#include "lib/query/spans.h"

#include <xxhash.h>

enum {
	START,
	END,
};

struct span {
	struct sample sample;
	struct kept_bytes bytes;
	u64 thread_exit; /* if only that thread could have ended it; else 0 */
	struct span *next;
};

static struct error *refuse_key(const struct route *route, const char *name)
{
	struct outbuf fields = { 0 };
	struct error *error;

	for (u32 i = 0; route->format && i < route->format->field_count; i++)
		if (!route->format->fields[i].common)
			out_printf(&fields, "%s, ", route->format->fields[i].name);
	error = error_remedy(
		error_usage("--pair: %s has no field '%s'", route->desc->name, name),
		"a key is one of %stid, pid or cpu; where the two events differ, write "
		"START_FIELD=END_FIELD",
		out_cstr(&fields));
	out_release(&fields);
	return error;
}

/* A field of the event wins over the built-in name that it shares. */
static struct error *init_key(struct value_reader *reader, const struct route *route,
			      const char *name)
{
	struct key key;

	if (!key_from_name(name, &key))
		return refuse_key(route, name);
	if (format_field(route->format, key_field_name(&key)))
		key.kind = KEY_FIELD;
	else if (key.kind != KEY_TID && key.kind != KEY_PID && key.kind != KEY_CPU)
		return refuse_key(route, name);
	reader->key = key;
	return NULL;
}

static struct error *init_keys(struct spans *spans, const struct route *route, int side)
{
	const struct words *keys = &spans->pass->session->pair_keys;
	struct error *error = NULL;

	spans->filtered[side] = route->desc->filter;
	for (size_t i = 0; !error && i < keys->count; i++) {
		struct words names = { 0 };

		words_split(&names, keys->items[i], "=");
		error = init_key(&spans->keys[side][i], route,
				 names.count == 2 ? names.items[side] : keys->items[i]);
		words_release(&names);
	}
	return error;
}

struct error *spans_init(struct spans *spans, struct pass *pass)
{
	struct error *error = NULL;

	*spans = (struct spans){ .pass = pass, .key_count = pass->session->pair_keys.count };
	input_for_each_route(route, pass->input) {
		if (!error && route->starts_span)
			error = init_keys(spans, route, START);
		if (!error && route->ends_span)
			error = init_keys(spans, route, END);
	}
	return error;
}

static void span_free(struct span *span)
{
	vec_release(&span->bytes);
	free(span);
}

void spans_release(struct spans *spans)
{
	map_for_each(slot, &spans->open)
		for (struct span *span = slot->pointer, *next; span; span = next) {
			next = span->next;
			span_free(span);
		}
	map_release(&spans->open);
	for (size_t i = 0; i < spans->key_count; i++) {
		value_reader_release(&spans->keys[START][i]);
		value_reader_release(&spans->keys[END][i]);
	}
}

/* Every CPU's idle thread has the number 0. */
static u64 thread_of(const struct sample *sample)
{
	return sample->tid ? (u32)sample->tid : (u64)1 << 32 | (u32)sample->cpu;
}

static u64 hash_keys(struct spans *spans, int side, const struct sample *sample)
{
	u64 hash = spans->key_count ? 0 : thread_of(sample);

	for (size_t i = 0; i < spans->key_count; i++) {
		struct datum value =
			value_read(&spans->keys[side][i], spans->pass->session, sample);

		hash = value.kind == DATUM_TEXT
			       ? XXH3_64bits_withSeed(value.text, value.size, hash)
			       : XXH3_64bits_withSeed(&value.number, sizeof(value.number), hash);
	}
	return hash;
}

/* Unlinks the span under @hash of @sample's thread, or if @any will do the oldest; or gives NULL.
 */
static struct span *take(struct spans *spans, u64 hash, const struct sample *sample, bool any)
{
	struct map_slot *slot = map_find(&spans->open, hash);
	struct span *first = slot ? slot->pointer : NULL, **link = &first, *span;

	while (*link && thread_of(&(*link)->sample) != thread_of(sample))
		link = &(*link)->next;
	if (!*link && any)
		link = &first;
	span = *link;
	if (!span)
		return NULL;
	*link = span->next;
	slot->pointer = first;
	if (!first)
		map_remove(&spans->open, hash);
	return span;
}

static void abandon(struct spans *spans, struct span *span, enum extent extent, u64 time)
{
	struct pass *pass = spans->pass;

	if (spans->filtered[END]) {
		pass->quality->filtered++;
	} else {
		span->sample.extent =
			pass_lost_since(pass, span->sample.time) ? EXTENT_END_LOST : extent;
		if (span->sample.extent == EXTENT_UNFINISHED) {
			span->sample.duration = time - MIN(span->sample.time, time);
			pass->quality->unfinished++;
		}
		pass->quality->unpaired++;
		pass_emit(pass, &span->sample);
	}
	span_free(span);
}

static void end_span(struct spans *spans, const struct sample *end)
{
	struct span *span = take(spans, hash_keys(spans, END, end), end, true);
	struct pass *pass = spans->pass;

	if (span && pass_lost_since(pass, span->sample.time)) {
		abandon(spans, span, EXTENT_END_LOST, 0);
		span = NULL;
	}
	if (!span) {
		++*(spans->filtered[START] ? &pass->quality->filtered : &pass->quality->unpaired);
		return;
	}
	span->sample.duration = end->time - MIN(span->sample.time, end->time);
	span->sample.end = end->start;
	spans->ended++;
	if (end->has_ret) {
		span->sample.has_ret = true;
		span->sample.ret = end->ret;
		span->sample.errnum = end->errnum;
	}
	pass_emit(pass, &span->sample);
	span_free(span);
}

static void start_span(struct spans *spans, const struct sample *start)
{
	u64 hash = hash_keys(spans, START, start);
	struct span *earlier = take(spans, hash, start, false), *span = mem_new(struct span), *last;
	struct map_slot *slot;

	if (earlier)
		abandon(spans, earlier, EXTENT_END_LOST, 0);
	span->sample = *start;
	span->sample.stack = pass_stack(spans->pass);
	span->sample.start = keep_payload(&span->bytes, start->start.format, start->start.raw);
	slot = map_insert(&spans->open, hash);
	for (last = slot->pointer; last && last->next;)
		last = last->next;
	if (last)
		last->next = span;
	else
		slot->pointer = span;
}

void spans_sample(struct spans *spans, const struct route *route,
		  const struct replay_record *record)
{
	struct pass *pass = spans->pass;
	struct sample sample;

	pass_begin_sample(pass, record, &pair_type, pass->input->spans_event, &sample);
	sample.start = (struct payload){ route->format, record->sample.raw };
	if (route->half)
		route_read_syscall(pass->input, route, record->sample.raw, &sample);
	if (route->ends_span)
		end_span(spans, &sample);
	if (route->starts_span)
		start_span(spans, &sample);
}

/* The span stays open, because events of a whole CPU still fire for a thread after its EXIT. */
void spans_record(struct spans *spans, const struct replay_record *record)
{
	struct span *span;

	if (spans->key_count || record->header->type != PERF_RECORD_EXIT)
		return;
	span = map_get(&spans->open, (u32)record->sample.id.tid);
	if (span)
		span->thread_exit = record->sample.id.time;
}

void spans_stop(struct spans *spans, u64 time)
{
	VEC(struct span *) open = { 0 };

	map_for_each(slot, &spans->open)
		for (struct span *span = slot->pointer; span; span = span->next)
			vec_push(&open, span);
	map_release(&spans->open);
	if (open.count > spans->ended && !spans->filtered[END])
		notices_add(
			spans->pass->session->notices,
			"--pair: most starts have no end; one that fires in another task or in an "
			"interrupt takes record -a, and a KEY to match it by");
	vec_sort(&open, compare_item_starts);
	vec_for_each(span, &open)
		abandon(spans, *span, EXTENT_UNFINISHED, (*span)->thread_exit ?: time);
	vec_release(&open);
}

void spans_carry_stacks(struct spans *spans)
{
	map_for_each(slot, &spans->open)
		for (struct span *span = slot->pointer; span; span = span->next)
			span->sample.stack =
				stacks_carry(spans->pass->session->stacks, span->sample.stack);
}
