/*
 * Programs that are slow for a known reason. In each, a function named cause_*() holds up the end,
 * and one named decoy_*() takes at least as much time without doing so.
 *
 *	slow_scenes SCENE
 *
 * The decoys sleep, so that the scenes need no more than one free CPU.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define ROUNDS 40
#define WORKERS 4
#define MS 1000000L

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
struct {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	int items;
} queue = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 };

static atomic_bool finished;
static volatile long sink;

static void must(bool worked, const char *what)
{
	if (!worked) {
		perror(what);
		exit(1);
	}
}

static long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

#define BURN(time)                                                                                 \
	for (long until = cpu_time() + (time); cpu_time() < until;)                                \
		for (int i = 0; i < 150000; i++)                                                   \
	sink++

#define NAP(time) (nanosleep(&(struct timespec){ .tv_nsec = (time) }, NULL), sink++)

static APART void cause_work(long time)
{
	BURN(time);
}

static APART void cause_sleep(long time)
{
	NAP(time);
}

static APART void minor_work(long time)
{
	BURN(time);
}

static APART void decoy_sleep(long time)
{
	NAP(time);
}

static void *decoy_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "decoy");
	for (;;)
		decoy_sleep(50 * MS);
	return unused;
}

struct job {
	const char *name;
	void (*run)(void);
	pthread_t thread;
};

static void *run_job(void *job)
{
	pthread_setname_np(pthread_self(), ((struct job *)job)->name);
	((struct job *)job)->run();
	return NULL;
}

static void run_jobs(struct job *jobs, int count)
{
	for (int i = 0; i < count; i++)
		pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]);
	for (int i = 0; i < count; i++)
		pthread_join(jobs[i].thread, NULL);
}

static void (*under_lock)(long time);

static APART void post_entries(void)
{
	for (int i = 0; i < ROUNDS / WORKERS; i++) {
		pthread_mutex_lock(&ledger_lock);
		under_lock(5 * MS);
		pthread_mutex_unlock(&ledger_lock);
		minor_work(MS / 2);
	}
}

static void convoy(void (*held)(long time))
{
	struct job jobs[WORKERS];

	under_lock = held;
	for (int i = 0; i < WORKERS; i++)
		jobs[i] = (struct job){ "clerk", post_entries, 0 };
	run_jobs(jobs, WORKERS);
}

static void convoy_work(void)
{
	convoy(cause_work);
}

static void convoy_sleep(void)
{
	convoy(cause_sleep);
}

static void produce(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		cause_work(5 * MS);
		pthread_mutex_lock(&queue.lock);
		queue.items++;
		pthread_mutex_unlock(&queue.lock);
		pthread_cond_signal(&queue.filled);
	}
}

static APART void consume(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&queue.lock);
		while (!queue.items)
			pthread_cond_wait(&queue.filled, &queue.lock);
		queue.items--;
		pthread_mutex_unlock(&queue.lock);
		minor_work(MS / 2);
	}
}

static void condition_queue(void)
{
	run_jobs((struct job[]){ { "producer", produce, 0 }, { "consumer", consume, 0 } }, 2);
}

static void write_table(void)
{
	while (!finished) {
		pthread_rwlock_wrlock(&table_lock);
		cause_sleep(10 * MS);
		pthread_rwlock_unlock(&table_lock);
		decoy_sleep(MS / 10);
	}
}

static APART void read_table(void)
{
	for (int i = 0; i < ROUNDS / 2; i++) {
		decoy_sleep(MS);
		pthread_rwlock_rdlock(&table_lock);
		pthread_rwlock_unlock(&table_lock);
	}
	finished = true;
}

static void read_write_lock(void)
{
	run_jobs((struct job[]){ { "writer", write_table, 0 }, { "reader", read_table, 0 } }, 2);
}

/* Runs @stage in a child that reads what the last one wrote. Returns the end to read from. */
static int add_stage(int input, const char *name, void (*stage)(long time), long time)
{
	int ends[2];
	char item = 0;

	must(!pipe(ends), "pipe");
	if (!fork()) {
		pthread_setname_np(pthread_self(), name);
		for (int i = 0; i < ROUNDS; i++) {
			must(input < 0 || read(input, &item, 1) == 1, "read");
			stage(time);
			must(write(ends[1], &item, 1) == 1, "write");
		}
		_exit(0);
	}
	return ends[0];
}

static void pipeline(void)
{
	int first = add_stage(-1, "parse", decoy_sleep, MS);

	add_stage(add_stage(first, "compress", cause_work, 6 * MS), "store", decoy_sleep, 2 * MS);
	while (wait(NULL) > 0)
		;
}

static APART void ask_server(int server)
{
	char byte = 0;

	for (int i = 0; i < ROUNDS; i++) {
		minor_work(MS / 2);
		must(write(server, &byte, 1) == 1 && read(server, &byte, 1) == 1, "request");
	}
}

static void client_and_server(int client, int server)
{
	char byte;

	if (!fork()) {
		pthread_setname_np(pthread_self(), "server");
		close(client);
		while (read(server, &byte, 1) == 1) {
			cause_sleep(5 * MS);
			must(write(server, &byte, 1) == 1, "reply");
		}
		_exit(0);
	}
	ask_server(client);
	close(client);
	wait(NULL);
}

static void over_tcp(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	must(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
		     !getsockname(listener, (void *)&address, &size) &&
		     !connect(client, (void *)&address, size),
	     "loopback");
	client_and_server(client, accept(listener, NULL, NULL));
}

static void over_unix_socket(void)
{
	int ends[2];

	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	client_and_server(ends[0], ends[1]);
}

static APART void cause_timeout(void)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += (limit.tv_nsec + 200 * MS) / (1000 * MS);
	limit.tv_nsec = (limit.tv_nsec + 200 * MS) % (1000 * MS);
	pthread_mutex_lock(&queue.lock);
	while (!pthread_cond_timedwait(&queue.filled, &queue.lock, &limit))
		;
	pthread_mutex_unlock(&queue.lock);
}

static void work_then_finish(void)
{
	cause_work(100 * MS);
	finished = true;
}

static APART void poll_for_finish(void)
{
	while (!finished)
		NAP(2 * MS);
	NAP(20 * MS);
}

static void polling(void)
{
	run_jobs((struct job[]){ { "worker", work_then_finish, 0 },
				 { "poller", poll_for_finish, 0 } },
		 2);
}

static void failing(void)
{
	for (int i = 0; i < ROUNDS; i++)
		must(access("/no/such/settings", R_OK), "access");
}

static void *sleep_then_exec(void *unused)
{
	cause_sleep(200 * MS);
	execl("/proc/self/exe", "slow_scenes", "short-job", (char *)NULL);
	return unused;
}

static void exec_from_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, sleep_then_exec, NULL);
	pause();
}

static void child_that_closes_a_socket(void)
{
	int ends[2];
	char byte;

	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	if (!fork()) {
		cause_sleep(200 * MS);
		_exit(0);
	}
	close(ends[1]);
	must(!recv(ends[0], &byte, 1, 0), "recv");
}

static void sleep_often(void)
{
	for (int i = 0; i < ROUNDS; i++)
		cause_sleep(6 * MS);
}

static void long_job(void)
{
	cause_sleep(300 * MS);
}

static void short_job(void)
{
	decoy_sleep(80 * MS);
}

int main(int argc, char **argv)
{
	static const struct job scenes[] = {
		{ "convoy-work", convoy_work, 0 }, { "convoy-sleep", convoy_sleep, 0 },
		{ "queue", condition_queue, 0 },   { "rwlock", read_write_lock, 0 },
		{ "pipeline", pipeline, 0 },       { "tcp", over_tcp, 0 },
		{ "unix", over_unix_socket, 0 },   { "timeout", cause_timeout, 0 },
		{ "polling", polling, 0 },         { "failing", failing, 0 },
		{ "exec", exec_from_thread, 0 },   { "closing", child_that_closes_a_socket, 0 },
		{ "sleeps", sleep_often, 0 },      { "long-job", long_job, 0 },
		{ "short-job", short_job, 0 },
	};
	pthread_t decoy;

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) != 0)
			continue;
		pthread_create(&decoy, NULL, decoy_thread, NULL);
		scenes[i].run();
		return 0;
	}
	fprintf(stderr, "usage: slow_scenes SCENE\n");
	return 2;
}
