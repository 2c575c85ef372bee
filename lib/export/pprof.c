/* One event as a gzipped profile.proto, with the types, times and labels that pprof stores use. */
#include <ctype.h>

#include "gzip.h"
#include "job.h"
#include "pprof_tables.h"
#include "tpprof/render/wording.h"
#include "tpprof/symbol/binary.h"

enum value_type_field {
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT,
};

enum sample_field {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL,
};

enum label_field {
	LABEL_KEY = 1,
	LABEL_TEXT,
};

#define COLUMNS_MAX 3

struct column {
	enum weight_kind kind;
	u64 name, unit;
};

struct encoder {
	const struct export_job *job;
	const struct event *event;
	struct slice *slice;
	struct pprof_tables tables;
	struct column columns[COLUMNS_MAX];
	size_t column_count;
	u64 label_keys[KEYS_MAX]; /* 0 for a key that makes no label */
	struct outbuf fixed_labels;
	struct outbuf sample, part, text;
};

/* Stores join names with colons, and allow in a label's what Prometheus does. */
static u64 identifier(struct encoder *encoder, const char *name)
{
	struct outbuf *text = &encoder->text;

	for (text->size = 0; *name; name++)
		out_char(text, isascii(*name) && isalnum(*name) ? *name : '_');
	return pprof_text(&encoder->tables, out_cstr(text));
}

static void put_value_type(struct encoder *encoder, enum profile_field field, u64 name, u64 unit)
{
	put_number(&encoder->part, VALUE_TYPE_NAME, name);
	put_number(&encoder->part, VALUE_TYPE_UNIT, unit);
	put_part(&encoder->tables.profile, field, &encoder->part);
}

static void add_column(struct encoder *encoder, enum weight_kind kind, const char *name)
{
	struct column *column = &encoder->columns[encoder->column_count++];
	bool is_bytes = encoder->event->type->has_bytes && kind != WEIGHT_COUNT;

	column->kind = kind;
	column->name = identifier(encoder, name);
	column->unit = pprof_text(&encoder->tables, kind == WEIGHT_TIME ? "nanoseconds"
						    : is_bytes          ? "bytes"
									: "count");
	put_value_type(encoder, PROFILE_SAMPLE_TYPE, column->name, column->unit);
}

static u64 total_of(const struct slice *slice, enum weight_kind kind)
{
	u64 total = 0;

	vec_for_each(member, &slice->members)
		total += member->entry->weights[kind];
	return total;
}

/* Stores recognize CPU and wall time by these names, and tell the others by their period's. */
static void put_types(struct encoder *encoder)
{
	const struct event *event = encoder->event;
	const struct slice *slice = encoder->slice;
	const struct column *measure = &encoder->columns[1], *chosen = measure;
	struct pprof_tables *tables = &encoder->tables;
	u64 period = 1;

	add_column(encoder, WEIGHT_COUNT, event->type->pprof.count);
	if (event->has_time)
		add_column(encoder, WEIGHT_TIME, event->type->pprof.time);
	else
		add_column(encoder, WEIGHT_PERIOD,
			   event->type->has_bytes ? "inuse_space" : event->name);
	if (slice->weight_kind == WEIGHT_FIELD)
		add_column(encoder, WEIGHT_FIELD, encoder->job->weight.field.name);
	for (size_t i = 0; i < encoder->column_count; i++)
		if (encoder->columns[i].kind == slice->weight_kind)
			chosen = &encoder->columns[i];
	put_number(&tables->profile, PROFILE_DEFAULT_SAMPLE_TYPE, chosen->name);

	if (event->type->pprof.period) {
		put_value_type(encoder, PROFILE_PERIOD_TYPE,
			       pprof_text(tables, event->type->pprof.period),
			       pprof_text(tables, "count"));
	} else {
		put_value_type(encoder, PROFILE_PERIOD_TYPE, measure->name, measure->unit);
		period = total_of(slice, measure->kind) / MAX(slice->count, 1);
	}
	put_number(&tables->profile, PROFILE_PERIOD, period);
}

static bool looks_like_program(const struct binary *binary)
{
	return binary && binary_identity(binary)->kind == BINARY_FILE &&
	       !strstr(binary_short_name(binary), ".so");
}

/* The program at the root of the heaviest stack that has one. */
static void put_main_mapping(struct encoder *encoder)
{
	const struct stacks *stacks = encoder->slice->stacks;
	const struct binary *program = NULL;
	u64 heaviest = 0;

	vec_for_each(member, &encoder->slice->members) {
		struct id_list locations = stack_locations(stacks, member->entry->key.stack);

		for (u32 i = locations.count; member->weight > heaviest && i--;) {
			const struct binary *binary =
				stacks_location(stacks, locations.ids[i])->binary;

			if (looks_like_program(binary)) {
				program = binary;
				heaviest = member->weight;
			}
		}
	}
	if (program)
		pprof_mapping(&encoder->tables, program);
}

static void put_label(struct encoder *encoder, struct outbuf *out, u64 key, u64 text)
{
	put_number(&encoder->part, LABEL_KEY, key);
	put_number(&encoder->part, LABEL_TEXT, text);
	put_part(out, SAMPLE_LABEL, &encoder->part);
}

static void prepare_labels(struct encoder *encoder)
{
	bool has_states = encoder->event->type->has_waits;
	const struct key_list *keys = &encoder->job->shape.keys;

	for (u32 i = 0; i < keys->count; i++)
		if (!key_is(&keys->items[i], "state") || has_states)
			encoder->label_keys[i] = identifier(encoder, keys->items[i].name);
	vec_for_each(label, encoder->job->labels) {
		size_t length = strcspn(*label, "=");
		u64 key = pprof_string(&encoder->tables, *label, length);

		put_label(encoder, &encoder->fixed_labels, key,
			  pprof_text(&encoder->tables, *label + length + 1));
		for (u32 i = 0; i < keys->count; i++)
			if (encoder->label_keys[i] == key)
				encoder->label_keys[i] = 0;
	}
}

/* Numbers too are labelled as text, which is what stores can be queried by. */
static void put_key_labels(struct encoder *encoder, const struct hist_entry *entry)
{
	const struct key_list *keys = &encoder->job->shape.keys;

	for (u32 i = 0; i < keys->count; i++) {
		struct datum value = profile_value(encoder->job->profile, entry, &keys->items[i]);

		encoder->text.size = 0;
		datum_write(&value, &encoder->text);
		if (encoder->label_keys[i] && value.kind != DATUM_NONE && encoder->text.size)
			put_label(encoder, &encoder->sample, encoder->label_keys[i],
				  pprof_string(&encoder->tables, encoder->text.data,
					       encoder->text.size));
	}
}

static void put_sample(struct encoder *encoder, const struct hist_entry *entry)
{
	pprof_stack(&encoder->tables, entry->key.stack, &encoder->part);
	put_part(&encoder->sample, SAMPLE_LOCATIONS, &encoder->part);
	for (size_t i = 0; i < encoder->column_count; i++)
		put_varint(&encoder->part, entry->weights[encoder->columns[i].kind]);
	put_part(&encoder->sample, SAMPLE_VALUES, &encoder->part);
	put_key_labels(encoder, entry);
	out_bytes(&encoder->sample, encoder->fixed_labels.data, encoder->fixed_labels.size);
	put_part(&encoder->tables.profile, PROFILE_SAMPLE, &encoder->sample);
}

/* Under --time, the part of the recording in which the selected samples lie. */
static void narrow_range(const struct export_job *job, u64 *from, u64 *to)
{
	const struct timeline *timeline = profile_timeline(job->profile, job->event);
	u32 first = 0, end = timeline ? timeline->bins_used : 0;

	while (first < end && !timeline->bins[first][WEIGHT_COUNT])
		first++;
	while (first < end && !timeline->bins[end - 1][WEIGHT_COUNT])
		end--;
	if (first == end)
		return;
	*to = MIN(*to, timeline->start + end * timeline->bin_width);
	*from = MIN(*to, MAX(*from, timeline->start + first * timeline->bin_width));
}

static void put_time_range(struct encoder *encoder)
{
	const struct query_summary *summary = encoder->job->summary;
	u64 from = summary->first_time, to = summary->last_time;
	u64 start = summary->first_realtime, length = summary->last_realtime - start;
	bool one_clock = !start || MAX(length, to - from) - MIN(length, to - from) < NSEC_PER_SEC;

	if (one_clock) {
		if (encoder->job->narrowed_in_time)
			narrow_range(encoder->job, &from, &to);
		start += start ? from - summary->first_time : 0;
		length = to - from;
	}
	if (!start)
		notices_add(encoder->job->notices,
			    "the recording has no time of day, so the profile has no start time; "
			    "perf stores one with 'record -k monotonic'");
	put_number(&encoder->tables.profile, PROFILE_TIME, start);
	put_number(&encoder->tables.profile, PROFILE_DURATION, length);
}

static void put_comments(struct encoder *encoder)
{
	const struct export_job *job = encoder->job;
	AUTO(words_release) struct words lines = { 0 };

	if (job->title)
		words_add(&lines, job->title);
	vec_push(&lines, mem_printf("Event: %s", encoder->event->name));
	if (job->selection)
		vec_push(&lines, mem_printf("Only: %s", job->selection));
	describe_quality(&job->quality, &lines);
	vec_for_each(line, &lines) {
		u64 index = pprof_text(&encoder->tables, *line);

		put_number(&encoder->tables.profile, PROFILE_COMMENT, index);
	}
}

struct error *export_pprof(const struct export_job *job, struct outbuf *out)
{
	struct encoder encoder = {
		.job = job,
		.event = job_event(job, job->event),
		.slice = job_slice(job, job->event),
	};
	struct error *error;

	pprof_tables_init(&encoder.tables, encoder.slice->stacks);
	put_types(&encoder);
	put_time_range(&encoder);
	put_comments(&encoder);
	put_main_mapping(&encoder);
	prepare_labels(&encoder);
	vec_for_each(member, &encoder.slice->members)
		put_sample(&encoder, member->entry);
	error = write_gzip(out, encoder.tables.profile.data, encoder.tables.profile.size);

	pprof_tables_release(&encoder.tables);
	out_release(&encoder.fixed_labels);
	out_release(&encoder.sample);
	out_release(&encoder.part);
	out_release(&encoder.text);
	slice_free(encoder.slice);
	return error;
}
