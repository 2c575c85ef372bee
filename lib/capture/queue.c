/*
 * A list of chunks under one lock, which is taken once a pass or a chunk and never for a record.
 *
 * The writer has milliseconds to spare, so it must never wait behind a reader that has lost its
 * CPU. Hence the lock passes on its priority, the memory is mapped beforehand, and the signal is a
 * semaphore: signalling a condition variable can wait for an earlier waiter to run.
 */
#include "queue.h"

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "tpprof/base/units.h"

#define CHUNK_SIZE_MAX (2 * MIB) /* one huge page, so that growing costs one fault */
#define SHARES 16
#define CLOSING_CHUNKS 8 /* beyond the limit: room for a LOST record for each ring */

/* How many shares of the queue each rank may fill. */
static const size_t rank_shares[] = {
	[RANK_STACK_BYTES] = 12,
	[RANK_SAMPLE] = 15,
	[RANK_SIDEBAND] = SHARES,
};

struct queue_chunk {
	struct queue_chunk *next; /* in the queue, or in the pool */
	u8 *data;
	size_t published, taken;
	u64 watermark;  /* holds once all that is published has been taken */
	size_t holders; /* the batches that are out, and the queue itself */
};

struct queue {
	size_t chunk_size;
	size_t chunk_limit[RANK_COUNT];
	atomic_size_t chunks_in_use;
	size_t written; /* in @newest; the writer's own */

	void *mapping;
	size_t mapping_size;
	struct queue_chunk *chunks;

	pthread_mutex_t lock;
	atomic_int reader_waits;             /* a futex, since waking one never blocks */
	struct queue_chunk *oldest, *newest; /* never NULL */
	struct queue_chunk *pool;
	u64 watermark_taken;
	bool closed;
};

/* The one last returned comes first: it is the likeliest to be in the cache. */
static struct queue_chunk *chunk_get(struct queue *queue)
{
	struct queue_chunk *chunk = queue->pool;

	queue->pool = chunk->next;
	*chunk = (struct queue_chunk){ .data = chunk->data, .holders = 1 };
	queue->chunks_in_use++;
	return chunk;
}

static void chunk_put(struct queue *queue, struct queue_chunk *chunk)
{
	if (--chunk->holders)
		return;
	chunk->next = queue->pool;
	queue->pool = chunk;
	queue->chunks_in_use--;
}

/* Pages come as they are first used. False if a limit on address space is in the way. */
static bool map_chunks(struct queue *queue, size_t size)
{
	size_t count;
	u8 *aligned;

	queue->chunk_size = CHUNK_SIZE_MAX;
	while (queue->chunk_size * SHARES > size)
		queue->chunk_size /= 2;
	count = size / queue->chunk_size;
	for (size_t rank = 0; rank < ARRAY_SIZE(rank_shares); rank++)
		queue->chunk_limit[rank] = count * rank_shares[rank] / SHARES;
	count += CLOSING_CHUNKS;
	queue->chunk_limit[RANK_CLOSING] = count;

	queue->mapping_size = (count + 1) * queue->chunk_size;
	queue->mapping = mmap(NULL, queue->mapping_size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (queue->mapping == MAP_FAILED)
		return false;
	madvise(queue->mapping, queue->mapping_size, MADV_HUGEPAGE);
	aligned = (u8 *)queue->mapping + -(uintptr_t)queue->mapping % queue->chunk_size;
	queue->chunks = mem_array(count, sizeof(*queue->chunks));
	while (count--) {
		queue->chunks[count] =
			(struct queue_chunk){ .next = queue->pool,
					      .data = aligned + count * queue->chunk_size };
		queue->pool = &queue->chunks[count];
	}
	return true;
}

struct queue *queue_new(size_t size)
{
	struct queue *queue = mem_new(struct queue);
	pthread_mutexattr_t inheriting;

	/* Under such a limit, most of it is left to the reader. */
	for (size = MAX(size, QUEUE_SIZE_MIN); !map_chunks(queue, size); size /= 8)
		if (size / 8 < QUEUE_SIZE_MIN)
			out_of_memory();
	pthread_mutexattr_init(&inheriting);
	pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(&queue->lock, &inheriting))
		pthread_mutex_init(&queue->lock, NULL);
	pthread_mutexattr_destroy(&inheriting);
	queue->oldest = queue->newest = chunk_get(queue);
	return queue;
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	munmap(queue->mapping, queue->mapping_size);
	free(queue->chunks);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

static void unlock_and_wake(struct queue *queue)
{
	bool wake = queue->reader_waits;

	queue->reader_waits = false;
	pthread_mutex_unlock(&queue->lock);
	if (wake)
		syscall(SYS_futex, &queue->reader_waits, FUTEX_WAKE_PRIVATE, 1);
}

static void start_chunk(struct queue *queue)
{
	struct queue_chunk *full = queue->newest;

	pthread_mutex_lock(&queue->lock);
	full->published = queue->written;
	queue->newest = full->next = chunk_get(queue);
	queue->newest->watermark = full->watermark;
	queue->written = 0;
	unlock_and_wake(queue);
}

void *queue_append(struct queue *queue, size_t size, enum queue_rank rank)
{
	bool fits = size <= queue->chunk_size - queue->written;
	size_t in_use = atomic_load_explicit(&queue->chunks_in_use, memory_order_relaxed);

	if (unlikely(in_use + !fits > queue->chunk_limit[rank]))
		return NULL;
	if (unlikely(!fits))
		start_chunk(queue);
	queue->written += size;
	return queue->newest->data + queue->written - size;
}

void queue_publish(struct queue *queue, u64 watermark)
{
	pthread_mutex_lock(&queue->lock);
	queue->newest->published = queue->written;
	queue->newest->watermark = watermark;
	unlock_and_wake(queue);
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->newest->published = queue->written;
	queue->closed = true;
	unlock_and_wake(queue);
}

/* Drops the chunks that have nothing more to give. True if there is then something to tell. */
static bool has_news(struct queue *queue)
{
	struct queue_chunk *chunk = queue->oldest;

	while (chunk->next && chunk->taken == chunk->published) {
		queue->oldest = chunk->next;
		chunk_put(queue, chunk);
		chunk = queue->oldest;
	}
	return chunk->taken < chunk->published || chunk->watermark > queue->watermark_taken ||
	       queue->closed;
}

void queue_take(struct queue *queue, u64 patience, struct batch *batch)
{
	struct timespec deadline = monotonic_deadline(patience);
	struct queue_chunk *chunk;
	bool timed_out = false;

	pthread_mutex_lock(&queue->lock);
	while (!has_news(queue) && !timed_out) {
		queue->reader_waits = true;
		pthread_mutex_unlock(&queue->lock);
		timed_out = syscall(SYS_futex, &queue->reader_waits, FUTEX_WAIT_BITSET_PRIVATE, 1,
				    &deadline, NULL, FUTEX_BITSET_MATCH_ANY) &&
			    errno != EAGAIN;
		pthread_mutex_lock(&queue->lock);
	}
	queue->reader_waits = false;
	chunk = queue->oldest;
	*batch = (struct batch){
		.data = chunk->data + chunk->taken,
		.size = chunk->published - chunk->taken,
		.watermark = chunk->watermark,
		.last = queue->closed && !chunk->next,
		.token = chunk,
	};
	chunk->holders += batch->size != 0;
	chunk->taken = chunk->published;
	queue->watermark_taken = chunk->watermark;
	pthread_mutex_unlock(&queue->lock);
}

void queue_release(struct queue *queue, const struct batch *batch)
{
	if (!batch->size)
		return;
	pthread_mutex_lock(&queue->lock);
	chunk_put(queue, batch->token);
	pthread_mutex_unlock(&queue->lock);
}
