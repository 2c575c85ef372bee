/* Choosing and labelling the ticks. */
#include "ui/tui/axis.h"

#include <stdio.h>

#include "tpprof/base/escape.h"

static struct short_text moment_in_unit_of(u64 offset, u64 largest, u64 step)
{
	u64 unit = largest >= NSEC_PER_SEC    ? NSEC_PER_SEC
		   : largest >= NSEC_PER_MSEC ? NSEC_PER_MSEC
					      : NSEC_PER_USEC;
	struct short_text result;
	int decimals = 0;

	for (u64 digit = unit; digit > MAX(step, 1); digit /= 10)
		decimals++;
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals,
		 (double)offset / (double)unit,
		 unit == NSEC_PER_SEC    ? "s"
		 : unit == NSEC_PER_MSEC ? "ms"
					 : "us");
	return result;
}

static u64 offset_of(const struct browser *browser, u64 time)
{
	return time - MIN(browser->origin, time);
}

struct short_text precise_moment(const struct browser *browser, u64 time, u64 step)
{
	return moment_in_unit_of(offset_of(browser, time), offset_of(browser, time), step);
}

/* The least of 1, 2, 5, 10, 20 and so on that leaves room for the labels. */
static u64 choose_step(u64 last, double column_length)
{
	static const u64 multiples[] = { 1, 2, 5 };

	for (u64 power = 1; power <= UINT64_MAX / 100; power *= 10) {
		for (size_t i = 0; i < ARRAY_SIZE(multiples); i++) {
			u64 step = power * multiples[i];
			size_t width = strlen(moment_in_unit_of(last, last, step).text) + 3;

			if ((double)step >= (double)width * column_length)
				return step;
		}
	}
	return UINT64_MAX;
}

void draw_time_axis(const struct browser *browser, struct pen pen, struct time_span span)
{
	u64 first = offset_of(browser, span.from), last = offset_of(browser, span.until);
	double column_length = (double)span_length(span) / MAX(pen_room(&pen), 1);
	u64 step = choose_step(last, column_length);

	for (u64 tick = first / step + !!(first % step); first < last && tick <= last / step;
	     tick++) {
		struct short_text label = moment_in_unit_of(tick * step, last, step);
		struct pen rest = pen;

		pen_take(&rest, (int)((double)(browser->origin + tick * step - span.from) /
				      column_length));
		if (pen_room(&rest) > (int)strlen(label.text))
			pen_printf(&rest, STYLE_DIM, "▏%s", label.text);
	}
}
