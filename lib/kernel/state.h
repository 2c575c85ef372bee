/* The inside of struct kernel, and reading the small files of /sys and /proc. */
#pragma once

#include "tpprof/base/map.h"
#include "tpprof/base/words.h"
#include "tpprof/kernel/pmu.h"

enum probe_result {
	PROBE_UNTRIED,
	PROBE_ABSENT,
	PROBE_PRESENT,
};

struct tracefs {
	bool searched;
	int root;       /* a descriptor, or -1 */
	char *location; /* NULL for a private mount, or none */
	int errnum;     /* why @location cannot be read; without one, why mounting failed */
	bool withheld;  /* it is there, but the kernel gives nothing from it */
};

struct dynamic_events {
	char *system; /* NULL until there is one */
	u32 count;
	int remover;   /* a socket to the process that removes them */
	int fuse;      /* see dynamic_events.c */
	VEC(int) held; /* see dynamic_event_place_everywhere() */
};

struct kernel {
	struct kernel_ops ops;
	void *context;
	char *sysfs;
	struct inheritance inheritance;
	enum probe_result features[FEATURE_COUNT];

	size_t open_count;
	struct map tracepoint_by_fd;
	struct map parked_by_tracepoint; /* the descriptors that kernel_close() kept */

	VEC(struct pmu) pmus;
	bool pmus_listed;
	struct tracefs tracefs;
	struct dynamic_events dynamic;
};

void pmus_release(struct kernel *kernel);
void dynamic_events_release(struct kernel *kernel);
/* Whether an event with attr.build_id leaves the MMAP2 records of other events as they are. */
bool build_ids_are_harmless(struct kernel *kernel);

/* The trimmed text of the file at a formatted path, for the caller to free; or NULL. */
PRINTF_LIKE(1) char *read_attribute(const char *format, ...);
/* The trimmed rest of the line "@key : value" in @text, which may be NULL; likewise. */
char *find_attribute(const char *text, const char *key);
/* Appends the sorted names at @path, or only its directories. Returns 0 or -errno. */
int list_directory(int parent, const char *path, bool only_directories, struct words *names);
