/* From the recorded events, -e and --pair to the topics that a report has. */
#include <fnmatch.h>

#include "lib/analysis/input.h"

#define WALL_NAME "wall"
#define NAMES_LISTED_MAX 12

struct chooser {
	struct dataset *dataset;
	const struct dataset_options *options;
	struct words words, pair;
	bool *word_is_used;
	size_t first_own_topic; /* those before it come from earlier inputs */
};

static bool has_stacks(const struct route *route)
{
	return route->event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* In tpprof's files, an unwound event has the attr of one that was not. */
static bool has_frame_pointers(const struct input *input, const struct event_desc *event)
{
	return input->metadata->format_version ? event->frame_pointers
					       : attr_walks_frame_pointers(&event->attr);
}

static bool input_has_topic(const struct input *input, u32 topic)
{
	input_for_each_route(route, input)
		if (route->topic == topic)
			return true;
	return false;
}

/* Inputs share a topic of one name, but two events of one input never do. */
static u32 add_topic(struct chooser *chooser, struct input *input, const char *name,
		     enum topic_kind kind, const struct route *route)
{
	struct dataset *dataset = chooser->dataset;
	u32 end = (u32)(kind == TOPIC_SAMPLES ? chooser->first_own_topic : dataset->topics.count);
	struct topic *topic;
	u32 index = 0;

	while (index < end &&
	       (dataset->topics.items[index].kind != kind ||
		strcmp(dataset->topics.items[index].name, name) || input_has_topic(input, index)))
		index++;
	if (index == end) {
		index = (u32)dataset->topics.count;
		vec_push(&dataset->topics,
			 (struct topic){ .name = mem_strdup(name), .kind = kind });
	}
	topic = &dataset->topics.items[index];
	topic->default_weight = kind == TOPIC_SAMPLES ? WEIGHT_PERIOD : WEIGHT_TIME;
	topic->has_time |= kind != TOPIC_SAMPLES || route->is_clock;
	topic->has_stacks |= has_stacks(route);
	topic->is_tracepoint |= route->event->attr.type == PERF_TYPE_TRACEPOINT;
	topic->is_raw_syscalls |= kind == TOPIC_SAMPLES && route->half && !route->syscall;
	vec_resize(&input->walked_topics, dataset->topics.count);
	input->walked_topics.items[index] |= has_frame_pointers(input, route->event);
	return index;
}

/* "cycles" also names "cycles:u" and "cycles/period=1/", and "sched_switch" its tracepoint. */
static bool names_event(const char *word, const struct event_desc *event)
{
	const char *name = event->name, *colon = strchr(name, ':');
	size_t length = strlen(word);

	if (name_matches(word, name, FNM_CASEFOLD))
		return true;
	if (!strncasecmp(word, name, length) && (name[length] == ':' || name[length] == '/'))
		return true;
	return event->attr.type == PERF_TYPE_TRACEPOINT && colon &&
	       name_matches(word, colon + 1, FNM_CASEFOLD);
}

static bool names_a_half(const char *word)
{
	return strcasestr(word, "sys_enter") || strcasestr(word, "sys_exit");
}

/* The NAME of "syscalls:NAME", or NULL. */
static const char *call_pattern(const char *word)
{
	if (strncasecmp(word, CALLS_PREFIX, strlen(CALLS_PREFIX)) || names_a_half(word))
		return NULL;
	return syscall_name_of_tracepoint(word + strlen(CALLS_PREFIX));
}

static bool can_be_call(const struct route *route, const char *pattern)
{
	const struct syscall *syscall;
	struct words listed = { 0 };
	bool found = false;

	if (route->syscall)
		return name_matches(pattern, route->syscall->name, FNM_CASEFOLD);
	words_split(&listed, route->event->syscalls ?: "", ",");
	vec_for_each(name, &listed)
		found |= name_matches(pattern, *name, FNM_CASEFOLD);
	for (size_t i = 0; !found && !listed.count && (syscall = syscall_at(i)); i++)
		found = name_matches(pattern, syscall->name, FNM_CASEFOLD);
	found |= !listed.count && starts_with(pattern, "syscall_");
	words_release(&listed);
	return found;
}

static bool has_role(const struct input *input, enum event_role role)
{
	input_for_each_route(route, input)
		if (route->event->role == role)
			return true;
	return false;
}

static bool is_dummy(const struct event_desc *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

static void take_samples(struct chooser *chooser, struct input *input, struct route *route)
{
	if (route->topic == NO_TOPIC)
		route->topic = add_topic(chooser, input, route->event->name, TOPIC_SAMPLES, route);
}

static void take_calls(struct chooser *chooser, struct input *input, const struct route *route)
{
	input->calls_topic = add_topic(chooser, input, CALLS_PREFIX "*", TOPIC_CALLS, route);
}

static void take_waits(struct chooser *chooser, struct input *input, const struct route *route,
		       bool as_wall)
{
	if (as_wall)
		input->wall_topic = add_topic(chooser, input, WALL_NAME, TOPIC_WALL, route);
	else
		input->off_cpu_topic =
			add_topic(chooser, input, route->event->name, TOPIC_OFF_CPU, route);
}

/* A half that the raw pair has made redundant is no topic of its own. */
static bool is_part_of_calls(const struct route *route)
{
	return route->call_use == CALL_PAIRED || route->event->role == ROLE_SYSCALL_PATH ||
	       route->other_half;
}

static void take_by_default(struct chooser *chooser, struct input *input, struct route *route)
{
	enum event_role role = route->event->role;

	if (is_dummy(route->event))
		return;
	if (chooser->options->unpaired)
		take_samples(chooser, input, route);
	else if (role == ROLE_OFF_CPU || role == ROLE_WALL_CPU)
		take_waits(chooser, input, route, has_role(input, ROLE_WALL_CPU));
	else if (role == ROLE_PLAIN && route->call_use == CALL_PAIRED)
		take_calls(chooser, input, route);
	else if (!is_part_of_calls(route))
		take_samples(chooser, input, route);
}

static bool take_as_call(struct chooser *chooser, struct input *input, struct route *route,
			 const char *pattern)
{
	if (!route->half || !can_be_call(route, pattern))
		return false;
	if (!words_contain(&chooser->dataset->call_patterns, pattern))
		words_add(&chooser->dataset->call_patterns, pattern);
	if (chooser->options->unpaired || !is_part_of_calls(route)) {
		route->narrowed |= route->topic == NO_TOPIC;
		take_samples(chooser, input, route);
	} else if (route->call_use == CALL_PAIRED) {
		take_calls(chooser, input, route);
	}
	return route->topic != NO_TOPIC || route->call_use == CALL_PAIRED;
}

static bool take_by_word(struct chooser *chooser, struct input *input, struct route *route,
			 const char *word)
{
	bool paired = !chooser->options->unpaired;
	enum event_role role = route->event->role;

	if (call_pattern(word))
		return take_as_call(chooser, input, route, call_pattern(word));
	if (!strcasecmp(word, WALL_NAME) && has_role(input, ROLE_WALL_CPU)) {
		if (role == ROLE_OFF_CPU || role == ROLE_WALL_CPU)
			take_by_default(chooser, input, route);
		return true;
	}
	if (!names_event(word, route->event) || role == ROLE_SIDEBAND)
		return syscall_named(word) && take_as_call(chooser, input, route, word);
	if (paired && is_part_of_calls(route) && !names_a_half(word))
		return take_as_call(chooser, input, route,
				    route->syscall ? route->syscall->name : "*");
	route->narrowed = false;
	if (paired && role == ROLE_OFF_CPU)
		take_waits(chooser, input, route, false);
	else
		take_samples(chooser, input, route);
	return true;
}

/* The call that @word names a half of, if it was recorded; or NULL. */
static const struct syscall *call_behind_half(const struct dataset *dataset, const char *word)
{
	const char *half = skip_prefix(word, CALLS_PREFIX) ?: word;
	const char *name = skip_prefix(half, "sys_enter_") ?: skip_prefix(half, "sys_exit_");
	const struct syscall *syscall =
		name ? syscall_named(syscall_name_of_tracepoint(name)) : NULL;

	vec_for_each(input, &dataset->inputs)
		if (syscall && input_enter_route(input, syscall))
			return syscall;
	return NULL;
}

static struct error *refuse_word(const struct dataset *dataset, const char *option,
				 const char *word)
{
	struct nearest nearest = { .wanted = word };
	const struct syscall *syscall;
	struct words names = { 0 };
	struct error *error;
	char *near, *listed;

	vec_for_each(input, &dataset->inputs) {
		input_for_each_route(route, input) {
			if (is_dummy(route->event) || route->event->role == ROLE_SYSCALL_PATH)
				continue;
			nearest_offer(&nearest, route->event->name);
			if (names.count < NAMES_LISTED_MAX &&
			    !words_contain(&names, route->event->name))
				words_add(&names, route->event->name);
		}
		for (size_t i = 0; call_pattern(word) && (syscall = syscall_at(i)); i++) {
			char *name = mem_printf(CALLS_PREFIX "%s", syscall->name);

			if (input_enter_route(input, syscall))
				nearest_offer(&nearest, name);
			free(name);
		}
	}
	near = nearest_finish(&nearest);
	listed = words_join(&names, ", ");
	error = error_usage("%s: the recording has no event '%s'", option, word);
	if (!strcmp(option, "-e") && (syscall = call_behind_half(dataset, word)))
		error_remedy(error,
			     "raw_syscalls stands in for it; -e " CALLS_PREFIX "%s picks that call",
			     syscall->name);
	else if (near)
		error_remedy(error, "did you mean %s?", near);
	else
		error_remedy(error, "it has %s%s", listed,
			     names.count == NAMES_LISTED_MAX ? ", ...: see report --header" : "");
	free(near);
	free(listed);
	words_release(&names);
	return error;
}

/* Returns whether the input has both. */
static bool take_pair(struct chooser *chooser, struct input *input, bool found[2])
{
	struct route *ends[2] = { NULL, NULL };
	char *name;

	input_for_each_route(route, input)
		for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
			if (!ends[i] && names_event(chooser->pair.items[i], route->event))
				ends[i] = route;
	found[0] |= !!ends[0];
	found[1] |= !!ends[1];
	if (!ends[0] || !ends[1])
		return false;
	ends[0]->starts_span = ends[1]->ends_span = true;
	name = mem_printf("%s,%s", ends[0]->event->name, ends[1]->event->name);
	input->spans_topic = add_topic(chooser, input, name, TOPIC_SPANS, ends[0]);
	free(name);
	return true;
}

static struct error *choose_spans(struct chooser *chooser)
{
	struct dataset *dataset = chooser->dataset;
	bool found[2] = { false, false }, together = false;

	words_split(&chooser->pair, chooser->options->pair, ",");
	if (chooser->pair.count < 2 || chooser->pair.count > 2 + PAIR_KEYS_MAX)
		return error_remedy(
			error_usage("--pair takes two events and at most %d keys", PAIR_KEYS_MAX),
			"as in --pair block:block_rq_issue,block:block_rq_complete,sector");
	for (size_t i = 2; i < chooser->pair.count; i++)
		words_add(&dataset->pair_keys, chooser->pair.items[i]);
	vec_for_each(input, &dataset->inputs)
		together |= take_pair(chooser, input, found);
	if (!found[0] || !found[1])
		return refuse_word(dataset, "--pair", chooser->pair.items[found[0]]);
	if (!together)
		return error_remedy(error_usage("--pair: no one recording has both events"),
				    "record them together");
	return NULL;
}

/* The calls are named after their syscall if there is only one. */
static void name_calls(struct dataset *dataset)
{
	const struct syscall *only = NULL, *syscall;
	struct topic *topic = NULL;

	vec_for_each(input, &dataset->inputs) {
		if (input->calls_topic == NO_TOPIC)
			continue;
		topic = &dataset->topics.items[input->calls_topic];
		for (size_t i = 0; (syscall = syscall_at(i)); i++) {
			if (!input_enter_route(input, syscall) ||
			    !input_wants_syscall(dataset, input, syscall))
				continue;
			if (only && only != syscall)
				return;
			only = syscall;
		}
	}
	if (only) {
		free(topic->name);
		topic->name = mem_printf(CALLS_PREFIX "%s", only->name);
	}
}

static void choose_from_input(struct chooser *chooser, struct input *input)
{
	chooser->first_own_topic = chooser->dataset->topics.count;
	input_for_each_route(route, input) {
		if (!chooser->words.count && !chooser->options->pair)
			take_by_default(chooser, input, route);
		for (size_t i = 0; i < chooser->words.count; i++)
			chooser->word_is_used[i] |=
				take_by_word(chooser, input, route, chooser->words.items[i]);
	}
}

struct error *dataset_choose_topics(struct dataset *dataset, const struct dataset_options *options)
{
	struct chooser chooser = { .dataset = dataset, .options = options };
	struct error *error;

	words_split(&chooser.words, options->events ?: "", ",");
	chooser.word_is_used = mem_array(chooser.words.count, sizeof(bool));
	vec_for_each(input, &dataset->inputs)
		input->calls_topic = input->spans_topic = input->off_cpu_topic = input->wall_topic =
			NO_TOPIC;
	error = options->pair ? choose_spans(&chooser) : NULL;
	vec_for_each(input, &dataset->inputs)
		choose_from_input(&chooser, input);
	for (size_t i = 0; !error && i < chooser.words.count; i++)
		if (!chooser.word_is_used[i])
			error = refuse_word(dataset, "-e", chooser.words.items[i]);
	name_calls(dataset);
	words_release(&chooser.words);
	words_release(&chooser.pair);
	free(chooser.word_is_used);
	return error;
}
