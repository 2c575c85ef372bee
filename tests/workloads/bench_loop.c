/* build: -O2 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls */
/*
 * bench_loop CALLS STACKS: calls getppid() CALLS times, from STACKS distinct stacks in a scattered
 * order. Prints the loop's elapsed time and the process's CPU time, in nanoseconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WAYS 4
#define LARGE_PRIME 2654435761UL

/* Each digit of @path, in base WAYS, chooses one frame. */
typedef void step(unsigned long path, int depth);

static step *const steps[WAYS];
static volatile int last_step;

/* The store keeps the compiler from merging the four into one. */
#define DEFINE_STEP(number)                                                                        \
	static __attribute__((noinline)) void step_##number(unsigned long path, int depth)         \
	{                                                                                          \
		last_step = number;                                                                \
		if (depth > 1)                                                                     \
			steps[path % WAYS](path / WAYS, depth - 1);                                \
		else                                                                               \
			getppid();                                                                 \
	}

DEFINE_STEP(0)
DEFINE_STEP(1)
DEFINE_STEP(2)
DEFINE_STEP(3)

static step *const steps[WAYS] = { step_0, step_1, step_2, step_3 };

static long long nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
	unsigned long calls, stacks;
	long long started;
	int depth = 1;

	if (argc != 3 || !(stacks = strtoul(argv[2], NULL, 0)))
		return 2;
	calls = strtoul(argv[1], NULL, 0);
	/* A frame-pointer walk misses the innermost step, so that one is extra. */
	for (unsigned long reach = 1; reach < stacks; reach *= WAYS)
		depth++;
	started = nanoseconds(CLOCK_MONOTONIC);
	for (unsigned long i = 0; i < calls; i++) {
		unsigned long path = i * LARGE_PRIME % stacks;

		steps[path % WAYS](path / WAYS, depth);
	}
	printf("%lld %lld\n", nanoseconds(CLOCK_MONOTONIC) - started,
	       nanoseconds(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
