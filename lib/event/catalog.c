/* Listing the events that sysfs and tracefs name. */
#include "tpprof/event/catalog.h"

#include <fnmatch.h>

#include "parser.h"
#include "tpprof/kernel/tracefs.h"
#include "tpprof/syscall/tracepoints.h"

bool is_pattern(const char *text)
{
	return strpbrk(text, "*?[") != NULL;
}

bool pattern_matches(const char *text, const char *name)
{
	return !fnmatch(text, name, FNM_CASEFOLD);
}

bool catalog_is_supported(struct kernel *kernel, const struct catalog_entry *entry)
{
	if (entry->kind == EVENT_VENDOR)
		return core_pmu_count(kernel) || kernel_has(kernel, FEATURE_CYCLES);
	if (entry->kind != EVENT_HARDWARE && entry->kind != EVENT_CACHE)
		return true;
	for_each_core_pmu(pmu, kernel)
		if (pmu->is_hybrid &&
		    generic_event_exists(kernel, entry->type, entry->config, pmu->cpus.items[0]))
			return true;
	return generic_event_exists(kernel, entry->type, entry->config, -1);
}

static void visit_pmu_event(const struct pmu *pmu, const struct pmu_alias *alias,
			    catalog_visitor *visit, void *context)
{
	char *name = mem_printf("%s/%s/", pmu->name, alias ? alias->name : "");

	visit(context, &(struct catalog_entry){ .kind = EVENT_PMU,
						.name = name,
						.alias = alias ? alias->name : NULL,
						.pmu = pmu,
						.pmu_alias = alias });
	free(name);
}

void catalog_visit_pmus(struct kernel *kernel, catalog_visitor *visit, void *context)
{
	size_t count;
	struct pmu *pmus = kernel_pmus(kernel, &count);

	for (struct pmu *pmu = pmus; pmu && pmu < pmus + count; pmu++) {
		pmu_load(kernel, pmu);
		if (pmu->has_aux)
			visit_pmu_event(pmu, NULL, visit, context);
		vec_for_each(alias, &pmu->aliases)
			visit_pmu_event(pmu, alias, visit, context);
	}
}

/* Most of ftrace's own events have no id, so there is no way to ask for them. */
static bool can_be_opened(struct kernel *kernel, const char *system, const char *event)
{
	u64 id;
	struct error *error =
		strcmp(system, "ftrace") ? NULL : tracefs_id(kernel, system, event, &id);
	bool has_id = !error;

	error_free(error);
	return has_id;
}

static struct error *visit_system(struct kernel *kernel, const char *system, enum event_kind kind,
				  catalog_visitor *visit, void *context)
{
	struct words events = { 0 };
	struct error *error = tracefs_events(kernel, system, &events);

	vec_for_each(event, &events) {
		struct catalog_entry entry = { .kind = kind,
					       .system = system,
					       .tracepoint = *event };
		const char *shown = *event;
		char *name;

		if (!can_be_opened(kernel, system, *event))
			continue;
		if (kind == EVENT_SYSCALL) {
			if (syscall_edge_of(system, *event, &entry.tracepoint) != EDGE_ENTER)
				continue;
			shown = syscall_name_of_tracepoint(entry.tracepoint);
		}
		entry.name = name = mem_printf("%s:%s", system, shown);
		visit(context, &entry);
		free(name);
	}
	words_release(&events);
	return error;
}

struct error *catalog_visit_tracepoints(struct kernel *kernel, catalog_visitor *visit,
					void *context)
{
	struct words systems = { 0 };
	struct error *error = tracefs_systems(kernel, &systems);

	error = error ?: visit_system(kernel, SYSCALL_SYSTEM, EVENT_SYSCALL, visit, context);
	for (size_t i = 0; !error && i < systems.count; i++)
		error = visit_system(kernel, systems.items[i], EVENT_TRACEPOINT, visit, context);
	words_release(&systems);
	return error;
}
