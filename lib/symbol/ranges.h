/* Finds the ranges that contain an address. They may nest and overlap. Ready when zeroed. */
#pragma once

#include "tpprof/base/vec.h"

#define RANGE_NONE UINT32_MAX

struct range {
	u64 start, end;
	u32 value;
	u32 enclosing; /* the nearest earlier range that is still open at @start */
	u64 reach;     /* the highest end along the chain of enclosing ranges */
};

struct ranges {
	VEC(struct range) sorted; /* by start, up to @indexed */
	size_t indexed;
};

/* Empty ranges are dropped. Adding and searching may alternate. */
void ranges_add(struct ranges *ranges, u64 start, u64 end, u32 value);
/* The last range that starts at or before @address, or NULL. Valid until the next addition. */
const struct range *ranges_floor(struct ranges *ranges, u64 address);
/* The ranges that contain @address, latest start first; NULL starts and ends. */
const struct range *ranges_next(struct ranges *ranges, u64 address, const struct range *previous);
/* The highest value among those, or RANGE_NONE. */
u32 ranges_highest(struct ranges *ranges, u64 address);
void ranges_release(struct ranges *ranges);

static inline const struct range *ranges_end(const struct ranges *ranges)
{
	return ranges->sorted.items + ranges->sorted.count;
}
