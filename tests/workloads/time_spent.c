/* build: -O1 -g -fno-inline -fno-optimize-sibling-calls */
/* time_spent SCENE: spends time in known ways, and prints what it measured, in nanoseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND 1000000L

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static long long timed_sleep(long milliseconds)
{
	long long started = now(CLOCK_MONOTONIC);

	nanosleep(&(struct timespec){ 0, milliseconds * MILLISECOND }, NULL);
	return now(CLOCK_MONOTONIC) - started;
}

static long long one_long_sleep(void)
{
	return timed_sleep(300);
}

static long long many_short_sleeps(void)
{
	long long total = 0;

	for (int i = 0; i < 50; i++)
		total += timed_sleep(1);
	return total;
}

static void sleeps(void)
{
	long long once = one_long_sleep();

	printf("%lld %lld\n", once, many_short_sleeps());
}

static void compute(long milliseconds)
{
	long long end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MILLISECOND;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

static long long timed_work(void)
{
	long long started = now(CLOCK_MONOTONIC);

	for (int i = 0; i < 5; i++) {
		compute(30);
		timed_sleep(30);
	}
	return now(CLOCK_MONOTONIC) - started;
}

static void *worker(void *unused)
{
	printf("%d %lld\n", gettid(), timed_work());
	return unused;
}

/* Two threads share one CPU, so they preempt each other. */
static void rivals(void)
{
	pthread_t threads[2];
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void write_small(int fd)
{
	for (int i = 0; i < 70; i++)
		(void)!write(fd, "0123456789", 10);
}

static void write_large(int fd)
{
	static const char block[1000];

	for (int i = 0; i < 30; i++)
		(void)!write(fd, block, sizeof(block));
}

static void write_wrongly(void)
{
	for (int i = 0; i < 5; i++)
		(void)!write(-1, "x", 1);
}

static void writes(void)
{
	int fd = open("/dev/null", O_WRONLY);

	write_small(fd);
	write_large(fd);
	prctl(PR_SET_NAME, "a;\033[1m\n\"<b>\xff漢");
	write_wrongly();
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	if (!strcmp(scene, "sleeps"))
		sleeps();
	else if (!strcmp(scene, "rivals"))
		rivals();
	else if (!strcmp(scene, "writes"))
		writes();
	else
		return 2;
	return 0;
}
