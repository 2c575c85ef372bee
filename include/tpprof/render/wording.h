/* Weights, changes and findings in words, so that reports, exports and the browser agree. */
#pragma once

#include "tpprof/base/units.h"
#include "tpprof/profile/diff.h"

#define EXPORT_IS_EMPTY "the export is empty: no samples were recorded or selected"

/* "samples", "calls", "waits" */
const char *event_noun(const struct event *event, u64 count);
/* The same for those that have a duration: under --wall, "waits". */
const char *duration_noun(const struct event *event, u64 count);
/* As weight_for_event(), but by default a clock's period is shown as the time that it is. */
enum weight_kind weight_to_show(struct session *session, const struct weight *weight, u32 event);
/* Whether the weights are nanoseconds, as the period of a clock also is. */
bool weight_is_time(const struct slice *slice);
bool weight_is_bytes(const struct slice *slice);
/* "ENOENT"; or, for an errno without a name, its number, which is kept in @room. */
const char *errno_word(int errnum, struct short_text *room);
/* "1.23 ms" or "1,234" */
struct short_text format_weight(enum weight_kind kind, u64 weight);
/* "+1.23 ms", "-1,234" or "0" */
struct short_text format_change(enum weight_kind kind, const struct amount *amount);
/* "+12.5%", "new" or "gone" */
struct short_text format_growth(const struct amount *amount);
/* "1.20 ms -> 1.50 ms (+300 us, +25.0%)" */
void describe_change(struct outbuf *out, enum weight_kind kind, const struct amount *amount);
/* "3 parked threads, 4.5 s (60.0%): worker x2 in futex, sh in wait4". The names are untrusted. */
void describe_parked(const struct slice *slice, struct outbuf *out);
/* Writes a JSON member for each key, with its value in @values. */
void write_keys_json(struct outbuf *out, const struct key_list *keys, const struct datum *values);
/* Adds a line such as "12 events lost" for each finding. */
void describe_quality(const struct quality *quality, struct words *lines);
/* Explains the unpaired events that are no fault, which quality_findings() leaves out. */
struct finding expected_unpaired_finding(const struct quality *quality);
