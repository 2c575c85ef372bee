/* The container in which perf and trace-cmd keep tracepoint formats. */
#pragma once

#include "lib/datafile/description.h"

/* False if there is no tracepoint to describe. */
bool tracing_data_write(struct outbuf *out, const struct metadata *metadata);
/* Keeps the formats that come before any damage, and returns false if there is some. */
bool tracing_data_read(struct description *description, struct cursor data);

/* Maps the ID in each format to its struct format_text. */
void formats_by_id(const struct metadata *metadata, struct map *formats);
/* "system:name" for the caller to free, or NULL. */
char *format_event_name(const struct format_text *format);
