/* Which fields and syscall arguments the items of an event have. */
#include "lib/query/input.h"
#include "tpprof/query/value.h"
#include "tpprof/tracepoint/print.h"

struct visitor {
	void (*visit)(struct visitor *visitor, const char *name, unsigned forms);
	const char *wanted;
	unsigned forms;
	struct words *names;
};

static void visit_format(struct visitor *visitor, const struct format *format)
{
	for (u32 i = 0; format && i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		bool is_number = field_is_scalar(field) && !field->copy &&
				 !format_shows_as_function(format, field);

		if (!field->user_copy)
			visitor->visit(visitor, field->name, is_number ? FORM_NUMBER : FORM_TEXT);
	}
}

static bool has_copy(const struct session_input *input, const struct syscall *syscall, u32 index)
{
	input_for_each_route(route, input)
		if (route->syscall == syscall && index < route->arg_count &&
		    route->args[index].copy)
			return true;
	return false;
}

static void visit_syscall(struct visitor *visitor, const struct session_input *input,
			  const struct syscall *syscall)
{
	static const char *const positions[] = { "arg0", "arg1", "arg2", "arg3", "arg4", "arg5" };

	for (u32 i = 0; i < SYSCALL_ARGS_MAX; i++) {
		const struct syscall_argument *argument = &syscall->arguments[i];
		unsigned forms = has_copy(input, syscall, i) ? FORM_TEXT : FORM_NUMBER;

		visitor->visit(visitor, positions[i], forms);
		if (argument->name)
			visitor->visit(visitor, argument->name,
				       forms | (argument->kind == VALUE_PATH ? FORM_PATH : 0));
	}
}

static bool route_feeds(const struct session_input *input, const struct route *route, u32 event)
{
	if (event == input->calls_event)
		return route->call_use != CALL_UNUSED;
	if (event == input->spans_event)
		return route->starts_span || route->ends_span;
	if (event == input->off_cpu_event || event == input->wall_event)
		return route->half == HALF_ENTER && (route->labels_waits || route->call_use);
	return route->event == event;
}

static void visit_route(struct visitor *visitor, struct session *session,
			struct session_input *input, const struct route *route)
{
	const struct syscall *syscall;

	visit_format(visitor, route->format);
	if (route->half != HALF_ENTER)
		return;
	if (route->syscall)
		visit_syscall(visitor, input, route->syscall);
	for (size_t i = 0; !route->syscall && (syscall = syscall_at(i)); i++)
		if (input_wants_syscall(session, input, syscall))
			visit_syscall(visitor, input, syscall);
}

static void visit_event(struct visitor *visitor, struct session *session, u32 event)
{
	vec_for_each(input, &session->inputs)
		input_for_each_route(route, input)
			if (route_feeds(input, route, event))
				visit_route(visitor, session, input, route);
}

static void add_name(struct visitor *visitor, const char *name, unsigned forms)
{
	if (forms & visitor->forms && !starts_with(name, "common_") && !starts_with(name, "__") &&
	    !words_contain(visitor->names, name))
		words_add(visitor->names, name);
}

void event_fields(struct session *session, u32 event, unsigned forms, struct words *names)
{
	struct visitor visitor = { add_name, .forms = forms, .names = names };

	visit_event(&visitor, session, event);
}

static void add_forms(struct visitor *visitor, const char *name, unsigned forms)
{
	if (visitor->wanted ? !strcmp(name, visitor->wanted) : forms & FORM_PATH)
		visitor->forms |= forms;
}

unsigned session_field_forms(struct session *session, const char *name)
{
	struct visitor visitor = { add_forms, .wanted = name };

	for (u32 event = 0; event < session->events.count; event++)
		visit_event(&visitor, session, event);
	return visitor.forms;
}

bool event_has_number(struct session *session, u32 event, const char *name)
{
	struct visitor visitor = { add_forms, .wanted = name };

	visit_event(&visitor, session, event);
	return visitor.forms & FORM_NUMBER;
}

static bool is_chosen(const struct route *route)
{
	return route->event != NO_EVENT || route->starts_span || route->ends_span;
}

const char *session_event_with_field(struct session *session, const char *name)
{
	vec_for_each(input, &session->inputs)
		input_for_each_route(route, input)
			if (is_chosen(route) && !route->half && format_field(route->format, name))
				return route->desc->name;
	return NULL;
}

static bool input_has_key(const struct session_input *input, enum key_kind kind)
{
	bool has_waits = input->off_cpu_event != NO_EVENT || input->wall_event != NO_EVENT;

	if (kind == KEY_STATE)
		return has_waits;
	if (kind != KEY_SYSCALL && kind != KEY_ERRNO)
		return true;
	input_for_each_route(route, input)
		if (route->half && is_chosen(route))
			return true;
	return input->calls_event != NO_EVENT || (kind == KEY_SYSCALL && has_waits);
}

bool session_has_key(struct session *session, enum key_kind kind)
{
	vec_for_each(input, &session->inputs)
		if (input_has_key(input, kind))
			return true;
	return false;
}
