/* What trace prints: a line for each call, or a summary of them all. */
#pragma once

#include "tpprof/kernel/process.h"
#include "tpprof/query/query.h"
#include "ui/call_line.h"

struct trace_options {
	u64 min_time;
	bool selects_by_end; /* so a call that is under way may never be shown */
	bool json;
	bool stacks;
	bool summary;
	bool with_summary;                  /* after the lines */
	u64 max_calls;                      /* or 0 */
	bool signals;                       /* and exits */
	const struct pid_list *pids, *tids; /* if either has any, only their signals and exits */
	enum line_time time;
	struct words paths; /* of -P, in each spelling */
};

/* A sink that prints. The query is set before its first step. */
struct trace_view {
	struct sink sink;
	struct query *query;
	bool saw_call;
	bool is_full; /* it has printed @max_calls */
	/* Optional: after each step of the query. */
	void (*step_done)(struct trace_view *view);
	/* Once, after the last step. */
	void (*finish)(struct trace_view *view, const struct quality *quality);
	void (*free)(struct trace_view *view);
};

/* Both borrow all their arguments. */
struct trace_view *trace_lines_new(struct session *session, const struct trace_options *options,
				   struct notices *notices, struct outbuf *out);
struct trace_view *trace_summary_new(struct session *session, const struct trace_options *options,
				     struct outbuf *out);

/* Whether @call has one of the @paths as its file, behind a descriptor or as an argument. */
bool call_touches(const struct sample *call, const struct words *paths);

static inline bool trace_wants(const struct trace_options *options, const struct sample *call)
{
	return !options->paths.count || call_touches(call, &options->paths);
}

/* The event of paired syscalls, or NULL. */
const struct event *trace_event(const struct session *session);
