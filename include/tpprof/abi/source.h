/*
 * Where records come from: the kernel's rings or a file. Running processes, losses and everything
 * else arrive as records, so that what follows a source cannot tell the two apart.
 */
#pragma once

#include "tpprof/abi/metadata.h"

/*
 * Whole records in this machine's byte order: each has a size of at least 8, and its record_span()
 * ends within the batch. They need be neither aligned nor in time order.
 */
struct batch {
	const u8 *data;
	size_t size;
	/*
	 * No later batch has a record older than this. With 0, RECORD_FINISHED_ROUND has perf's
	 * meaning: nothing after it is older than the newest record before the previous one.
	 */
	u64 watermark;
	bool last;   /* nothing follows */
	void *token; /* the source's own */
};

/* Kept up to date by source_next(). */
struct source_health {
	u64 bytes_read, bytes_total; /* for progress; the total is 0 if unknown */
	bool cut;                    /* the recording has no proper end */
	u64 damaged_blocks;
	u64 unknown_features, unknown_attr_tails;
};

struct source;

struct source_ops {
	struct error *(*next)(struct source *source, struct batch *batch);
	void (*release)(struct source *source, const struct batch *batch);
	void (*free)(struct source *source);
};

/* Used from one thread. */
struct source {
	const struct source_ops *ops;
	struct metadata *metadata; /* complete, with every event named, once the source is open */
	bool live;                 /* its processes are on this machine now */
	struct source_health health;
};

/*
 * Fills @batch. A live source waits at most SOURCE_PATIENCE, then gives an empty one. The caller
 * may hold any number of batches, and releases each that is not empty, in any order.
 */
static inline MUST_CHECK struct error *source_next(struct source *source, struct batch *batch)
{
	*batch = (struct batch){ 0 };
	return source->ops->next(source, batch);
}

#define SOURCE_PATIENCE (20 * NSEC_PER_MSEC)

static inline void source_release(struct source *source, const struct batch *batch)
{
	source->ops->release(source, batch);
}

static inline void source_free(struct source *source)
{
	if (source)
		source->ops->free(source);
}
