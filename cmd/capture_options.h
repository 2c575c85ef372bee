/* What the commands that read live rings share: their options, and stopping on a signal. */
#pragma once

#include "cmd/command.h"
#include "tpprof/capture/live.h"

/* Ready when zeroed. */
struct capture_settings {
	struct capture_options options;
	struct event_list events;
	struct target target;
	bool verbose;
};

/* Events, stacks, rings and the target: a group for a struct capture_settings. */
extern const struct option capture_option_group[];
/* The part of that which sizes the rings and the queue: a group for a struct capture_options. */
extern const struct option buffer_options[];
/* The same for --runtimes and --no-runtimes. */
extern const struct option runtime_options[];

/* What only a file can use, such as -d: a group for a struct capture_settings. */
extern const struct option sample_options[];

/* The callback of --call-graph, for a struct capture_options. */
MUST_CHECK struct error *set_call_graph(void *field, const char *value);

/* Completes settings->options, with the operands as the command, and opens the live source. */
MUST_CHECK struct error *capture_open(struct capture_settings *settings,
				      struct invocation *invocation, struct source **source);
/* After source_free(). */
/* As -e does. @field is a struct capture_settings. */
MUST_CHECK struct error *capture_add_events(void *field, const char *value);
void capture_settings_release(struct capture_settings *settings);

/* Makes SIGINT, SIGTERM and SIGHUP stop @source. Call it with NULL before freeing that. */
void capture_stop_on_signals(struct source *source);
/* The callback of --args, for a struct capture_options. */
MUST_CHECK struct error *capture_set_args(void *field, const char *value);
