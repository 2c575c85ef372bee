/* One or more recordings, or one live source, with all that is worth keeping between scans. */
#pragma once

#include "tpprof/analysis/item.h"
#include "tpprof/base/words.h"

struct dataset;

struct dataset_options {
	/*
	 * -e: names or globs, separated by commas; NULL for all. "syscalls:open" narrows the paired
	 * calls; naming a half, as in "syscalls:sys_enter_open", gives its plain samples.
	 */
	const char *events;
	const char *pair; /* "START,END[,KEY]" */
	bool unpaired;    /* every recorded event is a topic of plain samples, as for script */
	const char *symfs;
	bool debuginfod;
	bool no_inline;
	bool lines;    /* frames have file and line, even with @no_inline */
	u32 max_stack; /* the most frames of a stack; 0 for the default */
};

struct topic_list {
	const struct topic *items;
	u32 count; /* in the order recorded */
};

/* "-" is standard input. @notices is used for as long as the dataset is. */
MUST_CHECK struct error *dataset_open(const struct words *paths,
				      const struct dataset_options *options,
				      struct notices *notices, struct dataset **dataset);
/* Borrows @source, which can be scanned once. */
MUST_CHECK struct error *dataset_from_source(struct source *source,
					     const struct dataset_options *options,
					     struct notices *notices, struct dataset **dataset);
void dataset_free(struct dataset *dataset);

struct topic_list dataset_topics(const struct dataset *dataset);
struct stacks *dataset_stacks(const struct dataset *dataset);
struct notices *dataset_notices(const struct dataset *dataset);
size_t dataset_input_count(const struct dataset *dataset);
const struct metadata *dataset_metadata(const struct dataset *dataset, size_t input);
/* NULL for a live source. */
const char *dataset_path(const struct dataset *dataset, size_t input);
/* False for pipes and live sources. */
bool dataset_can_rescan(const struct dataset *dataset);
/* As format_print(), with kernel addresses named; also for an item kept beyond its scan. */
void dataset_print_payload(const struct dataset *dataset, struct payload payload,
			   struct outbuf *out);
