/* An axis of time, for the timeline and the heat map. Times count from the recording's start. */
#pragma once

#include "tpprof/base/units.h"
#include "tpprof/profile/thread_chart.h"
#include "ui/tui/browser.h"

/* "1.2345 s", with enough digits to tell moments apart that are @step apart. */
struct short_text precise_moment(const struct browser *browser, u64 time, u64 step);
/* Marks round times of @span along all of @pen. */
void draw_time_axis(const struct browser *browser, struct pen pen, struct time_span span);
