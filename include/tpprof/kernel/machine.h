/* This machine's settings, its CPUs, and what this process is allowed. */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/kernel/kernel.h"

#define SYSCTL_PARANOID "kernel/perf_event_paranoid"
#define SYSCTL_MAX_STACK "kernel/perf_event_max_stack"
#define SYSCTL_MAX_SAMPLE_RATE "kernel/perf_event_max_sample_rate"
#define SYSCTL_MLOCK_KB "kernel/perf_event_mlock_kb"
#define SYSCTL_KPTR_RESTRICT "kernel/kptr_restrict"

/* The present value of /proc/sys/@name, or @fallback if it cannot be read. */
long sysctl_read(const char *name, long fallback);

/* Whether @capability, a CAP_* number, is effective for the whole machine and not a container's. */
bool has_capability(int capability);
/* CAP_PERFMON, or CAP_SYS_ADMIN which includes it. */
bool has_perfmon(void);
bool in_user_namespace(void);
bool in_pid_namespace(void);
bool under_seccomp(void);

/* Ascending, without repeats. Ready when zeroed; release it with vec_release(). */
struct cpu_list {
	int *items;
	size_t count, capacity;
};

#define CPU_NUMBER_MAX 65535

/* Adds "0-3, 8". */
MUST_CHECK struct error *cpu_list_parse(struct cpu_list *cpus, const char *text);
bool cpu_list_has(const struct cpu_list *cpus, int cpu);
/* "0-3,8", for the caller to free. */
char *cpu_list_format(const struct cpu_list *cpus);
/* These two add to @cpus, reading afresh each time. */
void cpus_online(const struct kernel *kernel, struct cpu_list *cpus);
void cpus_possible(const struct kernel *kernel, struct cpu_list *cpus);

/* Fills in the host name, the kernel's release, architecture and word size, and the boot id. */
void machine_identify(struct metadata *metadata);
/* That, and the CPUs, the memory, the PMU names, kernel_max_stack and the two clocks. */
void machine_describe(struct kernel *kernel, struct metadata *metadata);
