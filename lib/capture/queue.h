/*
 * The bounded queue between the drain thread, which writes records and never waits, and the reader.
 * Records are packed into pooled chunks, and a batch is a slice of one: nothing is copied twice.
 */
#pragma once

#include "tpprof/abi/source.h"

/* The order of sacrifice: as the queue fills, it refuses these from the first on. */
enum queue_rank {
	RANK_STACK_BYTES,
	RANK_SAMPLE,
	RANK_SIDEBAND,
	RANK_CLOSING, /* the few records that end a recording; never refused */
	RANK_COUNT,
};

#define QUEUE_SIZE_MIN (2 * MIB)

struct queue *queue_new(size_t size);
/* Frees the batches that are still held too. */
void queue_free(struct queue *queue);

/* For the writer. Room for a record of @size bytes, which it must fill; or NULL. */
void *queue_append(struct queue *queue, size_t size, enum queue_rank rank);
/* Lets the reader see what has been appended. Nothing appended later is older than @watermark. */
void queue_publish(struct queue *queue, u64 watermark);
/* Publishes for the last time. */
void queue_close(struct queue *queue);

/* For the reader, as source_next() and source_release(). It waits at most @patience. */
void queue_take(struct queue *queue, u64 patience, struct batch *batch);
void queue_release(struct queue *queue, const struct batch *batch);
