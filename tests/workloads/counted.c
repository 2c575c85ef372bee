/* build: -O2 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls -no-pie */
/*
 * counted STEP...: does exactly what each step says, in turn. A step is NAME or NAME=NUMBER.
 *
 *	getppid=N	calls getppid() N times
 *	open=N		calls libc's open() N times, on a path that exists
 *	sys_open=N	makes the open syscall N times, on a path that does not
 *	write=N		writes one byte to /dev/null N times
 *	store=N		stores to one variable N times; "address" prints where that is
 *	fault=N		touches N new pages
 *	deep=N		calls getppid() once, under N frames
 *	secret		calls getppid() once, with "a secret" on the stack
 *	spin=MS		uses that much CPU time
 *	sleep=MS
 *	storm		starts and joins threads in the background, for ever
 *	threads=N	the remaining steps run on N more threads as well
 *	children=N	and likewise in N child processes
 *	cpu=N		moves to that CPU
 *	ready		prints a line
 *	wait		reads one byte of standard input
 *	exit=N
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS_MAX 256
#define STEP(name) static __attribute__((noinline)) void step_##name(long n __attribute__((unused)))

static volatile long variable;

STEP(getppid)
{
	while (n--)
		getppid();
}

STEP(open)
{
	while (n--)
		close(open("/dev/null", O_RDONLY));
}

STEP(sys_open)
{
	while (n--)
#ifdef SYS_open
		syscall(SYS_open, "/no/such/file", O_RDONLY);
#else
		abort();
#endif
}

STEP(write)
{
	int fd = open("/dev/null", O_WRONLY);

	while (n--)
		if (write(fd, "", 1) != 1)
			abort();
}

STEP(store)
{
	while (n--)
		variable = n;
}

STEP(address)
{
	printf("%p\n", (void *)&variable);
}

STEP(fault)
{
	size_t page = (size_t)getpagesize(), size = (size_t)n * page;
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
}

STEP(deep)
{
	if (n > 1)
		step_deep(n - 1);
	else
		getppid();
}

STEP(secret)
{
	char text[] = "a secret";

	syscall(SYS_getppid, text);
}

static long cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

STEP(spin)
{
	for (long end = cpu_milliseconds() + n; cpu_milliseconds() < end;)
		for (int i = 0; i < 200000; i++)
			variable = i;
}

STEP(sleep)
{
	usleep((useconds_t)n * 1000);
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void *start_threads(void *argument)
{
	for (pthread_t thread; !pthread_create(&thread, NULL, do_nothing, NULL);)
		pthread_join(thread, NULL);
	return argument;
}

STEP(storm)
{
	pthread_t thread;

	pthread_create(&thread, NULL, start_threads, NULL);
}

STEP(cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(n, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		abort();
}

STEP(ready)
{
	if (write(STDOUT_FILENO, "ready\n", 6) != 6)
		abort();
}

STEP(wait)
{
	char byte;

	if (read(STDIN_FILENO, &byte, 1) < 0)
		abort();
}

STEP(exit)
{
	exit((int)n);
}

#define ENTRY(step) .name = #step, .run = step_##step
static const struct {
	const char *name;
	void (*run)(long n);
} steps[] = {
	{ ENTRY(getppid) }, { ENTRY(open) },    { ENTRY(sys_open) }, { ENTRY(write) },
	{ ENTRY(store) },   { ENTRY(address) }, { ENTRY(fault) },    { ENTRY(deep) },
	{ ENTRY(spin) },    { ENTRY(sleep) },   { ENTRY(storm) },    { ENTRY(cpu) },
	{ ENTRY(ready) },   { ENTRY(wait) },    { ENTRY(exit) },     { ENTRY(secret) },
};

static void run_step(const char *name, long n)
{
	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++) {
		if (!strcmp(steps[i].name, name)) {
			steps[i].run(n);
			return;
		}
	}
	abort();
}

static void *run_steps(void *words)
{
	pthread_t threads[THREADS_MAX];
	int thread_count = 0, child_count = 0;

	for (char **word = words; *word; word++) {
		const char *equals = strchrnul(*word, '=');
		long n = *equals ? strtol(equals + 1, NULL, 10) : 0;
		char name[16];

		snprintf(name, sizeof(name), "%.*s", (int)(equals - *word), *word);
		if (!strcmp(name, "threads")) {
			while (n-- && thread_count < THREADS_MAX)
				pthread_create(&threads[thread_count++], NULL, run_steps, word + 1);
		} else if (!strcmp(name, "children")) {
			while (child_count < n && fork())
				child_count++;
			child_count = child_count < n ? 0 : child_count;
		} else {
			run_step(name, n);
		}
	}
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
	while (child_count--)
		wait(NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		run_steps(argv + 1);
	return 0;
}
