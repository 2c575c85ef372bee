/*
 * The flat export, for loading into a database: a JSON object a line, one for each sample or
 * interval. Every line stands alone, with its host, its time of day, its keys and its whole stack.
 */
#pragma once

#include "tpprof/query/query.h"

struct flat_writer;

/* @by names the keys besides those that every line has, or is NULL. @labels are "KEY=VALUE". */
MUST_CHECK struct error *flat_writer_new(struct session *session, const char *by,
					 const struct words *labels, struct outbuf *out,
					 struct flat_writer **writer);
void flat_writer_free(struct flat_writer *writer);
/* The sink for the query that will be stored at @query before its first step. */
struct sink *flat_writer_sink(struct flat_writer *writer, struct query *const *query);
