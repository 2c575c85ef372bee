/* What a stream of records needs to be understood: its events and the machine that it is from. */
#pragma once

#include "tpprof/abi/records.h"
#include "tpprof/base/map.h"

/* Why an event was opened. The numbers are part of the recording format. */
enum event_role {
	ROLE_PLAIN,        /* asked for by name; every event of another tool's file */
	ROLE_SIDEBAND,     /* the dummy that carries mmap, comm, fork and exit */
	ROLE_SYSCALL_PATH, /* a sys_enter_NAME beside the raw_syscalls pair, for its strings */
	ROLE_OFF_CPU,      /* a sample at each switch out, with SWITCH records around the wait */
	ROLE_WALL_CPU,     /* the on-CPU half of --wall; its period is nanoseconds */
	ROLE_WAIT_LABEL,   /* raw_syscalls, only to tell which call a wait is in */
	ROLE_CONTEXT, /* added to explain waits and descriptors; not shown unless it is named */
};

struct event_desc {
	char *name;
	struct perf_event_attr attr;
	enum event_role role;
	u32 index;      /* in metadata.events */
	u32 leader;     /* the index of its group's leader, or its own */
	u32 exit;       /* for an enter: the index of its exit, plus 1; or 0 if not stated */
	char *filter;   /* the user's kernel filter, or NULL */
	char *syscalls; /* for raw_syscalls standing in for some calls: "read,write"; else NULL */
	bool frame_pointers; /* tpprof recorded its user frames as the kernel walked them */
	u32 max_frames;      /* of a live event with /max-stack=N/; else 0 */
	VEC(u64) ids;
};

/* A tracefs "format" file. An event's attr.config is the ID in it. */
struct format_text {
	char *system;
	char *text;
};

/* From perf's table, for mappings that do not carry their own. */
struct listed_build_id {
	char *path;
	struct build_id id;
	bool kernel;
};

struct pmu_name {
	u32 type;
	char *name;
};

/* Owns all that it points to. A string is NULL and a number 0 where unknown. */
struct metadata {
	VEC(struct event_desc *) events;
	VEC(struct format_text) formats;
	VEC(struct listed_build_id) build_ids;
	VEC(struct pmu_name) pmus;
	char *printk_formats;

	char *hostname, *kernel_release;
	char *arch; /* as uname -m */
	char *boot_id;
	char *cpu_model, *cpu_id;
	u32 cpus_online, cpus_possible;
	u64 memory_kib;
	bool big_endian;
	u8 long_size; /* of the kernel, in bytes */

	char *writer; /* "tpprof 0.1", or perf's version */
	VEC(char *) command_line;
	u32 format_version;               /* 0 unless tpprof wrote it */
	u32 kernel_max_stack;             /* kernel.perf_event_max_stack */
	u32 unwind_max_stack;             /* --max-stack for the unwinder, or 0 for its default */
	u64 clock_realtime, clock_sample; /* one moment, as time of day and as sample time */
	u8 has_outsiders; /* whole CPUs from inside a pid namespace: other tasks have pid 0 */

	/* Of a file of --last: its condition or "SIGUSR2", and the interval that passed, if any. */
	char *trigger, *trigger_cause;
	u32 trigger_tid;
	u64 trigger_time, trigger_duration;

	struct map event_by_id;
};

struct metadata *metadata_new(void);
struct metadata *metadata_copy(const struct metadata *metadata);
void metadata_free(struct metadata *metadata);

/* @name may be NULL until it is known. */
struct event_desc *metadata_add_event(struct metadata *metadata, const char *name,
				      const struct perf_event_attr *attr);
void metadata_add_id(struct metadata *metadata, struct event_desc *event, u64 id);
void metadata_add_format(struct metadata *metadata, const char *system, const char *text);

/*
 * The event that wrote @record, which is of one of the kernel's types. Records that perf
 * synthesized have id 0 and belong to the first event. NULL if the id is unknown or the record too
 * short.
 */
const struct event_desc *metadata_event_of(const struct metadata *metadata,
					   const struct record *record);
/* Where in a sample that finds the id, or 0 if they have none. */
size_t metadata_sample_id_offset(const struct metadata *metadata);
