/* Overlaps the cost of write() with that of making the text. */
#include "write_behind.h"

#include "tpprof/base/file.h"
#include "tpprof/base/thread.h"

struct write_behind {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct outbuf taken; /* the thread's, while it is not empty */
	bool leaving;
};

static void *write_buffers(void *context)
{
	struct write_behind *writer = context;
	struct outbuf *taken = &writer->taken;

	pthread_mutex_lock(&writer->lock);
	while (taken->size || !writer->leaving) {
		int errnum;

		if (!taken->size) {
			pthread_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		pthread_mutex_unlock(&writer->lock);
		errnum = -write_all(taken->fd, taken->data, taken->size);
		pthread_mutex_lock(&writer->lock);
		taken->errnum = taken->errnum ?: errnum;
		taken->size = 0;
		pthread_cond_signal(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

struct write_behind *write_behind_new(int fd)
{
	struct write_behind *writer = mem_new(struct write_behind);

	*writer = (struct write_behind){ .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER,
					 .taken.fd = fd };
	if (!thread_start(&writer->thread, write_buffers, writer))
		return writer;
	free(writer);
	return NULL;
}

void write_behind_free(struct write_behind *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	writer->leaving = true;
	pthread_cond_signal(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	free(writer->taken.data);
	free(writer);
}

int write_behind_wait(struct write_behind *writer)
{
	int errnum;

	pthread_mutex_lock(&writer->lock);
	while (writer->taken.size)
		pthread_cond_wait(&writer->changed, &writer->lock);
	errnum = writer->taken.errnum;
	pthread_mutex_unlock(&writer->lock);
	return errnum;
}

void write_behind_swap(struct write_behind *writer, struct outbuf *out)
{
	struct outbuf *taken = &writer->taken, filled = *out;

	out->errnum = write_behind_wait(writer);
	if (out->errnum)
		return;
	pthread_mutex_lock(&writer->lock);
	out->data = taken->data;
	out->capacity = taken->capacity;
	taken->data = filled.data;
	taken->capacity = filled.capacity;
	taken->size = filled.size;
	pthread_cond_signal(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}
