/* What the parts of the event parser share. */
#pragma once

#include "tpprof/event/event.h"

#define BLANKS " \t\r\n"

/* One event as written: HEAD/TERMS/MODIFIERS. The head may have modifiers too, after a colon. */
struct event_text {
	struct words head; /* its parts between colons */
	bool names_table;  /* the first colon is double, as in libpfm4's "skl::inst_retired" */
	char *terms;       /* NULL without slashes */
	char *modifiers;   /* NULL if there are none */
};

/* As strcspn(), but what is in single quotes does not count. */
size_t unquoted_span(const char *text, const char *stops);
/* Appends the events that @text stands for, with their terms and modifiers. */
MUST_CHECK struct error *add_events(struct event_list *list, struct event_text *text);

/* Appends an event that leads itself and takes over @name. */
struct event_spec *event_list_add(struct event_list *list, char *name, u32 type, u64 config);
/* Adds ":u" or the like to its name, unless the user chose that. */
void event_name_modifiers(struct event_spec *spec, const char *modifiers);

bool is_modifier_list(const char *text);
MUST_CHECK struct error *apply_modifiers(struct event_spec *spec, const char *modifiers);
/* Both those that any event takes, and those of spec->pmu. */
MUST_CHECK struct error *apply_terms(struct event_spec *spec, const char *terms);

/* "cycles", "L1-dcache-loads" or "r01c2". Gives false if @name is none of those kinds. */
bool builtin_event_find(const char *name, u32 *type, u64 *config);

/* cores.c. Fills in spec->cores, once its terms have been applied. */
void event_find_cores(struct kernel *kernel, struct event_spec *spec);
/* Makes one event of those from @first on, which are the same event on different kinds of core. */
MUST_CHECK struct error *event_list_join_cores(struct event_list *list, size_t first);
/* Keeps the last group of the list to the kinds of core that can count all of it. */
MUST_CHECK struct error *event_list_narrow_group(struct event_list *list, size_t leader);
/* NULL if that kind of core does not count it. */
const struct core_event *event_on_core(const struct event_spec *spec, const struct pmu *pmu);
struct core_event core_event_of(const struct pmu *pmu, const struct perf_event_attr *attr);
void core_event_apply(const struct core_event *core, struct perf_event_attr *attr);
/* Asks the kernel about a hardware or cache event, on @cpu or with -1 on any. */
bool generic_event_exists(struct kernel *kernel, u32 type, u64 config, int cpu);

/*
 * vendor.c. Appends nothing if libpfm4 is missing or has no such event. Else @name_parts tells how
 * many parts of the head were the name; the rest are modifiers.
 */
MUST_CHECK struct error *add_vendor_events(struct event_list *list, const struct event_text *text,
					   size_t *name_parts);
/* For a term such as cpu/inst_retired.any/. False if spec->pmu has no such event. */
bool apply_vendor_name(struct event_spec *spec, const char *name);
/* Nearly all the vendors' names have a dot or an underscore, and few of the kernel's own. */
bool could_be_vendors(const char *name);
/* Adds to the remedy of an unknown name, if libpfm4 is missing or does not know this CPU. */
MUST_CHECK struct error *mention_vendor_names(struct error *error);

/* Appends what matches, which may be nothing. */
MUST_CHECK struct error *add_tracepoints(struct event_list *list, const char *system,
					 const char *pattern);
/* The same for a bare "read", "open*" or "%file", as pairs. */
MUST_CHECK struct error *add_syscalls(struct event_list *list, const char *word);
/* Takes the address and the access out of @text's head, leaving "mem" and any modifiers. */
MUST_CHECK struct error *add_breakpoint(struct event_list *list, struct event_text *text);
bool is_tracepoint_system(struct kernel *kernel, const char *name);

/* The errors for names that match nothing, with the nearest that would. */
MUST_CHECK struct error *unknown_event(struct kernel *kernel, const char *name);
MUST_CHECK struct error *unknown_tracepoint(struct kernel *kernel, const char *system,
					    const char *name);
MUST_CHECK struct error *unknown_pmu(struct kernel *kernel, const char *name);
/* Makes the remedy "did you mean ...?", or else @otherwise. Releases @nearest. */
MUST_CHECK struct error *suggest(struct error *error, struct nearest *nearest,
				 const char *otherwise);
