/* build: -O1 -g -fno-inline -fno-optimize-sibling-calls */
/*
 * Threads with one role each. The "producer" computes and sleeps in turn while it holds a lock, and
 * hands each of ten items through a pipe to the "consumer". "locked" waits for that lock all along,
 * three "spare" threads wait for work that never comes, and "main" waits for the others to end.
 */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define ITEMS 10
#define SPARES 3
#define MILLISECOND 1000000L

static pthread_mutex_t busy_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int items[2];

static long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static void compute(long milliseconds)
{
	for (long end = cpu_time() + milliseconds * MILLISECOND; cpu_time() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

static void *wait_for_work(void *unused)
{
	prctl(PR_SET_NAME, "spare");
	pthread_mutex_lock(&spare_lock);
	while (!pthread_cond_wait(&never, &spare_lock))
		continue;
	return unused;
}

static void *take_turn(void *unused)
{
	prctl(PR_SET_NAME, "locked");
	pthread_mutex_lock(&busy_lock);
	pthread_mutex_unlock(&busy_lock);
	return unused;
}

static void *consume(void *unused)
{
	char item;

	prctl(PR_SET_NAME, "consumer");
	while (read(items[0], &item, 1) == 1)
		compute(5);
	return unused;
}

static void *produce(void *unused)
{
	pthread_t locked;

	prctl(PR_SET_NAME, "producer");
	pthread_mutex_lock(&busy_lock);
	pthread_create(&locked, NULL, take_turn, NULL);
	for (int i = 0; i < ITEMS; i++) {
		compute(10);
		nanosleep(&(struct timespec){ 0, 40 * MILLISECOND }, NULL);
		if (write(items[1], "x", 1) != 1)
			_exit(1);
	}
	pthread_mutex_unlock(&busy_lock);
	close(items[1]);
	pthread_join(locked, NULL);
	return unused;
}

int main(void)
{
	pthread_t spare, producer, consumer;

	if (pipe(items))
		return 1;
	prctl(PR_SET_NAME, "main");
	for (int i = 0; i < SPARES; i++)
		pthread_create(&spare, NULL, wait_for_work, NULL);
	pthread_create(&consumer, NULL, consume, NULL);
	pthread_create(&producer, NULL, produce, NULL);
	pthread_join(producer, NULL);
	pthread_join(consumer, NULL);
	return 0;
}
