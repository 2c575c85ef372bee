/* Performance monitoring units, as they describe themselves in sysfs. */
#pragma once

#include "tpprof/kernel/machine.h"

/* A term of the PMU's events: "umask" is "config:8-15". */
struct pmu_format {
	char *name;
	u8 word; /* 0 to 2: config, config1, config2; a higher one does not fit our attr */
	u64 mask;
};

/* An event with a name. */
struct pmu_alias {
	char *name;
	char *terms; /* "event=0x3c,umask=0x1" */
	char *unit;  /* or NULL */
	double scale;
};

struct pmu {
	char *name;
	u32 type;
	struct cpu_list cpus; /* if not empty, its events open on these CPUs alone */
	bool is_core;         /* it counts what a CPU's core does: cycles, instructions */
	bool is_hybrid;       /* and the machine has other kinds of core, with PMUs of their own */
	bool per_cpu_only;    /* it counts for a package or a device, never for a thread */
	bool has_aux;         /* it writes a trace to an AUX area */
	bool samples_aux;     /* and PERF_SAMPLE_AUX can copy from that */

	/* Sorted by name; filled in by pmu_load(). */
	VEC(struct pmu_format) formats;
	VEC(struct pmu_alias) aliases;
	bool loaded;
};

/* Every PMU, sorted by name. They belong to @kernel. */
struct pmu *kernel_pmus(struct kernel *kernel, size_t *count);
void pmu_load(struct kernel *kernel, struct pmu *pmu);
/* Loaded; or NULL. Names match in any letter case, here and below. */
const struct pmu *pmu_find(struct kernel *kernel, const char *name);
/* The core PMU after @previous, or with NULL the first. Loaded; or NULL after the last. */
const struct pmu *next_core_pmu(struct kernel *kernel, const struct pmu *previous);
#define for_each_core_pmu(pmu, kernel)                                                             \
	for (const struct pmu *pmu = next_core_pmu(kernel, NULL); pmu;                             \
	     pmu = next_core_pmu(kernel, pmu))
size_t core_pmu_count(struct kernel *kernel);

const struct pmu_format *pmu_find_format(const struct pmu *pmu, const char *name);
const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name);

/* Spreads @value over the format's bits. False, changing nothing, if it does not fit. */
bool pmu_format_set(const struct pmu_format *format, struct perf_event_attr *attr, u64 value);
u64 pmu_format_get(const struct pmu_format *format, const struct perf_event_attr *attr);
