/* Which fields and syscall arguments the items of a topic have. */
#include "lib/analysis/input.h"
#include "lib/analysis/value.h"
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

static bool has_copy(const struct input *input, const struct syscall *syscall, u32 index)
{
	input_for_each_route(route, input)
		if (route->syscall == syscall && index < route->arg_count &&
		    route->args[index].copy)
			return true;
	return false;
}

static void visit_syscall(struct visitor *visitor, const struct input *input,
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

static bool route_feeds(const struct input *input, const struct route *route, u32 topic)
{
	if (topic == input->calls_topic)
		return route->call_use != CALL_UNUSED;
	if (topic == input->spans_topic)
		return route->starts_span || route->ends_span;
	if (topic == input->off_cpu_topic || topic == input->wall_topic)
		return route->half == HALF_ENTER && (route->labels_waits || route->call_use);
	return route->topic == topic;
}

static void visit_route(struct visitor *visitor, struct dataset *dataset, struct input *input,
			const struct route *route)
{
	const struct syscall *syscall;

	visit_format(visitor, route->format);
	if (route->half != HALF_ENTER)
		return;
	if (route->syscall)
		visit_syscall(visitor, input, route->syscall);
	for (size_t i = 0; !route->syscall && (syscall = syscall_at(i)); i++)
		if (input_wants_syscall(dataset, input, syscall))
			visit_syscall(visitor, input, syscall);
}

static void visit_topic(struct visitor *visitor, struct dataset *dataset, u32 topic)
{
	vec_for_each(input, &dataset->inputs)
		input_for_each_route(route, input)
			if (route_feeds(input, route, topic))
				visit_route(visitor, dataset, input, route);
}

static void add_name(struct visitor *visitor, const char *name, unsigned forms)
{
	if (forms & visitor->forms && !starts_with(name, "common_") && !starts_with(name, "__") &&
	    !words_contain(visitor->names, name))
		words_add(visitor->names, name);
}

void topic_fields(struct dataset *dataset, u32 topic, unsigned forms, struct words *names)
{
	struct visitor visitor = { add_name, .forms = forms, .names = names };

	visit_topic(&visitor, dataset, topic);
}

static void add_forms(struct visitor *visitor, const char *name, unsigned forms)
{
	if (visitor->wanted ? !strcmp(name, visitor->wanted) : forms & FORM_PATH)
		visitor->forms |= forms;
}

unsigned dataset_field_forms(struct dataset *dataset, const char *name)
{
	struct visitor visitor = { add_forms, .wanted = name };

	for (u32 topic = 0; topic < dataset->topics.count; topic++)
		visit_topic(&visitor, dataset, topic);
	return visitor.forms;
}

bool topic_has_number(struct dataset *dataset, u32 topic, const char *name)
{
	struct visitor visitor = { add_forms, .wanted = name };

	visit_topic(&visitor, dataset, topic);
	return visitor.forms & FORM_NUMBER;
}

static bool is_chosen(const struct route *route)
{
	return route->topic != NO_TOPIC || route->starts_span || route->ends_span;
}

const char *dataset_event_with_field(struct dataset *dataset, const char *name)
{
	vec_for_each(input, &dataset->inputs)
		input_for_each_route(route, input)
			if (is_chosen(route) && !route->half && format_field(route->format, name))
				return route->event->name;
	return NULL;
}

static bool input_has_key(const struct input *input, enum key_kind kind)
{
	bool has_waits = input->off_cpu_topic != NO_TOPIC || input->wall_topic != NO_TOPIC;

	if (kind == KEY_STATE)
		return has_waits;
	if (kind != KEY_SYSCALL && kind != KEY_ERRNO)
		return true;
	input_for_each_route(route, input)
		if (route->half && is_chosen(route))
			return true;
	return input->calls_topic != NO_TOPIC || (kind == KEY_SYSCALL && has_waits);
}

bool dataset_has_key(struct dataset *dataset, enum key_kind kind)
{
	vec_for_each(input, &dataset->inputs)
		if (input_has_key(input, kind))
			return true;
	return false;
}
