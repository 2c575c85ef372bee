/* stat's results: as a table, as perf's CSV, or as a JSON object a line. */
#pragma once

#include "tpprof/capture/tally.h"
#include "ui/output.h"

enum count_format {
	COUNTS_TEXT,
	COUNTS_CSV,
	COUNTS_JSON,
};

struct count_table {
	struct output *output;
	const struct tally *tally;
	enum count_format format;
	const char *separator; /* for CSV */
	const char *subject;   /* what was measured */
	bool repeated;         /* show the spread over the runs */
	bool plain_numbers;    /* no commas in text */
	bool hides_idle;       /* no rows for a place in which nothing was counted */
	bool clears_screen;    /* before each interval */
	bool marks_summary;    /* in CSV, totals have a word where intervals have their time */
	VEC(u64) run_times;    /* to list under the counts; or none */
	/* To be carried inside a machine format whose stream they would share; or NULL. */
	struct notices *notices;

	bool has_heading;
};

void count_table_print(struct count_table *table);
/* The same for one of -I's intervals. */
void count_table_print_interval(struct count_table *table, u64 since_start);
