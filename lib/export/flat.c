/* Writes a JSON object for each sample. */
#include "tpprof/export/flat.h"

#include "tpprof/base/json.h"
#include "tpprof/query/key.h"

#define FIXED_KEYS "host,event,comm,pid,tid,cpu,period,duration"
#define USUAL_KEYS "syscall,ret,errno,file,state,waker,lock"

struct flat_writer {
	struct sink sink;
	struct session *session;
	struct query *const *query;
	struct outbuf *out;
	VEC(struct key_reader) readers;
	struct words names; /* of the members so far */
	struct outbuf labels;
	struct map stacks; /* the JSON of each, by its id */
	bool told_of_clock;
};

static const char *stack_json(struct flat_writer *writer, u32 stack)
{
	struct stacks *stacks = session_stacks(writer->session);
	char *known = map_get(&writer->stacks, stack);
	struct id_list frames = { 0 };
	struct outbuf text = { 0 };

	if (known)
		return known;
	if (stack != STACK_EMPTY)
		frames = stack_shown_frames(stacks, stack);
	json_open(&text, NULL, '[');
	for (u32 i = frames.count; i--;)
		json_string(&text, NULL, frame_function(stacks, frames.ids[i])->name);
	json_close(&text, ']');
	return map_insert(&writer->stacks, stack)->pointer = out_detach(&text);
}

static void write_time(struct flat_writer *writer, u64 time)
{
	const struct metadata *metadata = query_metadata(*writer->query);

	if (metadata->clock_realtime) {
		json_u64(writer->out, "time",
			 time + metadata->clock_realtime - metadata->clock_sample);
	} else if (!writer->told_of_clock) {
		writer->told_of_clock = true;
		notices_add(
			session_notices(writer->session),
			"a recording does not say the time of day, so its lines have no 'time'; "
			"perf stores it with 'record -k mono'");
	}
}

static void write_sample(struct sink *sink, const struct sample *sample)
{
	struct flat_writer *writer = container_of(sink, struct flat_writer, sink);
	const struct event *event = &session_events(writer->session).items[sample->event];
	struct outbuf *out = writer->out;

	json_open(out, NULL, '{');
	write_time(writer, sample->time);
	vec_for_each(reader, &writer->readers) {
		const struct key_def *def = reader->key.def;
		struct datum value = key_read(reader, sample);

		if (value.kind == DATUM_NONE || (def->applies && !def->applies(event)))
			continue;
		json_key(out, reader->key.name);
		datum_write_json(&value, out);
	}
	if (sample_is_timed(sample) && sample->extent != EXTENT_WHOLE)
		json_u64(out, "partial", 1);
	if (writer->labels.size)
		json_splice(out, writer->labels.data, writer->labels.size);
	json_key(out, "stack");
	out_str(out, stack_json(writer, sample->stack));
	json_finish(out, '}');
}

static struct error *claim_name(struct flat_writer *writer, const char *name)
{
	if (words_contain(&writer->names, name))
		return error_remedy(error_usage("each line has '%s' already", name),
				    "leave it out, or choose another name");
	words_add(&writer->names, name);
	return NULL;
}

/* One whose name is taken is there already, or has given way to a label. */
static void add_keys(struct flat_writer *writer, struct key_list keys)
{
	for (u32 i = 0; i < keys.count; i++) {
		if (words_contain(&writer->names, keys.items[i].name))
			continue;
		words_add(&writer->names, keys.items[i].name);
		vec_push(&writer->readers,
			 (struct key_reader){ .session = writer->session, .key = keys.items[i] });
	}
}

struct error *flat_writer_new(struct session *session, const char *by, const struct words *labels,
			      struct outbuf *out, struct flat_writer **result)
{
	struct flat_writer *writer = mem_new(struct flat_writer);
	struct key_list chosen = by ? (struct key_list){ 0 } : keys_named(USUAL_KEYS);
	struct error *error = NULL;

	writer->sink = (struct sink){ write_sample, .wants_stacks = true, .wants_files = true };
	writer->session = session;
	writer->out = out;
	words_split(&writer->names, "time,partial,stack", ",");
	if (by && strcasecmp(by, "none") != 0)
		error = error_context(key_list_parse(session, by, &chosen), "--by");
	for (u32 i = 0; !error && i < chosen.count; i++)
		if (key_is_field(&chosen.items[i]) &&
		    words_contain(&writer->names, chosen.items[i].name))
			error = error_context(claim_name(writer, chosen.items[i].name), "--by");
	vec_for_each(label, labels) {
		AUTO_FREE char *name = mem_strndup(*label, strcspn(*label, "="));

		error = error ?: error_context(claim_name(writer, name), "--label");
		json_string(&writer->labels, name, *label + strlen(name) + 1);
	}
	if (error) {
		flat_writer_free(writer);
		return error;
	}
	add_keys(writer, keys_named(FIXED_KEYS));
	add_keys(writer, chosen);
	*result = writer;
	return NULL;
}

void flat_writer_free(struct flat_writer *writer)
{
	vec_for_each(reader, &writer->readers)
		key_reader_release(reader);
	vec_release(&writer->readers);
	words_release(&writer->names);
	out_release(&writer->labels);
	map_for_each(slot, &writer->stacks)
		free(slot->pointer);
	map_release(&writer->stacks);
	free(writer);
}

struct sink *flat_writer_sink(struct flat_writer *writer, struct query *const *query)
{
	writer->query = query;
	return &writer->sink;
}
