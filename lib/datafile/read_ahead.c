/* The thread that reads and decompresses, and the chunks that it recycles. */
#include "lib/datafile/read_ahead.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "tpprof/abi/source.h"
#include "tpprof/base/thread.h"
#include "tpprof/base/units.h"

/* The thread rests at the first and goes on at the second, so that it is woken less often. */
#define CHUNKS_AHEAD_MAX 8
#define CHUNKS_AHEAD_MIN 4

void chunk_clear(struct chunk *chunk)
{
	struct outbuf records = chunk->records;

	vec_for_each(listed, &chunk->build_ids)
		free(listed->path);
	vec_release(&chunk->build_ids);
	error_free(chunk->error);
	records.size = 0;
	*chunk = (struct chunk){ .records = records };
}

void chunk_release(struct chunk *chunk)
{
	chunk_clear(chunk);
	out_release(&chunk->records);
}

void read_ahead_init(struct read_ahead *ahead)
{
	pthread_condattr_t monotonic;

	*ahead = (struct read_ahead){ .stop_fd = eventfd(0, EFD_CLOEXEC),
				      .lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&ahead->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
}

struct chunk *read_ahead_produce(struct read_ahead *ahead)
{
	struct chunk *chunk;

	pthread_mutex_lock(&ahead->lock);
	chunk = ahead->unused;
	ahead->unused = chunk ? chunk->next : NULL;
	pthread_mutex_unlock(&ahead->lock);
	if (!chunk) {
		chunk = mem_new(struct chunk);
		vec_push(&ahead->all, chunk);
	}
	chunk_clear(chunk);
	chunk->error = ahead->producer->fill(ahead->producer, chunk);
	chunk->last |= !!chunk->error;
	chunk->tally = ahead->tally;

	pthread_mutex_lock(&ahead->lock);
	*(ahead->ready ? &ahead->newest->next : &ahead->ready) = chunk;
	ahead->newest = chunk;
	ahead->ready_count++;
	ahead->ended = chunk->last;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	return chunk;
}

static bool wait_for_room(struct read_ahead *ahead)
{
	bool go_on;

	pthread_mutex_lock(&ahead->lock);
	while (!ahead->ended && !ahead->stopping && ahead->ready_count >= CHUNKS_AHEAD_MAX)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	go_on = !ahead->ended && !ahead->stopping;
	pthread_mutex_unlock(&ahead->lock);
	return go_on;
}

static void *run(void *argument)
{
	while (wait_for_room(argument))
		read_ahead_produce(argument);
	return NULL;
}

/* Without a thread, reading just takes turns. */
static void start_thread(struct read_ahead *ahead)
{
	ahead->tried_thread = true;
	if (!ahead->ended && ahead->stop_fd >= 0)
		ahead->has_thread = !thread_start(&ahead->thread, run, ahead);
}

struct chunk *read_ahead_take(struct read_ahead *ahead, bool patient)
{
	struct timespec deadline = monotonic_deadline(SOURCE_PATIENCE);
	struct chunk *chunk;

	if (!ahead->tried_thread)
		start_thread(ahead);
	if (!ahead->has_thread && !ahead->ready)
		read_ahead_produce(ahead);
	pthread_mutex_lock(&ahead->lock);
	while (!ahead->ready)
		if (patient)
			pthread_cond_wait(&ahead->changed, &ahead->lock);
		else if (pthread_cond_timedwait(&ahead->changed, &ahead->lock, &deadline))
			break;
	chunk = ahead->ready;
	if (chunk) {
		ahead->ready = chunk->next;
		if (--ahead->ready_count == CHUNKS_AHEAD_MIN)
			pthread_cond_signal(&ahead->changed);
	}
	pthread_mutex_unlock(&ahead->lock);
	return chunk;
}

void read_ahead_give_back(struct read_ahead *ahead, struct chunk *chunk)
{
	pthread_mutex_lock(&ahead->lock);
	chunk->next = ahead->unused;
	ahead->unused = chunk;
	pthread_mutex_unlock(&ahead->lock);
}

void read_ahead_release(struct read_ahead *ahead)
{
	if (ahead->has_thread) {
		pthread_mutex_lock(&ahead->lock);
		ahead->stopping = true;
		pthread_cond_signal(&ahead->changed);
		pthread_mutex_unlock(&ahead->lock);
		eventfd_write(ahead->stop_fd, 1);
		pthread_join(ahead->thread, NULL);
	}
	if (ahead->producer)
		ahead->producer->free(ahead->producer);
	vec_for_each(chunk, &ahead->all) {
		chunk_release(*chunk);
		free(*chunk);
	}
	vec_release(&ahead->all);
	if (ahead->stop_fd >= 0)
		close(ahead->stop_fd);
}
