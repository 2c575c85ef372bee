/*
 * Writes a finished profile as a flame graph, an HTML page or pprof. The caller describes what it
 * wants in an export_job. man/tpprof-export.1 describes the formats.
 */
#pragma once

#include "tpprof/profile/named_stacks.h"

/* A finished query, and how to show it. */
struct export_job {
	struct profile *profile;
	const struct query_summary *summary;
	struct quality quality;
	struct weight weight;
	struct stack_shape shape; /* for pprof, its keys are the labels */
	u32 event;                /* for the formats that hold only one */
	const char *title;        /* or NULL */
	char *selection;          /* the options that narrowed the query, as text; or NULL */
	bool narrowed_in_time;
	u64 frames_max;             /* of flame graphs; 0 for no limit */
	const struct words *labels; /* "KEY=VALUE", for every sample of pprof */
	struct notices *notices;
	bool is_for_html; /* so that job_open() makes @charts */
	struct page_charts *charts;
};

/* Opens its profile, without reading yet. Release @job even after an error. */
MUST_CHECK struct error *job_open(struct export_job *job, struct session *session,
				  const struct profile_request *request);
/* Completes its profile, summary and quality. */
MUST_CHECK struct error *job_read(struct export_job *job);
void job_release(struct export_job *job);

/* False if @event lacks the weight that was asked for, and so keeps its own. */
bool job_has_weight(const struct export_job *job, u32 event);

void export_svg(const struct export_job *job, struct outbuf *out);
/* Holds every event. */
void export_html(const struct export_job *job, struct outbuf *out);
MUST_CHECK struct error *export_pprof(const struct export_job *job, struct outbuf *out);

/* One differential flame graph. The jobs differ only in profile, summary, quality and event. */
void export_diff_svg(const struct export_job jobs[SIDES], struct outbuf *out);
