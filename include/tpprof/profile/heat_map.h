/*
 * A latency heat map counts intervals by when they began and how long they took. It shows what a
 * histogram cannot: that the slow calls came in one burst, or come every second.
 *
 * There is one map for each syscall, and all share an axis of time. Its bins widen as the recording
 * grows, so memory does not depend on the number of calls.
 */
#pragma once

#include "tpprof/base/map.h"
#include "tpprof/interval/sample.h"

/* Durations fall in bands, equally many for each power of ten. The last has no upper end. */
#define HEAT_BANDS_A_DECADE 12
#define HEAT_BANDS (13 * HEAT_BANDS_A_DECADE)

struct heat_map {
	u32 *bands[HEAT_BANDS]; /* each NULL, or a count for each bin */
};

/* Ready when zeroed. */
struct heat_maps {
	struct map by_syscall;
	u64 start, bin_width;
	u32 bins_used;
};

/* Ignores a sample that has no measured duration. */
void heat_maps_add(struct heat_maps *maps, const struct sample *sample);
/* Makes the axis reach @time, though nothing began then. */
void heat_maps_reach(struct heat_maps *maps, u64 time);
void heat_maps_release(struct heat_maps *maps);

/* One map in cells of a size that can be drawn. Row 0 has the shortest durations. */
struct heat_grid {
	const struct heat_maps *maps;
	u32 columns, rows;
	u32 first_band, bands_a_row;
	u64 *counts; /* row after row */
	double densest;
};

/* @syscall is as in struct call_row. The grid has no rows if there were no such intervals. */
struct heat_grid heat_grid_of(const struct heat_maps *maps, const struct syscall *syscall,
			      u32 columns_max, u32 rows_max);
void heat_grid_release(struct heat_grid *grid);

/* Where a column and a row begin. Both go up to one past the last. */
u64 heat_column_time(const struct heat_grid *grid, u32 column);
u64 heat_row_duration(const struct heat_grid *grid, u32 row);
/* The count at the hot end of the scale. */
u64 heat_hottest(const struct heat_grid *grid, u32 shades);
/* How hot to draw a cell that is not empty, from 0 to @shades - 1, on a logarithmic scale. */
u32 heat_shade(const struct heat_grid *grid, u32 column, u32 row, u32 shades);

static inline u64 heat_count(const struct heat_grid *grid, u32 column, u32 row)
{
	return grid->counts[(size_t)row * grid->columns + column];
}
