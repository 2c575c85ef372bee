/* What export and diff share: a session scanned to its end, and checks of their options. */
#pragma once

#include "cmd/select.h"
#include "tpprof/export/export.h"

/* Keeps a flame graph to a megabyte or two, which opens at once. */
#define FLAME_FRAMES_DEFAULT 50000
#define LIMIT_UNSET UINT64_MAX

/* Ready when zeroed. */
struct survey {
	struct export_job job;
	struct query *query;
	char *selection;
};

/* Refuses a bad weight, key or selection without reading on. @weight may be NULL. */
MUST_CHECK struct error *survey_prepare(struct survey *survey, struct session *session,
					const struct select_settings *select, const char *weight,
					const struct key_list *keys);
/* Completes the profile, summary and quality of survey->job. */
MUST_CHECK struct error *survey_run(struct survey *survey);
/* Frees the profile, and the stacks of its session. The summary and the quality stay. */
void survey_drop_profile(struct survey *survey);
void survey_release(struct survey *survey);

/* Of --limit, for a flame graph. */
MUST_CHECK struct error *check_frame_limit(u64 limit);
/* In any letter case. @path may be NULL. */
bool has_extension(const char *path, const char *extension);
