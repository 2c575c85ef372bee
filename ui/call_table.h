/* The syscall summary of report and trace -s. */
#pragma once

#include "tpprof/profile/call_table.h"

/* A line a syscall, with its errors by errno, and a total. */
void print_call_table(struct outbuf *out, const struct call_table *table);
/* A log histogram of the row's durations. */
void print_call_histogram(struct outbuf *out, const struct call_row *row);
/* The array under "syscalls". */
void print_call_table_json(struct outbuf *out, const struct call_table *table);
