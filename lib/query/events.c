/* From the recorded events, -e and --pair to the events that a report has. */
#include <fnmatch.h>

#include "lib/query/input.h"

#define WALL_NAME "wall"
#define NAMES_LISTED_MAX 12

struct chooser {
	struct session *session;
	const struct session_options *options;
	struct words words, pair;
	bool *word_is_used;
	size_t first_own_event; /* those before it come from earlier inputs */
};

static bool has_stacks(const struct route *route)
{
	return route->desc->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* In tpprof's files, an unwound event has the attr of one that was not. */
static bool has_frame_pointers(const struct session_input *input, const struct event_desc *event)
{
	return input->metadata->format_version ? event->frame_pointers
					       : attr_walks_frame_pointers(&event->attr);
}

static bool input_has_event(const struct session_input *input, u32 event)
{
	input_for_each_route(route, input)
		if (route->event == event)
			return true;
	return false;
}

/* Inputs share an event of one name, but two events of one input never do. */
static u32 add_event(struct chooser *chooser, struct session_input *input, const char *name,
		     const struct event_type *type, const struct route *route)
{
	struct session *session = chooser->session;
	u32 end = (u32)(type == &sample_type ? chooser->first_own_event : session->events.count);
	struct event *event;
	u32 index = 0;

	while (index < end &&
	       (session->events.items[index].type != type ||
		strcmp(session->events.items[index].name, name) || input_has_event(input, index)))
		index++;
	if (index == end) {
		index = (u32)session->events.count;
		vec_push(&session->events,
			 (struct event){ .name = mem_strdup(name), .type = type });
	}
	event = &session->events.items[index];
	event->default_weight = type == &sample_type ? WEIGHT_PERIOD : WEIGHT_TIME;
	event->has_time |= type != &sample_type || route->is_clock;
	event->has_stacks |= has_stacks(route);
	event->is_tracepoint |= route->desc->attr.type == PERF_TYPE_TRACEPOINT;
	event->is_raw_syscalls |= type == &sample_type && route->half && !route->syscall;
	vec_resize(&input->walked_events, session->events.count);
	input->walked_events.items[index] |= has_frame_pointers(input, route->desc);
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
	words_split(&listed, route->desc->syscalls ?: "", ",");
	vec_for_each(name, &listed)
		found |= name_matches(pattern, *name, FNM_CASEFOLD);
	for (size_t i = 0; !found && !listed.count && (syscall = syscall_at(i)); i++)
		found = name_matches(pattern, syscall->name, FNM_CASEFOLD);
	found |= !listed.count && starts_with(pattern, "syscall_");
	words_release(&listed);
	return found;
}

static bool has_role(const struct session_input *input, enum event_role role)
{
	input_for_each_route(route, input)
		if (route->desc->role == role)
			return true;
	return false;
}

static bool is_dummy(const struct event_desc *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

static void take_samples(struct chooser *chooser, struct session_input *input, struct route *route)
{
	if (route->event == NO_EVENT)
		route->event = add_event(chooser, input, route->desc->name, &sample_type, route);
}

static void take_calls(struct chooser *chooser, struct session_input *input,
		       const struct route *route)
{
	input->calls_event = add_event(chooser, input, CALLS_PREFIX "*", &call_type, route);
}

static void take_waits(struct chooser *chooser, struct session_input *input,
		       const struct route *route, bool as_wall)
{
	if (as_wall)
		input->wall_event = add_event(chooser, input, WALL_NAME, &wall_type, route);
	else
		input->off_cpu_event =
			add_event(chooser, input, route->desc->name, &wait_type, route);
}

/* A half that the raw pair has made redundant is no event of its own. */
static bool is_part_of_calls(const struct route *route)
{
	return route->call_use == CALL_PAIRED || route->desc->role == ROLE_SYSCALL_PATH ||
	       route->other_half;
}

static void take_by_default(struct chooser *chooser, struct session_input *input,
			    struct route *route)
{
	enum event_role role = route->desc->role;

	if (is_dummy(route->desc))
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

static bool take_as_call(struct chooser *chooser, struct session_input *input, struct route *route,
			 const char *pattern)
{
	if (!route->half || !can_be_call(route, pattern))
		return false;
	if (!words_contain(&chooser->session->call_patterns, pattern))
		words_add(&chooser->session->call_patterns, pattern);
	if (chooser->options->unpaired || !is_part_of_calls(route)) {
		route->narrowed |= route->event == NO_EVENT;
		take_samples(chooser, input, route);
	} else if (route->call_use == CALL_PAIRED) {
		take_calls(chooser, input, route);
	}
	return route->event != NO_EVENT || route->call_use == CALL_PAIRED;
}

static bool take_by_word(struct chooser *chooser, struct session_input *input, struct route *route,
			 const char *word)
{
	bool paired = !chooser->options->unpaired;
	enum event_role role = route->desc->role;

	if (call_pattern(word))
		return take_as_call(chooser, input, route, call_pattern(word));
	if (!strcasecmp(word, WALL_NAME) && has_role(input, ROLE_WALL_CPU)) {
		if (role == ROLE_OFF_CPU || role == ROLE_WALL_CPU)
			take_by_default(chooser, input, route);
		return true;
	}
	if (!names_event(word, route->desc) || role == ROLE_SIDEBAND)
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
static const struct syscall *call_behind_half(const struct session *session, const char *word)
{
	const char *half = skip_prefix(word, CALLS_PREFIX) ?: word;
	const char *name = skip_prefix(half, "sys_enter_") ?: skip_prefix(half, "sys_exit_");
	const struct syscall *syscall =
		name ? syscall_named(syscall_name_of_tracepoint(name)) : NULL;

	vec_for_each(input, &session->inputs)
		if (syscall && input_enter_route(input, syscall))
			return syscall;
	return NULL;
}

static struct error *refuse_word(const struct session *session, const char *option,
				 const char *word)
{
	struct nearest nearest = { .wanted = word };
	const struct syscall *syscall;
	struct words names = { 0 };
	struct error *error;
	char *near, *listed;

	vec_for_each(input, &session->inputs) {
		input_for_each_route(route, input) {
			if (is_dummy(route->desc) || route->desc->role == ROLE_SYSCALL_PATH)
				continue;
			nearest_offer(&nearest, route->desc->name);
			if (names.count < NAMES_LISTED_MAX &&
			    !words_contain(&names, route->desc->name))
				words_add(&names, route->desc->name);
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
	if (!strcmp(option, "-e") && (syscall = call_behind_half(session, word)))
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
static bool take_pair(struct chooser *chooser, struct session_input *input, bool found[2])
{
	struct route *ends[2] = { NULL, NULL };
	char *name;

	input_for_each_route(route, input)
		for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
			if (!ends[i] && names_event(chooser->pair.items[i], route->desc))
				ends[i] = route;
	found[0] |= !!ends[0];
	found[1] |= !!ends[1];
	if (!ends[0] || !ends[1])
		return false;
	ends[0]->starts_span = ends[1]->ends_span = true;
	name = mem_printf("%s,%s", ends[0]->desc->name, ends[1]->desc->name);
	input->spans_event = add_event(chooser, input, name, &pair_type, ends[0]);
	free(name);
	return true;
}

static struct error *choose_spans(struct chooser *chooser)
{
	struct session *session = chooser->session;
	bool found[2] = { false, false }, together = false;

	words_split(&chooser->pair, chooser->options->pair, ",");
	if (chooser->pair.count < 2 || chooser->pair.count > 2 + PAIR_KEYS_MAX)
		return error_remedy(
			error_usage("--pair takes two events and at most %d keys", PAIR_KEYS_MAX),
			"as in --pair block:block_rq_issue,block:block_rq_complete,sector");
	for (size_t i = 2; i < chooser->pair.count; i++)
		words_add(&session->pair_keys, chooser->pair.items[i]);
	vec_for_each(input, &session->inputs)
		together |= take_pair(chooser, input, found);
	if (!found[0] || !found[1])
		return refuse_word(session, "--pair", chooser->pair.items[found[0]]);
	if (!together)
		return error_remedy(error_usage("--pair: no one recording has both events"),
				    "record them together");
	return NULL;
}

/* The calls are named after their syscall if there is only one. */
static void name_calls(struct session *session)
{
	const struct syscall *only = NULL, *syscall;
	struct event *event = NULL;

	vec_for_each(input, &session->inputs) {
		if (input->calls_event == NO_EVENT)
			continue;
		event = &session->events.items[input->calls_event];
		for (size_t i = 0; (syscall = syscall_at(i)); i++) {
			if (!input_enter_route(input, syscall) ||
			    !input_wants_syscall(session, input, syscall))
				continue;
			if (only && only != syscall)
				return;
			only = syscall;
		}
	}
	if (only) {
		free(event->name);
		event->name = mem_printf(CALLS_PREFIX "%s", only->name);
	}
}

static void choose_from_input(struct chooser *chooser, struct session_input *input)
{
	chooser->first_own_event = chooser->session->events.count;
	input_for_each_route(route, input) {
		if (!chooser->words.count && !chooser->options->pair)
			take_by_default(chooser, input, route);
		for (size_t i = 0; i < chooser->words.count; i++)
			chooser->word_is_used[i] |=
				take_by_word(chooser, input, route, chooser->words.items[i]);
	}
}

struct error *session_choose_events(struct session *session, const struct session_options *options)
{
	struct chooser chooser = { .session = session, .options = options };
	struct error *error;

	words_split(&chooser.words, options->events ?: "", ",");
	chooser.word_is_used = mem_array(chooser.words.count, sizeof(bool));
	vec_for_each(input, &session->inputs)
		input->calls_event = input->spans_event = input->off_cpu_event = input->wall_event =
			NO_EVENT;
	error = options->pair ? choose_spans(&chooser) : NULL;
	vec_for_each(input, &session->inputs)
		choose_from_input(&chooser, input);
	for (size_t i = 0; !error && i < chooser.words.count; i++)
		if (!chooser.word_is_used[i])
			error = refuse_word(session, "-e", chooser.words.items[i]);
	name_calls(session);
	words_release(&chooser.words);
	words_release(&chooser.pair);
	free(chooser.word_is_used);
	return error;
}
