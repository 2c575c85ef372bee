/* The names of keys and weights, as the user writes them. */
#include <stdio.h>

#include "lib/query/input.h"
#include "tpprof/query/value.h"

#define FIELD_PREFIX "field."
#define FIELDS_LISTED_MAX 24

const char *const key_names[] = {
	[KEY_SYM] = "sym",
	[KEY_DSO] = "dso",
	[KEY_SRCLINE] = "srcline",
	[KEY_EVENT] = "event",
	[KEY_COMM] = "comm",
	[KEY_SYSCALL] = "syscall",
	[KEY_ERRNO] = "errno",
	[KEY_STATE] = "state",
	[KEY_PID] = "pid",
	[KEY_TID] = "tid",
	[KEY_CPU] = "cpu",
	[KEY_HOST] = "host",
	[KEY_RET] = "ret",
	[KEY_PATH] = "path",
	[KEY_DURATION] = "duration",
	[KEY_PERIOD] = "period",
	[KEY_UNFINISHED] = "unfinished",
	[KEY_FIELD] = NULL,
};

static const struct {
	const char *name;
	enum key_kind kind;
} aliases[] = {
	{ "symbol", KEY_SYM },   { "function", KEY_SYM },  { "func", KEY_SYM },
	{ "command", KEY_COMM }, { "thread", KEY_TID },    { "tgid", KEY_PID },
	{ "binary", KEY_DSO },   { "hostname", KEY_HOST },
};

const char *const weight_names[] = { "count", "period", "time", NULL };

static void set_key(struct key *key, enum key_kind kind, const char *name)
{
	*key = (struct key){ .kind = kind };
	snprintf(key->name, sizeof(key->name), "%s", name ?: key_names[kind]);
}

static enum key_kind kind_named(const char *name)
{
	enum key_kind kind = 0;

	while (kind < KEY_FIELD && strcasecmp(name, key_names[kind]) != 0)
		kind++;
	return kind;
}

static enum weight_kind weight_named(const char *name)
{
	enum weight_kind kind = 0;

	while (kind < WEIGHT_FIELD && strcasecmp(name, weight_names[kind]) != 0)
		kind++;
	return strcasecmp(name, "duration") ? kind : WEIGHT_TIME;
}

/* These keys read the field of their name wherever they have no value of their own. */
static bool falls_back_on_field(enum key_kind kind)
{
	return kind == KEY_RET || kind == KEY_PATH || kind == KEY_DURATION || kind == KEY_FIELD;
}

bool key_from_name(const char *name, struct key *key)
{
	const char *field = skip_prefix(name, FIELD_PREFIX);

	if (!*(field ?: name) || strlen(name) >= KEY_NAME_MAX)
		return false;
	if (kind_named(name) != KEY_FIELD)
		set_key(key, kind_named(name), NULL);
	else
		set_key(key, KEY_FIELD, name);
	return true;
}

const char *key_field_name(const struct key *key)
{
	return skip_prefix(key->name, FIELD_PREFIX) ?: key->name;
}

void event_field_names(struct session *session, u32 event, bool numeric, struct words *names)
{
	struct words fields = { 0 };

	event_fields(session, event, FORM_NUMBER | (numeric ? 0 : FORM_TEXT), &fields);
	vec_for_each(field, &fields) {
		bool hidden = numeric ? weight_named(*field) != WEIGHT_FIELD
				      : !falls_back_on_field(kind_named(*field));
		char *name = mem_printf("%s%s", hidden ? FIELD_PREFIX : "", *field);

		if (!words_contain(names, name))
			words_add(names, name);
		free(name);
	}
	words_release(&fields);
}

static void all_field_names(struct session *session, bool numeric, struct words *names)
{
	for (u32 event = 0; event < session->events.count; event++)
		event_field_names(session, event, numeric, names);
}

/* Gives @error a remedy: the nearest of @builtins and the fields, or else a list of them. */
static struct error *offer_names(struct error *error, struct session *session, const char *name,
				 const char *const *builtins, size_t count, bool numeric)
{
	struct nearest nearest = { .wanted = name };
	struct words fields = { 0 };
	struct outbuf list = { 0 };
	char *near;

	all_field_names(session, numeric, &fields);
	for (size_t i = 0; i < count; i++) {
		nearest_offer(&nearest, builtins[i]);
		out_printf(&list, "%s%s", i ? ", " : "", builtins[i]);
	}
	for (size_t i = 0; i < fields.count; i++) {
		nearest_offer(&nearest, fields.items[i]);
		if (i <= FIELDS_LISTED_MAX)
			out_printf(&list, "%s%s", i ? ", " : ", or a field: ",
				   i < FIELDS_LISTED_MAX ? fields.items[i] : "...");
	}
	near = nearest_finish(&nearest);
	error_remedy(error, near ? "did you mean %s?" : "use %s", near ?: out_cstr(&list));
	free(near);
	out_release(&list);
	words_release(&fields);
	return error;
}

static bool find_field(struct session *session, struct key *key)
{
	struct words fields = { 0 };
	bool found = session_field_forms(session, key_field_name(key));

	if (!found)
		all_field_names(session, false, &fields);
	vec_for_each(field, &fields) {
		if (!found && !strcasecmp(*field, key->name)) {
			set_key(key, KEY_FIELD, *field);
			found = true;
		}
	}
	words_release(&fields);
	return found;
}

static void warn_of_pointers(struct session *session, const struct key *key)
{
	unsigned forms =
		session_field_forms(session, key->kind == KEY_PATH ? NULL : key_field_name(key));

	if (forms == (FORM_PATH | FORM_NUMBER))
		notices_add(session->notices,
			    "paths are unavailable: this recording's events hold only their "
			    "pointers; it takes -e syscalls:NAME, on a kernel whose tracepoints "
			    "copy strings");
}

static void warn_of_hidden_field(struct session *session, const char *name)
{
	const char *event = session_event_with_field(session, name);

	if (event)
		notices_add(
			session->notices,
			"'%s' has its built-in meaning; for the field of %s, write " FIELD_PREFIX
			"%s",
			name, event, name);
}

/* A built-in key hides the field of its name only if these events give it a meaning. */
static void settle_clash(struct session *session, struct key *key)
{
	if (session_has_key(session, key->kind))
		warn_of_hidden_field(session, key->name);
	else if (session_event_with_field(session, key->name))
		key->kind = KEY_FIELD;
}

struct error *key_parse(struct session *session, const char *name, struct key *key)
{
	if (key_from_name(name, key) && (key->kind != KEY_FIELD || find_field(session, key))) {
		if (!falls_back_on_field(key->kind))
			settle_clash(session, key);
		if (key->kind == KEY_PATH || key->kind == KEY_FIELD)
			warn_of_pointers(session, key);
		if (key->kind == KEY_SRCLINE)
			stacks_want_details(session->stacks, DETAIL_LINES);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcasecmp(name, aliases[i].name)) {
			set_key(key, aliases[i].kind, NULL);
			return NULL;
		}
	}
	return offer_names(error_usage("'%s' is neither a key nor a field of these events", name),
			   session, name, key_names, KEY_FIELD, false);
}

static bool list_has(const struct key_list *keys, const struct key *key)
{
	for (u32 i = 0; i < keys->count; i++)
		if (keys->items[i].kind == key->kind && !strcmp(keys->items[i].name, key->name))
			return true;
	return false;
}

struct error *key_list_parse(struct session *session, const char *text, struct key_list *keys)
{
	struct words names = { 0 };
	struct error *error = NULL;
	struct key key;

	keys->count = 0;
	words_split(&names, text, ", ");
	if (!names.count || names.count > KEYS_MAX)
		error = error_remedy(error_usage("there must be from 1 to %d sort keys", KEYS_MAX),
				     "separate them with commas, as in comm,sym");
	for (size_t i = 0; !error && i < names.count; i++) {
		/* perf's name for the order that rows always have. */
		if (names.count > 1 && !strcasecmp(names.items[i], "overhead"))
			continue;
		error = key_parse(session, names.items[i], &key);
		if (!error && !list_has(keys, &key))
			keys->items[keys->count++] = key;
	}
	words_release(&names);
	return error;
}

void key_list_default(const struct event *event, struct key_list *keys)
{
	keys->count = 0;
	set_key(&keys->items[keys->count++], KEY_COMM, NULL);
	if (event->type->has_results || event->is_raw_syscalls) {
		set_key(&keys->items[keys->count++], KEY_SYSCALL, NULL);
		return;
	}
	if (event->type != &wait_type && !event->type->has_thread_times)
		set_key(&keys->items[keys->count++], KEY_DSO, NULL);
	set_key(&keys->items[keys->count++], KEY_SYM, NULL);
}

static bool some_event_takes(struct session *session, const struct weight *weight)
{
	for (u32 event = 0; event < session->events.count; event++)
		if (weight_for_event(session, weight, event) == weight->kind)
			return true;
	return !session->events.count;
}

static struct error *parse_trimmed_weight(struct session *session, const char *name,
					  struct weight *weight)
{
	weight->kind = weight_named(name);
	if (weight->kind != WEIGHT_FIELD)
		warn_of_hidden_field(session, name);
	if (weight->kind == WEIGHT_FIELD && key_from_name(name, &weight->field)) {
		if (weight->field.kind != KEY_RET) {
			weight->field.kind = KEY_FIELD;
			find_field(session, &weight->field);
		}
	}
	if (some_event_takes(session, weight))
		return NULL;
	if (weight->kind == WEIGHT_TIME)
		return error_remedy(error_usage("these events have no durations to weigh by"),
				    "record syscalls:NAME, --off-cpu or --wall, or join two "
				    "tracepoints with --pair");
	return offer_names(error_usage("'%s' is neither a weight nor a numeric field", name),
			   session, name, weight_names, WEIGHT_FIELD, true);
}

struct error *weight_parse(struct session *session, const char *text, struct weight *weight)
{
	struct words trimmed = { 0 };
	struct error *error;

	*weight = (struct weight){ .is_default = !text };
	if (!text)
		return NULL;
	words_split(&trimmed, text, "");
	error = parse_trimmed_weight(session, trimmed.count ? trimmed.items[0] : "", weight);
	words_release(&trimmed);
	return error;
}

enum weight_kind weight_for_event(struct session *session, const struct weight *weight, u32 event)
{
	const struct event *about = &session->events.items[event];

	if (weight->is_default || (weight->kind == WEIGHT_TIME && !about->has_time) ||
	    (weight->kind == WEIGHT_FIELD &&
	     !event_has_number(session, event, key_field_name(&weight->field))))
		return about->default_weight;
	return weight->kind;
}

const char *weight_name(const struct weight *weight, enum weight_kind kind)
{
	return kind == WEIGHT_FIELD ? weight->field.name : weight_names[kind];
}
