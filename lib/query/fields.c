/* Which fields and syscall arguments the samples of an event have. */
#include "lib/query/fields.h"
#include "tpprof/abi/probes.h"
#include "tpprof/interval/function.h"
#include "tpprof/tracepoint/print.h"

static const char *const positions[] = { "arg0", "arg1", "arg2", "arg3", "arg4", "arg5" };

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

static bool has_copy(const struct recorded *recorded, const struct syscall *syscall, u32 index)
{
	enum value_kind kind = syscall->arguments[index].kind;

	if (recorded->copies && (kind == VALUE_PATH || kind == VALUE_STRING ||
				 (kind == VALUE_DATA && recorded->copies->desc->attr.config1)))
		return true;
	recorded_for_each(state, recorded)
		if (state->tracepoint.syscall == syscall && index < state->tracepoint.arg_count &&
		    state->tracepoint.args[index].copy)
			return true;
	return false;
}

static void visit_syscall(struct visitor *visitor, const struct recorded *recorded,
			  const struct syscall *syscall)
{
	for (u32 i = 0; i < SYSCALL_ARGS_MAX; i++) {
		const struct syscall_argument *argument = &syscall->arguments[i];
		unsigned forms = has_copy(recorded, syscall, i) ? FORM_TEXT : FORM_NUMBER;

		visitor->visit(visitor, positions[i], forms);
		if (argument->name)
			visitor->visit(visitor, argument->name,
				       forms | (argument->kind == VALUE_PATH ? FORM_PATH : 0));
	}
}

/* Whether the payloads of @state, of that recording, are part of the samples of @event. */
static bool feeds(const struct recorded *recorded, const struct event_state *state, u32 event)
{
	vec_for_each(offer, &recorded->offers) {
		if (offer->event != event)
			continue;
		if (state->trackers & offer->source->trackers && state->call_use != CALL_CONTEXT &&
		    (state->desc->role != ROLE_CONTEXT || state->call_use == CALL_SHOWN))
			return true;
		if (offer->type->has_waits && state->call_use)
			return true;
	}
	return state->event == event;
}

static void visit_state(struct visitor *visitor, struct recorded *recorded,
			const struct event_state *state, bool is_of_waits)
{
	const struct syscall *syscall = state->tracepoint.syscall;

	visit_format(visitor, state->format);
	for (u32 i = 0; i < ARRAY_SIZE(positions) && format_field(state->format, FIELD_TRAITS); i++)
		visitor->visit(visitor, positions[i], FORM_NUMBER);
	if (state->tracepoint.edge != EDGE_ENTER)
		return;
	if (syscall)
		visit_syscall(visitor, recorded, syscall);
	for (size_t i = 0; !state->tracepoint.syscall && (syscall = syscall_at(i)); i++)
		if (event_covers(state, syscall) &&
		    (is_of_waits || syscall_selected(recorded->chosen, syscall)))
			visit_syscall(visitor, recorded, syscall);
}

static void visit_event(struct visitor *visitor, struct session *session, u32 event)
{
	if (session->events.items[event].type->has_bytes) {
		visitor->visit(visitor, ALLOCATED_FIELD, FORM_NUMBER);
		return;
	}
	session_for_each_state(state, input, session)
		if (feeds(input->recorded, state, event))
			visit_state(visitor, input->recorded, state,
				    session->events.items[event].type->has_waits);
}

static void add_name(struct visitor *visitor, const char *name, unsigned forms)
{
	if (forms & visitor->forms && !starts_with(name, "common_") && !starts_with(name, "__"))
		words_add_once(visitor->names, name);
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

const char *session_event_with_field(struct session *session, const char *name)
{
	session_for_each_state(state, input, session)
		for (u32 i = 0; !state->tracepoint.edge && format_field(state->format, name) &&
				i < session->events.count;
		     i++)
			if (feeds(input->recorded, state, i))
				return state->desc->name;
	return NULL;
}
