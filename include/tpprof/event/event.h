/*
 * The text of -e, as a list of events to open. tpprof-list(1) gives the syntax.
 *
 * A hybrid machine has several kinds of core, such as Intel's P-cores and E-cores, and a PMU for
 * each kind. There "cycles" is still one event with one name, but it has an encoding for each PMU.
 * event_open() uses the encoding of the CPU or the PMU that it is given, so that counts and samples
 * from all the cores add up under the one name.
 */
#pragma once

#include "tpprof/base/words.h"
#include "tpprof/kernel/pmu.h"

enum pair_half {
	PAIR_NONE,
	PAIR_ENTER, /* the next event of the list is its exit */
	PAIR_EXIT,
};

/* For func:, kfunc: and usdt:. See probe/probes.h. */
enum probe_role {
	PROBE_NONE,
	PROBE_UNPLACED, /* only its name is set, as it was written */
	PROBE_ENTRY,
	PROBE_EXIT,  /* of every probed function */
	PROBE_POINT, /* a static probe */
};

/* What the user chose for one event, which options for all events must leave alone. */
enum event_given {
	GIVEN_PRIVILEGE = 1 << 0,    /* :u, :k or :h */
	GIVEN_PERIOD = 1 << 1,       /* period= or freq=: in attr.sample_period and attr.freq */
	GIVEN_MAX_STACK = 1 << 2,    /* in attr.sample_max_stack */
	GIVEN_CALL_GRAPH = 1 << 3,   /* in call_graph */
	GIVEN_STACK_SIZE = 1 << 4,   /* in stack_size */
	GIVEN_AUX_SAMPLE = 1 << 5,   /* in attr.aux_sample_size */
	GIVEN_INHERIT = 1 << 6,      /* in attr.inherit */
	GIVEN_NAME = 1 << 7,         /* name= */
	GIVEN_MAX_PRECISE = 1 << 8,  /* :P, which event_open() lowers until it is accepted */
	GIVEN_GUEST = 1 << 9,        /* :G or :H */
	GIVEN_SAMPLE_READ = 1 << 10, /* :S */
	GIVEN_WEAK_GROUP = 1 << 11,  /* :W: it may leave a group that cannot be opened */
};

enum event_call_graph {
	EVENT_CALL_GRAPH_AUTO,
	EVENT_CALL_GRAPH_FP,
	EVENT_CALL_GRAPH_DWARF,
	EVENT_CALL_GRAPH_NONE,
};

/* By enum event_call_graph; ends in NULL. */
extern const char *const event_call_graph_names[];
/* In any letter case, and with perf's "no" for none. False if @name is no mode. */
bool event_call_graph_find(const char *name, enum event_call_graph *mode);

/* How one kind of core counts an event. */
struct core_event {
	const struct pmu *pmu;
	u32 type;
	u64 config, config1, config2;
};

/* Owns its strings. */
struct event_spec {
	char *name;                  /* "cycles:u", "syscalls:sys_enter_open" */
	struct perf_event_attr attr; /* what selects the event, and what @given says */
	u32 given;
	enum event_call_graph call_graph;
	u32 stack_size;
	u32 leader;   /* the index of its group's leader, or its own */
	char *filter; /* for the kernel, or NULL */

	char *system, *tracepoint; /* NULL unless it is one */
	char *format;              /* NULL until event_format() */
	bool from_pattern;         /* matched by a wildcard, so a refusal need not stop the job */
	enum pair_half half;
	char *syscall; /* for a half: its usual name, "stat" for sys_enter_newstat */
	enum probe_role probe;
	u64 guard_sample_type; /* some inherited event of the same tasks must have these bits */

	const struct pmu *pmu; /* if it was found in sysfs */
	/* On a hybrid machine, the kinds of core that count it. Else, or if none does, empty. */
	VEC(struct core_event) cores;
	bool told_of_cores; /* event_open() has said that it misses some */
	/* For cpu/instructions/, which sysfs defines by its number: that name. Else NULL. */
	const char *pmu_alias;
	const char *unit; /* of the count times @scale; or NULL */
	double scale;
};

#define EVENTS_MAX 16384

/* Start it with { .kernel = kernel }. Adding events moves the earlier ones. */
struct event_list {
	struct kernel *kernel;
	struct event_spec *items;
	size_t count, capacity;
	size_t last_added; /* where the latest event_list_parse() began */
	bool all_syscalls; /* "syscalls:*" was among them */
};

/* Whether @text starts with func:, kfunc: or usdt:; and where such an event ends in a list. */
bool names_probe(const char *text);
size_t probe_text_length(const char *text);
/* Appends the events of one -e. After an error the list is as it was. */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
/*
 * Checks a kernel filter against each tracepoint of the latest -e, and gives it to them: of a pair,
 * to the halves that have its fields. A second filter is joined to the first by "&&".
 */
MUST_CHECK struct error *event_list_set_filter(struct event_list *list, const char *filter);
void event_list_release(struct event_list *list);

/* Reads a tracepoint's spec->format, unless it is already there. */
MUST_CHECK struct error *event_format(struct kernel *kernel, struct event_spec *spec);
void event_spec_copy(struct event_spec *to, const struct event_spec *from);
void event_spec_release(struct event_spec *spec);

/* False for software events, tracepoints and breakpoints, which never wait for a counter. */
bool event_needs_hardware(const struct event_spec *spec);
/* Which hardware, software or cache event it is, even through a PMU's name. False for none. */
bool event_builtin_id(const struct event_spec *spec, u32 *type, u64 *config);

/* Whether some cores of a hybrid machine count it and others do not. */
bool event_misses_cores(struct kernel *kernel, const struct event_spec *spec);
/* Whether to open it on each CPU even for a thread, and not once on each core PMU. */
bool event_needs_cpu(struct kernel *kernel, const struct event_spec *spec);
bool events_share_cores(const struct event_spec *a, const struct event_spec *b);
