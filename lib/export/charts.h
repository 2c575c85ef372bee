/*
 * The HTML page's charts over time: the threads' timeline, and a latency heat map for each syscall.
 * They see the samples as the profile gets them, and go into the page as JSON that charts.js draws.
 */
#pragma once

#include "tpprof/export/export.h"

/* Before @job is read. */
struct page_charts *charts_new(const struct export_job *job, const struct selection *selection);
void charts_free(struct page_charts *charts);

/* Each writes nothing if the slice's event has no such chart. */
void write_timeline(const struct export_job *job, const struct slice *slice, struct outbuf *out);
void write_heat_maps(const struct export_job *job, const struct slice *slice, struct outbuf *out);
