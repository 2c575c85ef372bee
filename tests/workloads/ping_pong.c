/* Two processes on one CPU wake each other ROUNDS times. Prints the nanoseconds of one switch. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	int ping[2], pong[2];
	long long start;
	cpu_set_t one;
	char byte = 0;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (rounds < 1 || sched_setaffinity(0, sizeof(one), &one) || pipe(ping) || pipe(pong))
		return 1;
	if (!fork()) {
		close(ping[1]);
		while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
			;
		return 0;
	}
	start = now();
	for (long i = 0; i < rounds; i++)
		if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
			return 1;
	printf("%lld\n", (now() - start) / (2 * rounds));
	close(ping[1]);
	wait(NULL);
	return 0;
}
