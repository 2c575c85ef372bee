/* Evaluates --where. */
#include "lib/query/where.h"

#include "lib/query/input.h"

void where_free(struct where *where)
{
	for (struct where *next; where; where = next) {
		next = where->next;
		where_free(where->children);
		value_reader_release(&where->reader);
		map_release(&where->verdicts);
		out_release(&where->scratch);
		free(where->text);
		free(where);
	}
}

const char *where_name_for(enum key_kind kind, const char *name)
{
	return kind == KEY_DSO && *name == '/' && !strpbrk(name, "*?") ? path_basename(name) : name;
}

struct where *where_one_of(enum key_kind kind, const char *list)
{
	struct where *any = mem_new(struct where);
	struct words names = { 0 };

	words_split(&names, list, ",");
	vec_for_each(name, &names) {
		struct where *one = mem_new(struct where);

		*one = (struct where){ .op = WHERE_GLOB,
				       .next = any->children,
				       .reader.key.kind = kind,
				       .text = mem_strdup(where_name_for(kind, *name)) };
		any->children = one;
	}
	words_release(&names);
	return any;
}

bool where_reads(const struct where *where, bool (*is_sought)(const struct key *key))
{
	for (; where; where = where->next)
		if (where->op > WHERE_ALL ? is_sought(&where->reader.key)
					  : where_reads(where->children, is_sought))
			return true;
	return false;
}

bool where_needs_stacks(const struct where *where)
{
	return where_reads(where, key_is_of_frame);
}

static const char *as_string(struct where *where, const struct datum *value)
{
	where->scratch.size = 0;
	datum_write(value, &where->scratch);
	return out_cstr(&where->scratch);
}

static int compare_numbers(const struct where *where, const struct datum *value)
{
	bool is_negative = value->kind == DATUM_SIGNED && (s64)value->number < 0;

	return COMPARE(where->is_negative, is_negative) ?: COMPARE(value->number, where->number);
}

static bool value_passes(struct where *where, struct datum value)
{
	/* A kernel function has both a name and an address. */
	bool is_text = value.kind == DATUM_TEXT && !(value.number && where->is_number);
	int order;

	if (value.kind == DATUM_NONE)
		return false;
	if (where->op == WHERE_TRUE)
		return is_text ? value.size : value.number;
	if (where->op == WHERE_GLOB)
		return name_matches(where->text, as_string(where, &value), 0);
	if (!is_text && !where->is_number)
		return false;
	if (where->op == WHERE_BITS)
		return !is_text && value.number & where->number;
	order = is_text ? strcmp(as_string(where, &value), where->text)
			: compare_numbers(where, &value);
	switch (where->op) {
	case WHERE_LESS:
		return order < 0;
	case WHERE_LESS_EQUAL:
		return order <= 0;
	case WHERE_GREATER:
		return order > 0;
	case WHERE_GREATER_EQUAL:
		return order >= 0;
	default:
		return order == 0;
	}
}

static bool frame_passes(struct where *where, struct stacks *stacks, u32 frame)
{
	struct map_slot *verdict = map_insert(&where->verdicts, frame);

	if (!verdict->number)
		verdict->number =
			1 + value_passes(where, value_of_frame(where->reader.key.kind, stacks,
							       frame, &where->reader.text));
	return verdict->number - 1;
}

static bool stack_passes(struct where *where, struct stacks *stacks, u32 stack)
{
	struct id_list frames;

	if (!where->any_frame)
		return frame_passes(where, stacks, stack_leaf(stacks, stack));
	frames = stack_frames(stacks, stack);
	for (u32 i = 0; i < frames.count; i++)
		if (frame_passes(where, stacks, frames.ids[i]))
			return true;
	return false;
}

/* A call is also the event "syscalls:NAME" that it would be by itself. */
static bool event_passes(struct where *where, const struct event *event,
			 const struct sample *sample)
{
	struct outbuf *name = &where->reader.text;

	if (value_passes(where, datum_of_text(event->name)))
		return true;
	if (!event->type->has_results)
		return false;
	name->size = 0;
	out_str(name, CALLS_PREFIX);
	out_str(name, sample->syscall->name);
	return value_passes(where, datum_of_text(out_cstr(name)));
}

static bool comparison_holds(struct where *where, struct session *session,
			     const struct sample *sample)
{
	const struct key *key = &where->reader.key;
	struct datum value;

	if (key_is_of_frame(key))
		return stack_passes(where, session->stacks, sample->stack);
	if (key->kind == KEY_EVENT)
		return event_passes(where, &session->events.items[sample->event], sample);
	/* Success is errno 0. */
	if (key->kind == KEY_ERRNO && where->is_number)
		return sample->has_ret &&
		       value_passes(where,
				    (struct datum){ DATUM_UNSIGNED, .number = sample->errnum });
	value = value_read(&where->reader, session, sample);
	if (unlikely(where->reader.met_cut_string && !where->told_of_cuts)) {
		notices_add(session->notices,
			    "the kernel cut some values of %s, so only their start, followed by "
			    "'" FIELD_CUT_MARK "', was compared",
			    key->name);
		where->told_of_cuts = true;
	}
	return value_passes(where, value);
}

bool where_holds(struct where *where, struct session *session, const struct sample *sample)
{
	bool decisive = where->op == WHERE_ANY;

	if (where->op > WHERE_ALL)
		return comparison_holds(where, session, sample) != where->negated;
	for (struct where *child = where->children; child; child = child->next)
		if (where_holds(child, session, sample) == decisive)
			return decisive != where->negated;
	return decisive == where->negated;
}
