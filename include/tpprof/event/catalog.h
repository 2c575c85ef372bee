/* Every event that has a name. */
#pragma once

#include "tpprof/event/event.h"

enum event_kind {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_CACHE,
	EVENT_PMU,
	EVENT_VENDOR,
	EVENT_SYSCALL, /* a pair */
	EVENT_TRACEPOINT,
	EVENT_PROBE, /* not in the catalogue: see probes_list() */
	EVENT_KIND_COUNT,
};

/* Lasts until the visitor returns. */
struct catalog_entry {
	enum event_kind kind;
	const char *name;        /* as -e takes it */
	const char *alias;       /* another such name, or NULL */
	const char *description; /* or NULL */
	u32 type;                /* these two for hardware, software and cache events */
	u64 config;
	const struct pmu *pmu;
	const struct pmu_alias *pmu_alias; /* NULL for "PMU//", which stands for the PMU itself */
	const char *system, *tracepoint;   /* for a pair, what follows sys_enter_ */
};

typedef void catalog_visitor(void *context, const struct catalog_entry *entry);

/* Hardware, software and cache events, whether or not this machine can count them. */
void catalog_visit_builtin(catalog_visitor *visit, void *context);
void catalog_visit_pmus(struct kernel *kernel, catalog_visitor *visit, void *context);
/* The names that libpfm4 has for this CPU. An error if it is missing or has none. */
MUST_CHECK struct error *catalog_visit_vendor(catalog_visitor *visit, void *context);
/* The pairs, and then every tracepoint. */
MUST_CHECK struct error *catalog_visit_tracepoints(struct kernel *kernel, catalog_visitor *visit,
						   void *context);

/* False for an event that needs hardware which this machine lacks. */
bool catalog_is_supported(struct kernel *kernel, const struct catalog_entry *entry);

/* Whether @text has wildcards; and whether @name matches it, in any letter case. */
bool is_pattern(const char *text);
bool pattern_matches(const char *text, const char *name);
