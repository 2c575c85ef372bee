/* What trace prints: a line for each call, or a summary of them all. */
#pragma once

#include "tpprof/query/query.h"
#include "ui/call_filter.h"

struct trace_options {
	struct call_filter filter;
	bool json;
	bool stacks;
	bool summary;
};

/* A sink that prints. The query is set before its first step. */
struct trace_view {
	struct sink sink;
	struct query *query;
	/* Optional: after each step of the query. */
	void (*step_done)(struct trace_view *view);
	/* Once, after the last step. */
	void (*finish)(struct trace_view *view, const struct quality *quality);
	void (*free)(struct trace_view *view);
};

/* Both borrow all their arguments. */
struct trace_view *trace_lines_new(struct session *session, struct trace_options *options,
				   struct notices *notices, struct outbuf *out);
struct trace_view *trace_summary_new(struct session *session, struct trace_options *options,
				     struct outbuf *out);

/* The event of paired syscalls, or NULL. */
const struct event *trace_event(const struct session *session);
