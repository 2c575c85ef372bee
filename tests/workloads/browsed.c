/* build: -O1 -g -fno-inline -fno-optimize-sibling-calls */
/*
 * A program with something for each view of the browser. Main's thread opens one file and misses
 * seven, sleeps twenty times briefly and once for long, and calls getppid 3,000 times from two
 * places. A second thread with an awkward name calls getuid 50 times.
 *
 * "browsed spin" only computes. "browsed serve" makes N calls for each line "gN" (getppid) or
 * "uN" (getuid) of the FIFO that follows, and answers with text that would wreck a screen.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static void try_path(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd >= 0)
		close(fd);
}

static void load_config(void)
{
	char path[32];

	for (int i = 0; i < 7; i++) {
		snprintf(path, sizeof(path), "/missing/config%d", i);
		try_path(path);
	}
	try_path("/dev/null");
}

static void nap(long milliseconds)
{
	nanosleep(&(struct timespec){ .tv_nsec = milliseconds * 1000000 }, NULL);
}

static void short_naps(void)
{
	for (int i = 0; i < 20; i++)
		nap(1);
}

static void long_nap(void)
{
	nap(700); /* the slow line */
}

static void ask_parent(int times)
{
	while (times--)
		getppid();
}

static void ask_user(int times)
{
	while (times--)
		getuid();
}

static void seldom(void)
{
	ask_parent(900);
}

static void often(void)
{
	ask_parent(1400); /* two thirds */
	ask_parent(700);  /* one third */
}

static void *worker(void *unused)
{
	prctl(PR_SET_NAME, "\033[2J漢字\n");
	ask_user(50);
	return unused;
}

static int spin(void)
{
	volatile unsigned long sum = 0;

	while (clock() < CLOCKS_PER_SEC / 10)
		for (int i = 0; i < 1000000; i++)
			sum += i;
	return !sum;
}

static int serve(const char *path)
{
	FILE *orders = fopen(path, "r");
	char line[32];

	while (orders && fgets(line, sizeof(line), orders)) {
		(*line == 'g' ? ask_parent : ask_user)(atoi(line + 1));
		fprintf(stderr, "\033[2J\033[Hserved %s", line);
	}
	return 3;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1)
		return strcmp(argv[1], "spin") ? serve(argv[2]) : spin();
	load_config();
	short_naps();
	seldom();
	long_nap();
	often();
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	return 0;
}
