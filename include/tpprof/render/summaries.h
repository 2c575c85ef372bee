/*
 * The tables that sum up one event, such as its syscalls or its threads. Reports in text, JSON and
 * HTML show every table in summaries[], so a new one is an array of columns, a function that gives
 * it rows, and an item in that list.
 */
#pragma once

#include "tpprof/profile/call_table.h"
#include "tpprof/render/table.h"

/* Returns NULL if the slice's event has no such table. @summary may be NULL. */
typedef struct table *summary_builder(enum table_format format, const struct slice *slice,
				      const struct query_summary *summary);

/* Ends in NULL. */
extern summary_builder *const summaries[];

/* Syscalls, pairs or waits, by name. Its context is the struct call_table that holds its rows. */
summary_builder durations_table;
/* Where each thread's time went, under --wall. */
summary_builder threads_table;
