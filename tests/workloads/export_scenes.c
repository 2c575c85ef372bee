/* build: -O1 -g */
/*
 * Known calls from known places, for export and diff.
 *
 *	calls A B	getppid A times from first_caller, and B times through an inlined function
 *			from second_caller; getuid 5 times in the thread "helper"; chdir failing 3
 *			times; and one sleep of 20 ms
 *	branches N	getppid once from each of 2^N distinct stacks, then 100 times from
 *first_caller busy		40 ms of CPU time and a sleep of 20 ms, three times over hostile
 *NAME...	getppid and a failing chdir in a thread, and with a path, of each name
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
#define MILLISECOND 1000000L

FRAME void first_caller(int calls)
{
	while (calls--)
		getppid();
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
	getppid(); /* the inlined call */
}

FRAME void second_caller(int calls)
{
	while (calls--)
		inlined_step(); /* the call of it */
}

FRAME void fail_to_enter(const char *path)
{
	if (!chdir(path))
		abort();
}

FRAME void take_nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 20 * MILLISECOND }, NULL);
}

FRAME void *helper(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	for (int i = 0; i < 5; i++)
		getuid();
	return unused;
}

FRAME void branch(int depth);

FRAME void go_left(int depth)
{
	branch(depth);
}

FRAME void go_right(int depth)
{
	branch(depth);
}

FRAME void branch(int depth)
{
	if (!depth) {
		getppid();
		return;
	}
	go_left(depth - 1);
	go_right(depth - 1);
}

FRAME void burn(void)
{
	clock_t end = clock() + CLOCKS_PER_SEC / 25;

	while (clock() < end)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

FRAME void *hostile_function(void *name) __asm__("\"</script><b>]]>&amp;'x'\"");

FRAME void *hostile_function(void *name)
{
	prctl(PR_SET_NAME, name);
	getppid();
	fail_to_enter(name);
	return NULL;
}

static void run_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument) || pthread_join(thread, NULL))
		abort();
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "calls")) {
		first_caller(atoi(argv[2]));
		second_caller(atoi(argv[3]));
		run_thread(helper, NULL);
		for (int i = 0; i < 3; i++)
			fail_to_enter("/no/such/place");
		take_nap();
	} else if (argc == 3 && !strcmp(argv[1], "branches")) {
		branch(atoi(argv[2]));
		first_caller(100);
	} else if (argc == 2 && !strcmp(argv[1], "busy")) {
		for (int i = 0; i < 3; i++) {
			burn();
			take_nap();
		}
	} else if (argc > 2 && !strcmp(argv[1], "hostile")) {
		for (int i = 2; i < argc; i++)
			run_thread(hostile_function, argv[i]);
	} else {
		return 2;
	}
	return 0;
}
