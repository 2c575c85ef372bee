/* Deciding what kind of event a name is, and making its specs. */
#include <ctype.h>
#include <strings.h>

#include "parser.h"
#include "tpprof/event/catalog.h"

static void add_builtin(struct event_list *list, const struct event_text *text, u32 type,
			u64 config)
{
	char *name = text->terms ? mem_printf("%s/%s/", text->head.items[0], text->terms)
				 : mem_strdup(text->head.items[0]);

	/* Cache events have capitals of their own; the other names are known in lower case. */
	for (char *at = name; type != PERF_TYPE_HW_CACHE && *at && *at != '/'; at++)
		*at = (char)tolower((u8)*at);
	event_list_add(list, name, type, config);
}

/* With a config of 0, Intel PT has no timestamps; and "branch" counts only together with "pt". */
static void set_trace_defaults(struct event_spec *spec)
{
	static const char *const defaults[] = { "pt", "branch", "tsc" };

	for (size_t i = 0; spec->pmu->samples_aux && i < ARRAY_SIZE(defaults); i++) {
		const struct pmu_format *format = pmu_find_format(spec->pmu, defaults[i]);

		if (format)
			pmu_format_set(format, &spec->attr, 1);
	}
}

static struct event_spec *add_pmu_event(struct event_list *list, const struct pmu *pmu,
					const char *terms)
{
	struct event_spec *spec =
		event_list_add(list, mem_printf("%s/%s/", pmu->name, terms), pmu->type, 0);

	spec->pmu = pmu;
	set_trace_defaults(spec);
	return spec;
}

/* One event called @name, with @terms on each kind of core that understands them. */
static struct error *add_on_cores(struct event_list *list, const char *name, const char *terms)
{
	size_t first = list->count;
	struct error *refusal = NULL;

	for_each_core_pmu(pmu, list->kernel) {
		struct event_spec *spec = event_list_add(list, mem_strdup(name), pmu->type, 0);
		struct error *error;

		spec->pmu = pmu;
		error = apply_terms(spec, terms);
		if (error) {
			event_spec_release(&list->items[--list->count]);
			error_free(refusal);
			refusal = error;
		} else {
			event_find_cores(list->kernel, spec);
		}
	}
	if (list->count == first)
		return refusal;
	error_free(refusal);
	return event_list_join_cores(list, first);
}

/* "imc" and "uncore_imc" both stand for uncore_imc_0, uncore_imc_1 and so on. */
static bool names_family(const char *wanted, const char *pmu)
{
	const char *rest;

	if (strncasecmp(wanted, "uncore_", strlen("uncore_")))
		pmu = skip_prefix(pmu, "uncore_") ?: pmu;
	if (strncasecmp(pmu, wanted, strlen(wanted)))
		return false;
	rest = pmu + strlen(wanted);
	return !*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static void add_pmu_events(struct event_list *list, const char *name, const char *terms)
{
	const struct pmu *exact = pmu_find(list->kernel, name);
	size_t count;
	struct pmu *pmus = kernel_pmus(list->kernel, &count);

	if (exact) {
		add_pmu_event(list, exact, terms);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (names_family(name, pmus[i].name) || pattern_matches(name, pmus[i].name)) {
			pmu_load(list->kernel, &pmus[i]);
			add_pmu_event(list, &pmus[i], terms);
		}
	}
}

/*
 * "cpu/TERMS/" is on the core PMUs, whatever they are called. So is "ALIAS/TERMS/", if they have
 * that
 * @alias. Each PMU has to read the terms itself, so this uses up text->terms.
 */
static struct error *add_cpu_event(struct event_list *list, struct event_text *text,
				   const char *alias)
{
	char *name =
		text->terms ? mem_printf("%s/%s/", alias ?: "cpu", text->terms) : mem_strdup(alias);
	char *terms = mem_printf("%s,%s", alias ?: "", text->terms ?: "");
	struct error *error = add_on_cores(list, name, terms);

	free(name);
	free(terms);
	free(text->terms);
	text->terms = NULL;
	return error;
}

/* "tsc" for msr/tsc/, on every PMU that has it. The cores of a hybrid machine count as one. */
static struct error *add_bare_aliases(struct event_list *list, struct event_text *text)
{
	struct error *error = NULL;
	size_t count;
	struct pmu *pmus = kernel_pmus(list->kernel, &count);

	for (size_t i = 0; !error && i < count; i++) {
		const struct pmu_alias *alias;

		pmu_load(list->kernel, &pmus[i]);
		alias = pmu_find_alias(&pmus[i], text->head.items[0]);
		if (alias && pmus[i].is_hybrid)
			return add_cpu_event(list, text, alias->name);
		if (alias)
			error = apply_terms(add_pmu_event(list, &pmus[i], alias->name),
					    alias->name);
	}
	return error;
}

/* Anything but a tracepoint or a breakpoint. */
static struct error *add_named(struct event_list *list, struct event_text *text, size_t *name_parts)
{
	const char *name = text->head.items[0];
	size_t first = list->count;
	struct error *error;
	u64 config;
	u32 type;

	if (builtin_event_find(name, &type, &config)) {
		add_builtin(list, text, type, config);
		return NULL;
	}
	if (text->terms)
		add_pmu_events(list, name, text->terms);
	if (list->count > first)
		return NULL;
	if (text->terms && !strcasecmp(name, "cpu") && core_pmu_count(list->kernel))
		return add_cpu_event(list, text, NULL);
	error = add_bare_aliases(list, text);
	if (!error && list->count == first)
		error = add_vendor_events(list, text, name_parts);
	if (!error && list->count == first && !text->terms)
		error = add_syscalls(list, name);
	if (error || list->count > first)
		return error;
	if (text->terms)
		return unknown_pmu(list->kernel, name);
	if (pmu_find(list->kernel, name))
		return error_remedy(error_usage("%s is a PMU, not an event", name),
				    "write %s/TERMS/, or %s// for its defaults", name, name);
	return unknown_event(list->kernel, name);
}

/* SYSTEM:NAME, or else libpfm4's EVENT:MASK. */
static struct error *add_two_part_name(struct event_list *list, const struct event_text *text,
				       size_t *name_parts)
{
	const char *system = text->head.items[0], *name = text->head.items[1];
	size_t first = list->count;
	struct error *error = add_tracepoints(list, system, name), *refusal;

	*name_parts = 2;
	if (list->count > first)
		return error;
	if (is_tracepoint_system(list->kernel, system))
		return error ?: unknown_tracepoint(list->kernel, system, name);
	refusal = add_vendor_events(list, text, name_parts);
	if (refusal || list->count > first) {
		error_free(error);
		return refusal;
	}
	error = error ?: unknown_tracepoint(list->kernel, system, name);
	return text->names_table || could_be_vendors(system) ? mention_vendor_names(error) : error;
}

/* A:B is a tracepoint, unless it is an event with modifiers: right, or misspelt. */
static bool names_tracepoint(struct kernel *kernel, const struct words *head)
{
	u64 config;
	u32 type;
	bool builtin = builtin_event_find(head->items[0], &type, &config);

	if (head->count < 2 || (builtin && is_modifier_list(head->items[1])))
		return false;
	if (builtin || is_modifier_list(head->items[1]))
		return is_tracepoint_system(kernel, head->items[0]);
	return true;
}

static struct error *check_spec(const struct event_spec *spec, size_t matches)
{
	if (spec->given & GIVEN_NAME && matches > 1)
		return error_usage("name= is for one event, and this is %zu", matches);
	if (spec->half && spec->given & GIVEN_PERIOD &&
	    (spec->attr.freq || spec->attr.sample_period != 1))
		return error_remedy(error_usage("a pair needs every enter and every exit, so it "
						"takes no period or freq"),
				    "sample one half alone: %s:%s", spec->system, spec->tracepoint);
	return NULL;
}

struct error *add_events(struct event_list *list, struct event_text *text)
{
	const struct words *head = &text->head;
	size_t first = list->count, name_parts = 1;
	struct error *error;

	if (!strcasecmp(head->items[0], "mem")) {
		error = add_breakpoint(list, text);
	} else if (names_tracepoint(list->kernel, head)) {
		error = add_two_part_name(list, text, &name_parts);
	} else {
		error = add_named(list, text, &name_parts);
	}
	for (size_t i = first; !error && i < list->count; i++) {
		struct event_spec *spec = &list->items[i];

		if (text->terms)
			error = apply_terms(spec, text->terms);
		if (!error)
			event_find_cores(list->kernel, spec);
		for (size_t part = name_parts; !error && part < head->count; part++)
			error = apply_modifiers(spec, head->items[part]);
		if (!error && text->modifiers)
			error = apply_modifiers(spec, text->modifiers);
		error = error ?: check_spec(spec, list->count - first);
	}
	return error;
}
