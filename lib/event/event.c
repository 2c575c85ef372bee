/* The life of event specs and their lists. */
#include "parser.h"

struct event_spec *event_list_add(struct event_list *list, char *name, u32 type, u64 config)
{
	struct event_spec spec = {
		.name = name,
		.attr = { .type = type, .config = config },
		.leader = (u32)list->count,
		.scale = 1,
	};

	spec.attr.size = MIN(sizeof(spec.attr), PERF_ATTR_SIZE_VER7);
	vec_push(list, spec);
	return &vec_last(list);
}

bool event_needs_hardware(const struct event_spec *spec)
{
	return spec->attr.type != PERF_TYPE_SOFTWARE && spec->attr.type != PERF_TYPE_TRACEPOINT &&
	       spec->attr.type != PERF_TYPE_BREAKPOINT;
}

void event_spec_copy(struct event_spec *to, const struct event_spec *from)
{
	*to = *from;
	to->name = mem_strdup(from->name);
	to->filter = mem_strdup(from->filter);
	to->system = mem_strdup(from->system);
	to->tracepoint = mem_strdup(from->tracepoint);
	to->format = mem_strdup(from->format);
	to->syscall = mem_strdup(from->syscall);
	memset(&to->cores, 0, sizeof(to->cores));
	vec_for_each(core, &from->cores)
		vec_push(&to->cores, *core);
}

void event_spec_release(struct event_spec *spec)
{
	free(spec->name);
	free(spec->filter);
	free(spec->system);
	free(spec->tracepoint);
	free(spec->format);
	free(spec->syscall);
	vec_release(&spec->cores);
	*spec = (struct event_spec){ 0 };
}

void event_list_release(struct event_list *list)
{
	vec_for_each(spec, list)
		event_spec_release(spec);
	vec_release(list);
	*list = (struct event_list){ .kernel = list->kernel };
}
