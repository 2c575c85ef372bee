/*
 * Durations in log-linear buckets, 32 to a power of two, so a quantile is within 1.6% of the true
 * one. Only the range in use takes memory: 15 KiB at most. Ready when zeroed.
 */
#pragma once

#include "tpprof/base/types.h"

#define OCTAVES 65 /* zero, and each power of two */

struct histogram {
	u64 count, total, min, max; /* exact */
	u64 *buckets;
	u16 first, width;
};

/* For drawing: counts[0] is of zeros, and counts[n] of values from 2^(n-1) up to 2^n. */
struct octaves {
	u64 counts[OCTAVES];
	u64 most;       /* the highest of them */
	int first, end; /* the range that is in use */
};

static inline u64 octave_start(int octave)
{
	return octave >= OCTAVES ? UINT64_MAX : octave > 0 ? (u64)1 << (octave - 1) : 0;
}

void histogram_add(struct histogram *histogram, u64 value);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The nearest-rank quantile; 0 if empty. */
u64 histogram_percentile(const struct histogram *histogram, unsigned percent);
struct octaves histogram_octaves(const struct histogram *histogram);
void histogram_release(struct histogram *histogram);
