/* Seeded randomness for property tests: the same on every run and every machine. */
#pragma once

#include "tpprof/base/types.h"

struct dice {
	u64 state;
};

/* SplitMix64. */
static inline u64 roll(struct dice *dice)
{
	u64 value = dice->state += 0x9e3779b97f4a7c15ULL;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

static inline u64 roll_below(struct dice *dice, u64 limit)
{
	return roll(dice) % limit;
}

/* As likely to have few digits as many. */
static inline u64 roll_any_size(struct dice *dice)
{
	u64 shift = roll_below(dice, 64);

	return roll(dice) >> shift;
}

static inline void roll_bytes(struct dice *dice, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((u8 *)bytes)[i] = (u8)roll(dice);
}
