/* Helpers that the export formats share: the slice, total and title that a job asks for. */
#pragma once

#include "tpprof/export/export.h"

/* The slice of @event that @job asks for. */
struct slice *job_slice(const struct export_job *job, u32 event);
const struct event *job_event(const struct export_job *job, u32 event);
/* "52 calls, 1.23 ms" */
void job_describe_total(const struct export_job *job, const struct slice *slice,
			struct outbuf *out);
/* The user's title, or else the first file's name. For the caller to free. */
char *job_title(const struct export_job *job);
