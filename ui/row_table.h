/* The rows of a text report, each with its call tree. */
#pragma once

#include "tpprof/base/units.h"
#include "tpprof/profile/rows.h"
#include "ui/output.h"

enum call_graph_order {
	GRAPH_DEFAULT, /* as perf: callers first with children, else callees first */
	GRAPH_CALLER,
	GRAPH_CALLEE,
	GRAPH_NONE,
};

struct row_style {
	bool children, counts;
	enum call_graph_order graph;
	double row_limit, branch_limit; /* in percent of the whole */
	u64 rows_max;                   /* or 0 */
};

/* @weight_title heads the column of weights, if they are times or a field's. */
void print_rows(struct output *output, const struct slice *slice, const struct key_list *keys,
		const struct row_style *style, const char *weight_title);
