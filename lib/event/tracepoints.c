/* SYSTEM:NAME, with wildcards, and syscalls:NAME as a pair. */
#include <errno.h>
#include <strings.h>

#include "parser.h"
#include "tpprof/event/catalog.h"
#include "tpprof/kernel/tracefs.h"
#include "tpprof/syscall/tracepoints.h"

/* Adds nothing if there is no such tracepoint, or if it has no id, like most of ftrace's own. */
static struct error *add_tracepoint(struct event_list *list, const char *system, const char *name)
{
	struct event_spec *spec;
	u64 id;
	struct error *error = tracefs_id(list->kernel, system, name, &id);

	if (error && (error->errnum == ENOENT || error->errnum == ENAMETOOLONG)) {
		error_free(error);
		return NULL;
	}
	if (error)
		return error;
	spec = event_list_add(list, mem_printf("%s:%s", system, name), PERF_TYPE_TRACEPOINT, id);
	spec->system = mem_strdup(system);
	spec->tracepoint = mem_strdup(name);
	return NULL;
}

static struct error *add_half(struct event_list *list, const char *name, enum pair_half half)
{
	char *tracepoint = syscall_edge_name(half == PAIR_ENTER ? EDGE_ENTER : EDGE_EXIT, name);
	size_t before = list->count;
	struct error *error = add_tracepoint(list, SYSCALL_SYSTEM, tracepoint);

	if (list->count > before) {
		vec_last(list).half = half;
		vec_last(list).syscall = mem_strdup(syscall_name_of_tracepoint(name));
	}
	free(tracepoint);
	return error;
}

/* @name is as in the tracepoints. */
static struct error *add_pair(struct event_list *list, const char *name)
{
	size_t before = list->count;
	struct error *error = add_half(list, name, PAIR_ENTER) ?: add_half(list, name, PAIR_EXIT);

	if (!error && list->count == before + 1)
		return error_new("the kernel has only one of the two tracepoints of %s", name);
	return error;
}

static struct error *add_matching_pairs(struct event_list *list, const char *word)
{
	struct syscall_catalog *catalog = syscall_catalog_new(NULL);
	struct syscall_selection selection = { 0 };
	struct words events = { 0 };
	struct error *error = tracefs_events(list->kernel, SYSCALL_SYSTEM, &events);
	const char *name;

	syscall_selection_add_word(&selection, word);
	for (size_t i = 0; !error && i < events.count; i++)
		if (syscall_edge_of(SYSCALL_SYSTEM, events.items[i], &name) == EDGE_ENTER &&
		    syscall_selected(&selection, syscall_by_name(catalog, name)))
			error = add_pair(list, name);
	words_release(&events);
	syscall_selection_release(&selection);
	syscall_catalog_free(catalog);
	return error;
}

static struct error *add_matching_events(struct event_list *list, const char *system,
					 const char *pattern)
{
	struct words events = { 0 };
	struct error *error = tracefs_events(list->kernel, system, &events);

	for (size_t i = 0; !error && i < events.count; i++)
		if (pattern_matches(pattern, events.items[i]))
			error = add_tracepoint(list, system, events.items[i]);
	words_release(&events);
	return error;
}

static struct error *add_matching_systems(struct event_list *list, const char *system,
					  const char *pattern)
{
	struct words systems = { 0 };
	struct error *error = tracefs_systems(list->kernel, &systems);

	for (size_t i = 0; !error && i < systems.count; i++)
		if (pattern_matches(system, systems.items[i]))
			error = add_matching_events(list, systems.items[i], pattern);
	words_release(&systems);
	return error;
}

struct error *add_tracepoints(struct event_list *list, const char *system, const char *pattern)
{
	bool paired = !strcasecmp(system, SYSCALL_SYSTEM) && !strcasestr(pattern, "sys_");
	bool wild = is_pattern(system) || is_pattern(pattern) || *pattern == '%';
	size_t first = list->count;
	struct error *error = NULL;

	/* An exact name needs no directory to be read. */
	if (!wild && paired)
		error = add_pair(list, syscall_tracepoint_name(pattern));
	else if (!wild)
		error = add_tracepoint(list, system, pattern);
	if (!error && list->count == first && paired)
		error = add_matching_pairs(list, pattern);
	if (!error && list->count == first)
		error = add_matching_systems(list, system, pattern);
	for (size_t i = first; i < list->count; i++)
		list->items[i].from_pattern = wild;
	if (!error && paired && list->count > first && !pattern[strspn(pattern, "*")])
		list->all_syscalls = true;
	return error;
}

struct error *add_syscalls(struct event_list *list, const char *word)
{
	struct syscall_selection selection = { 0 };
	bool is_known = !names_syscall_edge(word) && syscall_selection_add_word(&selection, word);
	bool is_class = is_known && !syscall_named(selection.patterns.items[0]) &&
			!is_pattern(word) && *word != '%';

	syscall_selection_release(&selection);
	if (!is_known || is_class)
		return *word == '%' ? unknown_syscall(word) : NULL;
	return add_tracepoints(list, SYSCALL_SYSTEM, word);
}

bool is_tracepoint_system(struct kernel *kernel, const char *name)
{
	struct words systems = { 0 };
	bool found = false;

	error_free(tracefs_systems(kernel, &systems));
	vec_for_each(system, &systems)
		found |= pattern_matches(name, *system);
	words_release(&systems);
	return found;
}

struct error *event_format(struct kernel *kernel, struct event_spec *spec)
{
	if (spec->format || !spec->system)
		return NULL;
	return tracefs_format(kernel, spec->system, spec->tracepoint, &spec->format);
}
