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

enum call_graph_shape {
	SHAPE_TREE,
	SHAPE_FRACTAL, /* a tree whose shares are of the branch above */
	SHAPE_FLAT,    /* each whole chain, a line a function */
	SHAPE_FOLDED,  /* each whole chain on one line */
};

/* A column of numbers. */
enum row_field {
	FIELD_CHILDREN,
	FIELD_OVERHEAD,
	FIELD_SAMPLES,
	FIELD_PERIOD,
	FIELD_KINDS,
};

struct row_style {
	bool children, counts;
	enum call_graph_order graph;
	double row_limit, branch_limit; /* in percent of the whole */
	u64 rows_max;                   /* or 0 */

	enum call_graph_shape shape;
	enum row_field chain_value; /* what stands before a whole chain; by default its share */
	bool periods;               /* add a column of weights */
	bool has_fields;            /* these take the place of the usual numbers */
	enum row_field fields[FIELD_KINDS];
	u32 field_count;
	const char *separator; /* or NULL */
	bool nested, quiet;
};

/* @weight_title heads the column of weights, if they are times or a field's. */
void print_rows(struct output *output, const struct slice *slice, const struct key_list *keys,
		const struct row_style *style, const char *weight_title);
