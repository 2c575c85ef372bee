/* What helps to read a count: a ratio beside it, or the reason for a surprising zero. */
#pragma once

#include "tpprof/capture/tally.h"

struct metric {
	double value;
	const char *unit; /* NULL if there is no metric */
};

/* The events that others are divided by, found once for all the rows of a place. */
#define METRIC_BASES 32

struct metric_bases {
	const struct tally *tally;
	const struct tally_place *place;
	size_t events[METRIC_BASES];
	size_t count;
};

struct metric_bases metric_bases_of(const struct tally *tally, const struct tally_place *place);
struct metric metric_of(const struct metric_bases *bases, size_t event);

/* Adds a notice for each event that was asked for by name and is zero for a known reason. */
void explain_zeros(const struct tally *tally, struct notices *notices);
/* The same for one syscall that was never made. */
void explain_absent_syscall(const char *name, struct notices *notices);
/* Adds a notice if probes fired so often that they slowed the target. */
void explain_cost_of_probes(const struct tally *tally, struct notices *notices);
