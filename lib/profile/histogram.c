/* Log-linear histograms. While all values are equal, there are no buckets. */
#include "tpprof/profile/histogram.h"

#include "tpprof/base/mem.h"

#define SUB_BITS 5
#define SUB_BUCKETS (1U << SUB_BITS)

static u32 bucket_of(u64 value)
{
	u32 shift = value < SUB_BUCKETS ? 0 : 63 - (u32)__builtin_clzll(value) - SUB_BITS;

	return shift * SUB_BUCKETS + (u32)(value >> shift);
}

static u64 bucket_middle(u32 bucket)
{
	u32 shift = bucket < SUB_BUCKETS ? 0 : bucket / SUB_BUCKETS - 1;

	return ((u64)(bucket - shift * SUB_BUCKETS) << shift) + ((u64)1 << shift) / 2;
}

/* Gives @histogram buckets for the values from @min to @max, which include its own. */
static void cover(struct histogram *histogram, u64 min, u64 max)
{
	u32 first = bucket_of(min), width = bucket_of(max) + 1 - first;
	u64 *buckets;

	if (histogram->buckets && first == histogram->first && width == histogram->width)
		return;
	buckets = mem_array(width, sizeof(u64));
	if (histogram->buckets)
		memcpy(buckets + (histogram->first - first), histogram->buckets,
		       histogram->width * sizeof(u64));
	else if (histogram->count)
		buckets[bucket_of(histogram->min) - first] = histogram->count;
	free(histogram->buckets);
	histogram->buckets = buckets;
	histogram->first = (u16)first;
	histogram->width = (u16)width;
}

static void widen(struct histogram *histogram, u64 min, u64 max)
{
	if (histogram->count) {
		min = MIN(min, histogram->min);
		max = MAX(max, histogram->max);
	}
	if (min != max)
		cover(histogram, min, max);
	histogram->min = min;
	histogram->max = max;
}

void histogram_add(struct histogram *histogram, u64 value)
{
	if (!histogram->count || value < histogram->min || value > histogram->max)
		widen(histogram, value, value);
	if (histogram->buckets)
		histogram->buckets[bucket_of(value) - histogram->first]++;
	histogram->count++;
	histogram->total += value;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	widen(into, from->min, from->max);
	for (u32 i = 0; into->buckets && from->buckets && i < from->width; i++)
		into->buckets[from->first + i - into->first] += from->buckets[i];
	if (into->buckets && !from->buckets)
		into->buckets[bucket_of(from->min) - into->first] += from->count;
	into->count += from->count;
	into->total += from->total;
}

u64 histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	u64 rank = MAX((histogram->count * percent + 99) / 100, 1), seen = 0;

	if (rank == 1 || rank >= histogram->count)
		return rank >= histogram->count ? histogram->max : histogram->min;
	for (u32 i = 0; i < histogram->width; i++) {
		u64 middle = bucket_middle(histogram->first + i);

		seen += histogram->buckets[i];
		if (seen >= rank)
			return MIN(MAX(middle, histogram->min), histogram->max);
	}
	return histogram->max;
}

static u32 octave_of(u64 value)
{
	return value ? 64 - (u32)__builtin_clzll(value) : 0;
}

struct octaves histogram_octaves(const struct histogram *histogram)
{
	struct octaves octaves = { 0 };

	if (!histogram->buckets)
		octaves.counts[octave_of(histogram->min)] = histogram->count;
	for (u32 i = 0; histogram->buckets && i < histogram->width; i++)
		octaves.counts[octave_of(bucket_middle(histogram->first + i))] +=
			histogram->buckets[i];
	for (int i = 0; i < OCTAVES; i++) {
		if (!octaves.counts[i])
			continue;
		octaves.first = octaves.most ? octaves.first : i;
		octaves.end = i + 1;
		octaves.most = MAX(octaves.most, octaves.counts[i]);
	}
	return octaves;
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->buckets);
	*histogram = (struct histogram){ 0 };
}
