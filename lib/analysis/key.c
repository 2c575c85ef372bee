/* The names of keys and weights, as the user writes them. */
#include <stdio.h>

#include "lib/analysis/input.h"
#include "lib/analysis/value.h"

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

void topic_field_names(struct dataset *dataset, u32 topic, bool numeric, struct words *names)
{
	struct words fields = { 0 };

	topic_fields(dataset, topic, FORM_NUMBER | (numeric ? 0 : FORM_TEXT), &fields);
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

static void all_field_names(struct dataset *dataset, bool numeric, struct words *names)
{
	for (u32 topic = 0; topic < dataset->topics.count; topic++)
		topic_field_names(dataset, topic, numeric, names);
}

/* Gives @error a remedy: the nearest of @builtins and the fields, or else a list of them. */
static struct error *offer_names(struct error *error, struct dataset *dataset, const char *name,
				 const char *const *builtins, size_t count, bool numeric)
{
	struct nearest nearest = { .wanted = name };
	struct words fields = { 0 };
	struct outbuf list = { 0 };
	char *near;

	all_field_names(dataset, numeric, &fields);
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

static bool find_field(struct dataset *dataset, struct key *key)
{
	struct words fields = { 0 };
	bool found = dataset_field_forms(dataset, key_field_name(key));

	if (!found)
		all_field_names(dataset, false, &fields);
	vec_for_each(field, &fields) {
		if (!found && !strcasecmp(*field, key->name)) {
			set_key(key, KEY_FIELD, *field);
			found = true;
		}
	}
	words_release(&fields);
	return found;
}

static void warn_of_pointers(struct dataset *dataset, const struct key *key)
{
	unsigned forms =
		dataset_field_forms(dataset, key->kind == KEY_PATH ? NULL : key_field_name(key));

	if (forms == (FORM_PATH | FORM_NUMBER))
		notices_add(dataset->notices,
			    "paths are unavailable: this recording's events hold only their "
			    "pointers; it takes -e syscalls:NAME, on a kernel whose tracepoints "
			    "copy strings");
}

static void warn_of_hidden_field(struct dataset *dataset, const char *name)
{
	const char *event = dataset_event_with_field(dataset, name);

	if (event)
		notices_add(
			dataset->notices,
			"'%s' has its built-in meaning; for the field of %s, write " FIELD_PREFIX
			"%s",
			name, event, name);
}

/* A built-in key hides the field of its name only if these events give it a meaning. */
static void settle_clash(struct dataset *dataset, struct key *key)
{
	if (dataset_has_key(dataset, key->kind))
		warn_of_hidden_field(dataset, key->name);
	else if (dataset_event_with_field(dataset, key->name))
		key->kind = KEY_FIELD;
}

struct error *key_parse(struct dataset *dataset, const char *name, struct key *key)
{
	if (key_from_name(name, key) && (key->kind != KEY_FIELD || find_field(dataset, key))) {
		if (!falls_back_on_field(key->kind))
			settle_clash(dataset, key);
		if (key->kind == KEY_PATH || key->kind == KEY_FIELD)
			warn_of_pointers(dataset, key);
		if (key->kind == KEY_SRCLINE)
			stacks_want_lines(dataset->stacks);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcasecmp(name, aliases[i].name)) {
			set_key(key, aliases[i].kind, NULL);
			return NULL;
		}
	}
	return offer_names(error_usage("'%s' is neither a key nor a field of these events", name),
			   dataset, name, key_names, KEY_FIELD, false);
}

static bool list_has(const struct key_list *keys, const struct key *key)
{
	for (u32 i = 0; i < keys->count; i++)
		if (keys->items[i].kind == key->kind && !strcmp(keys->items[i].name, key->name))
			return true;
	return false;
}

struct error *key_list_parse(struct dataset *dataset, const char *text, struct key_list *keys)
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
		error = key_parse(dataset, names.items[i], &key);
		if (!error && !list_has(keys, &key))
			keys->items[keys->count++] = key;
	}
	words_release(&names);
	return error;
}

void key_list_default(const struct topic *topic, struct key_list *keys)
{
	keys->count = 0;
	set_key(&keys->items[keys->count++], KEY_COMM, NULL);
	if (topic->kind == TOPIC_CALLS || topic->is_raw_syscalls) {
		set_key(&keys->items[keys->count++], KEY_SYSCALL, NULL);
		return;
	}
	if (topic->kind != TOPIC_OFF_CPU && topic->kind != TOPIC_WALL)
		set_key(&keys->items[keys->count++], KEY_DSO, NULL);
	set_key(&keys->items[keys->count++], KEY_SYM, NULL);
}

static bool some_topic_takes(struct dataset *dataset, const struct weight *weight)
{
	for (u32 topic = 0; topic < dataset->topics.count; topic++)
		if (weight_for_topic(dataset, weight, topic) == weight->kind)
			return true;
	return !dataset->topics.count;
}

static struct error *parse_trimmed_weight(struct dataset *dataset, const char *name,
					  struct weight *weight)
{
	weight->kind = weight_named(name);
	if (weight->kind != WEIGHT_FIELD)
		warn_of_hidden_field(dataset, name);
	if (weight->kind == WEIGHT_FIELD && key_from_name(name, &weight->field)) {
		if (weight->field.kind != KEY_RET) {
			weight->field.kind = KEY_FIELD;
			find_field(dataset, &weight->field);
		}
	}
	if (some_topic_takes(dataset, weight))
		return NULL;
	if (weight->kind == WEIGHT_TIME)
		return error_remedy(error_usage("these events have no durations to weigh by"),
				    "record syscalls:NAME, --off-cpu or --wall, or join two "
				    "tracepoints with --pair");
	return offer_names(error_usage("'%s' is neither a weight nor a numeric field", name),
			   dataset, name, weight_names, WEIGHT_FIELD, true);
}

struct error *weight_parse(struct dataset *dataset, const char *text, struct weight *weight)
{
	struct words trimmed = { 0 };
	struct error *error;

	*weight = (struct weight){ .is_default = !text };
	if (!text)
		return NULL;
	words_split(&trimmed, text, "");
	error = parse_trimmed_weight(dataset, trimmed.count ? trimmed.items[0] : "", weight);
	words_release(&trimmed);
	return error;
}

enum weight_kind weight_for_topic(struct dataset *dataset, const struct weight *weight, u32 topic)
{
	const struct topic *about = &dataset->topics.items[topic];

	if (weight->is_default || (weight->kind == WEIGHT_TIME && !about->has_time) ||
	    (weight->kind == WEIGHT_FIELD &&
	     !topic_has_number(dataset, topic, key_field_name(&weight->field))))
		return about->default_weight;
	return weight->kind;
}

const char *weight_name(const struct weight *weight, enum weight_kind kind)
{
	return kind == WEIGHT_FIELD ? weight->field.name : weight_names[kind];
}
