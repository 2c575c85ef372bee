/* Runs a producer on a second thread, a few chunks ahead of whoever takes them. */
#pragma once

#include <pthread.h>

#include "lib/datafile/producer.h"

struct read_ahead {
	struct producer *producer;
	struct read_tally tally; /* the producer's; each chunk has a copy */
	int stop_fd;             /* for inputs that can wait */
	VEC(struct chunk *) all;

	pthread_t thread;
	bool has_thread, tried_thread;
	pthread_mutex_t lock; /* guards what follows */
	pthread_cond_t changed;
	struct chunk *ready, *newest, *unused;
	size_t ready_count;
	bool ended, stopping;
};

void read_ahead_init(struct read_ahead *ahead);
/* Queues one more chunk from this thread, before the first take. */
struct chunk *read_ahead_produce(struct read_ahead *ahead);
/* Unless @patient, NULL if none comes within SOURCE_PATIENCE. Not after the last chunk. */
struct chunk *read_ahead_take(struct read_ahead *ahead, bool patient);
void read_ahead_give_back(struct read_ahead *ahead, struct chunk *chunk);
/* Frees the producer and every chunk, taken or not. */
void read_ahead_release(struct read_ahead *ahead);
