/* Recognizes the syscall tracepoints of a recording, and which of them make pairs. */
#include <fnmatch.h>

#include "lib/query/input.h"

enum {
	WANTED_UNKNOWN,
	WANTED_YES,
	WANTED_NO,
};

bool name_matches(const char *pattern, const char *name, int fnmatch_flags)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, fnmatch_flags);
}

static bool is_clock(const struct event_desc *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type != PERF_TYPE_SOFTWARE)
		return false;
	return attr->config == PERF_COUNT_SW_CPU_CLOCK ||
	       attr->config == PERF_COUNT_SW_TASK_CLOCK || !strcmp(event->name, "offcpu-time");
}

static void recognize_raw(struct route *route)
{
	const struct format *format = route->format;

	route->number = format_field(format, "id");
	route->args = format_field(format, "args");
	route->ret = format_field(format, "ret");
	if (route->number && route->args && !strcmp(format->name, "sys_enter"))
		route->half = HALF_ENTER;
	else if (route->number && route->ret && !strcmp(format->name, "sys_exit"))
		route->half = HALF_EXIT;
}

static void recognize_named(struct session_input *input, struct route *route)
{
	const struct format *format = route->format;
	const char *name;

	route->ret = format_field(format, "ret");
	if ((name = skip_prefix(format->name, "sys_enter_"))) {
		route->half = HALF_ENTER;
		route->arg_count = MIN(format_syscall_arguments(format, &route->args), 6);
	} else if ((name = skip_prefix(format->name, "sys_exit_")) && route->ret) {
		route->half = HALF_EXIT;
	}
	if (route->half)
		route->syscall = syscall_by_name(input->catalog, name);
}

static void recognize(struct session_input *input, struct route *route)
{
	const struct event_desc *event = route->desc;

	route->event = NO_EVENT;
	route->is_clock = is_clock(event);
	if (event->attr.sample_type & PERF_SAMPLE_RAW)
		route->format = formats_of_event(input->formats, event);
	if (!route->format)
		return;
	if (!strcmp(route->format->system, "raw_syscalls"))
		recognize_raw(route);
	else if (!strcmp(route->format->system, "syscalls"))
		recognize_named(input, route);
}

/* An event that skips hits would pair one call's enter with another's exit. */
static bool can_pair(const struct route *route, enum call_half half)
{
	const struct perf_event_attr *attr = &route->desc->attr;
	const u64 needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	return route->half == half && !route->other_half && !attr->freq &&
	       (attr->sample_period == 1 || attr->sample_type & PERF_SAMPLE_PERIOD) &&
	       (attr->sample_type & needed) == needed;
}

static void find_other_half(struct session_input *input, struct route *enter)
{
	input_for_each_route(route, input) {
		if (can_pair(route, HALF_EXIT) && route->syscall == enter->syscall &&
		    route->desc->role == enter->desc->role) {
			enter->other_half = route;
			route->other_half = enter;
			return;
		}
	}
}

static bool raw_covers(const struct session_input *input, const struct syscall *syscall)
{
	return input->raw_enter &&
	       (!input->raw_names.count || words_contain(&input->raw_names, syscall->name));
}

static void use_pair(struct session_input *input, struct route *enter)
{
	enter->call_use = input->routes[enter->other_half->desc->index].call_use = CALL_PAIRED;
}

static void use_raw_pair(struct session_input *input, enum event_role role)
{
	input_for_each_route(route, input) {
		if (input->raw_enter || route->half != HALF_ENTER || !route->other_half ||
		    route->syscall || route->desc->role != role)
			continue;
		input->raw_enter = route;
		words_split(&input->raw_names, route->desc->syscalls ?: "", ",");
		use_pair(input, route);
	}
}

void input_find_routes(struct session_input *input)
{
	bool has_pairs = false;

	input->routes = mem_array(input->metadata->events.count, sizeof(struct route));
	vec_for_each(event, &input->metadata->events) {
		input->routes[(*event)->index].desc = *event;
		recognize(input, &input->routes[(*event)->index]);
	}
	input_for_each_route(route, input)
		if (can_pair(route, HALF_ENTER))
			find_other_half(input, route);
	use_raw_pair(input, ROLE_PLAIN);
	input_for_each_route(route, input) {
		route->labels_waits = route->other_half && route->desc->role == ROLE_WAIT_LABEL;
		if (route->half != HALF_ENTER || !route->syscall)
			continue;
		if (raw_covers(input, route->syscall))
			route->call_use = CALL_STRINGS;
		else if (route->other_half && !input_enter_route(input, route->syscall))
			use_pair(input, route);
		has_pairs |= route->call_use == CALL_PAIRED;
	}
	if (!has_pairs)
		use_raw_pair(input, ROLE_WAIT_LABEL);
}

const struct route *input_enter_route(const struct session_input *input,
				      const struct syscall *syscall)
{
	if (raw_covers(input, syscall))
		return input->raw_enter;
	input_for_each_route(route, input)
		if (route->syscall == syscall && route->half == HALF_ENTER &&
		    route->call_use == CALL_PAIRED)
			return route;
	return NULL;
}

static bool is_chosen(const struct session *session, const struct syscall *syscall)
{
	vec_for_each(pattern, &session->call_patterns)
		if (name_matches(*pattern, syscall->name, FNM_CASEFOLD))
			return true;
	return !session->call_patterns.count;
}

bool input_wants_syscall(const struct session *session, struct session_input *input,
			 const struct syscall *syscall)
{
	u32 index = syscall_index(syscall);
	bool recorded;

	if (likely(index < input->wanted.count && input->wanted.items[index]))
		return input->wanted.items[index] == WANTED_YES;
	if (index >= input->wanted.count)
		vec_resize(&input->wanted, index + 1);
	/* The kernel's filter by number also passes the calls of the other ABI's table. */
	recorded = !input->raw_names.count || input_enter_route(input, syscall);
	input->wanted.items[index] =
		recorded && is_chosen(session, syscall) ? WANTED_YES : WANTED_NO;
	return input->wanted.items[index] == WANTED_YES;
}

void route_read_syscall(const struct session_input *input, const struct route *route,
			struct byte_span raw, struct sample *sample)
{
	sample->syscall = route->syscall
				  ?: syscall_by_number(input->catalog, sample->compat,
						       (s32)field_integer(route->number, raw));
	if (route->half == HALF_EXIT) {
		sample->ret = (s64)field_integer(route->ret, raw);
		if (sample->compat && syscall_errno((s32)sample->ret))
			sample->ret = (s32)sample->ret;
		sample->errnum = syscall_errno(sample->ret);
		sample->has_ret = true;
		return;
	}
	sample->has_args = true;
	if (!route->syscall) {
		field_items(route->args, raw, sample->args, SYSCALL_ARGS_MAX);
		return;
	}
	for (u32 i = 0; i < SYSCALL_ARGS_MAX; i++)
		sample->args[i] = i < route->arg_count ? field_integer(route->args + i, raw) : 0;
}
