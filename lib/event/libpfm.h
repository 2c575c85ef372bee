/*
 * The part of libpfm4's binary interface that tpprof uses. It is declared here because the
 * library's own header for perf events conflicts with the kernel's, and so that every build has the
 * feature. Each struct is the library's first version of it, which a size of 0 selects for ever.
 */
#pragma once

#include <linux/perf_event.h>

#include "tpprof/base/types.h"

#define LIBPFM_SONAME "libpfm.so.4"

#define PFM_SUCCESS 0
#define PFM_ERR_NOTFOUND (-4)

#define PFM_OS_PERF_EVENT 1
#define PFM_PLM_ALL 0x19 /* count in the kernel, in user mode and in the hypervisor */
#define PFM_PMU_TYPE_CORE 1
#define PFM_PMU_TYPE_UNCORE 2
#define PFM_ATTR_UMASK 1
/* Its PMUs are numbered from 1. Release 4.13 has about 700, and each release adds some. */
#define PFM_PMU_LIMIT 4096

struct pfm_pmu_info {
	const char *name, *description;
	size_t size;
	int pmu, type;
	int event_count, first_event;
	int max_encoding, counters, fixed_counters;
	unsigned is_present : 1, is_default : 1;
};

struct pfm_event_info {
	const char *name, *description, *equivalent;
	size_t size;
	u64 code;
	int pmu, data_type, index, attribute_count, reserved;
	unsigned flags;
};

/* A unit mask, or a setting such as the counter mask. */
struct pfm_attribute_info {
	const char *name, *description, *equivalent;
	size_t size;
	u64 code;
	int type, index, control;
	unsigned flags;
	u64 default_value;
};

struct pfm_perf_encoding {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

struct libpfm {
	int (*pfm_initialize)(void);
	const char *(*pfm_strerror)(int code);
	int (*pfm_get_pmu_info)(int pmu, struct pfm_pmu_info *info);
	int (*pfm_find_event)(const char *text);
	int (*pfm_get_event_next)(int event);
	int (*pfm_get_event_info)(int event, int os, struct pfm_event_info *info);
	int (*pfm_get_event_attr_info)(int event, int attribute, int os,
				       struct pfm_attribute_info *info);
	int (*pfm_get_os_event_encoding)(const char *text, int modes, int os, void *encoding);
};
