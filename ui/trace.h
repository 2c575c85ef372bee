/* What trace prints: a line for each call, or a summary of them all. */
#pragma once

#include "tpprof/analysis/scan.h"
#include "ui/call_filter.h"

struct trace_options {
	struct call_filter filter;
	bool json;
	bool stacks;
	bool summary;
};

/* A sink that prints. The scan is set before its first step. */
struct trace_view {
	struct sink sink;
	struct scan *scan;
	/* Optional: after each step of the scan. */
	void (*step_done)(struct trace_view *view);
	/* Once, after the last step. */
	void (*finish)(struct trace_view *view, const struct quality *quality);
	void (*free)(struct trace_view *view);
};

/* Both borrow all their arguments. */
struct trace_view *trace_lines_new(struct dataset *dataset, struct trace_options *options,
				   struct notices *notices, struct outbuf *out);
struct trace_view *trace_summary_new(struct dataset *dataset, struct trace_options *options,
				     struct outbuf *out);

/* The topic of paired syscalls, or NULL. */
const struct topic *trace_topic(const struct dataset *dataset);
