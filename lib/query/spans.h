/* --pair: the time from one event to another. */
#pragma once

#include "lib/query/pass.h"
#include "tpprof/query/value.h"

struct spans {
	struct pass *pass;
	struct value_reader keys[2][PAIR_KEYS_MAX]; /* at the start, and at the end */
	size_t key_count;
	struct map open; /* the hash of the keys, to the spans that wait for it, oldest first */
	bool filtered[2];
	u64 ended; /* spans that met their end */
};

/* Release @spans even after an error. */
MUST_CHECK struct error *spans_init(struct spans *spans, struct pass *pass);
void spans_release(struct spans *spans);

void spans_sample(struct spans *spans, const struct route *route,
		  const struct replay_record *record);
void spans_record(struct spans *spans, const struct replay_record *record);
/* The recording ends at @time. */
void spans_stop(struct spans *spans, u64 time);
void spans_carry_stacks(struct spans *spans);
