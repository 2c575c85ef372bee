/* The inside of a session: its inputs, and what becomes of each event's samples. */
#pragma once

#include "tpprof/base/intern.h"
#include "tpprof/query/session.h"
#include "tpprof/syscall/syscalls.h"
#include "tpprof/tracepoint/format.h"

#define NO_EVENT UINT32_MAX
#define PAIR_KEYS_MAX 4
#define CALLS_PREFIX "syscalls:"

enum call_half {
	HALF_NONE,
	HALF_ENTER,
	HALF_EXIT,
};

/* What the pairing of syscalls does with an event. */
enum call_use {
	CALL_UNUSED,
	CALL_PAIRED,
	CALL_STRINGS, /* a sys_enter_NAME beside the raw pair */
};

struct route {
	const struct event_desc *desc;
	const struct format *format;
	u32 event;     /* of its plain samples, or NO_EVENT */
	bool narrowed; /* only those of the chosen syscalls */
	bool is_clock; /* its period is nanoseconds */

	/* Of a syscall tracepoint. raw_syscalls has a @number field in place of a @syscall. */
	enum call_half half;
	const struct syscall *syscall;
	const struct field *number, *args, *ret;
	u32 arg_count;
	const struct route *other_half;
	enum call_use call_use;
	bool labels_waits;

	bool starts_span, ends_span;
};

struct session_input {
	char *path;
	struct source *source; /* open and not yet read, or NULL */
	bool can_reopen;
	struct metadata *metadata;
	struct binaries *binaries;
	struct kernel_map *kernel;
	struct formats *formats;
	struct syscall_catalog *catalog;

	struct route *routes; /* by event index */
	const struct route *raw_enter;
	struct words raw_names; /* the calls that it stands in for; none means all */
	VEC(u8) wanted;         /* by syscall_index(): what input_wants_syscall() has found */
	VEC(u8) walked_events;  /* by event: its stacks here are from frame pointers alone */
	u32 calls_event, spans_event, off_cpu_event, wall_event;
};

struct session {
	VEC(struct session_input) inputs;
	VEC(struct event) events;
	struct notices *notices;
	struct stacks *stacks;
	struct intern_table names;
	u32 max_stack;
	bool user_frames;
	bool borrows_source;
	struct words call_patterns; /* none means all */
	struct words pair_keys;
};

#define input_for_each_route(route, input)                                                         \
	for (struct route *route = (input)->routes;                                                \
	     route < (input)->routes + (input)->metadata->events.count; route++)

/* session.c. Give the source back when done with it. */
MUST_CHECK struct error *input_take_source(struct session *session, struct session_input *input,
					   struct source **source);
void input_return_source(struct session *session, struct source *source);
/* The function at an address from a payload of @format, and the distance from its start; or NULL.
 */
const char *session_kernel_function(const struct session *session, const struct format *format,
				    u64 address, u64 *offset);

/* routes.c: finds the syscall tracepoints and their pairs. */
void input_find_routes(struct session_input *input);
/* The route by which @syscall enters the pairing, or NULL if it does not. */
const struct route *input_enter_route(const struct session_input *input,
				      const struct syscall *syscall);
/* Whether @syscall is both recorded and chosen. */
bool input_wants_syscall(const struct session *session, struct session_input *input,
			 const struct syscall *syscall);
/* Sets the syscall, and the arguments or the result, from a sample of @route. */
void route_read_syscall(const struct session_input *input, const struct route *route,
			struct byte_span raw, struct sample *sample);

/* events.c */
MUST_CHECK struct error *session_choose_events(struct session *session,
					       const struct session_options *options);

/* A name equal to @pattern matches too, so that "[unknown]" and "operator*" can be asked for. */
bool name_matches(const char *pattern, const char *name, int fnmatch_flags);
