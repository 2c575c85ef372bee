/* Drawing a log histogram. */
#include "ui/tui/chart.h"

#include <stdio.h>

#include "ui/tui/labels.h"

#define COLUMN_WIDTH_MAX 9
#define TICK_WIDTH 7
#define COUNT_WIDTH_MIN 4

/* "512ns", "4us": an axis needs no more digits. */
static struct short_text tick_text(int octave)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)octave_start(octave);
	struct short_text result;
	size_t unit = 0;

	for (; value >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.0f%s", value, units[unit]);
	return result;
}

static void draw_column(struct grid *grid, struct box box, u64 count, u64 most)
{
	/* The rare slow call is what people look for, so even one shows. */
	int eighths = MAX((int)(fraction(count, most) * 8 * (box.height - 1) + 0.5), 1);
	int row = box.height - 1;
	struct pen pen;

	for (; eighths > 0; eighths -= 8) {
		pen = pen_at(grid, box, row--);
		pen_repeat(&pen, STYLE_ACCENT, column_glyph(eighths), box.width);
	}
	pen = pen_at(grid, box, row);
	if (box.width >= COUNT_WIDTH_MIN || (int)strlen(format_count(count).text) <= box.width)
		pen_text(&pen, STYLE_PLAIN,
			 count_text(count, MAX(box.width, COUNT_WIDTH_MIN)).text);
}

void draw_chart(struct grid *grid, struct box box, const struct histogram *histogram)
{
	struct pen axis = pen_at(grid, box_take_bottom(&box, 1), 0);
	struct octaves octaves = histogram_octaves(histogram);
	int first = octaves.first, last = octaves.end - 1;
	int width = MAX(MIN(box.width / MAX(octaves.end - first, 1), COLUMN_WIDTH_MAX), 1);
	int stride = (TICK_WIDTH + width - 1) / width;

	for (int octave = first; octave <= last; octave++) {
		struct box column = { box.x + (octave - first) * width, box.y, width - (width > 1),
				      box.height };

		if (octaves.counts[octave])
			draw_column(grid, column, octaves.counts[octave], octaves.most);
	}
	for (int octave = first; octave <= last + 1 && pen_room(&axis) >= TICK_WIDTH - 1;
	     octave += stride) {
		struct pen tick = pen_take(&axis, stride * width);

		pen_printf(&tick, STYLE_DIM, "▏%s", tick_text(MIN(octave, OCTAVES - 1)).text);
	}
}
