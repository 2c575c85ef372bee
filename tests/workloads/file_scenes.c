/* build: -O0 -g */
/*
 * Scenes in which the file behind each descriptor is known. Each write() says in its length which
 * name it should get: the tests hold the same numbers.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SKIPPED 77

static void require(int condition)
{
	if (!condition)
		exit(1);
}

static int create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	require(fd >= 0);
	return fd;
}

static void put(int fd, size_t length)
{
	static const char bytes[64];

	require(write(fd, bytes, length) == (ssize_t)length);
}

static void save_journal(int fd)
{
	require(!fsync(fd));
}

static void save_index(int fd)
{
	require(!fsync(fd));
}

static void syncs(void)
{
	int journal = create("journal"), index = create("index");

	for (int i = 0; i < 3; i++)
		save_journal(journal);
	save_index(dup(index));
	put(journal, 1);
	close(journal);
	put(create("reused"), 2);
}

static void *open_other_end(void *unused)
{
	usleep(200000);
	close(create("fifo"));
	return unused;
}

/* Waits inside an openat(), and then in a futex that times out. */
static void waits(void)
{
	struct timespec timeout = { 0, 50000000 };
	pthread_t thread;
	int word = 0;

	require(!mkfifo("fifo", 0600));
	require(!pthread_create(&thread, NULL, open_other_end, NULL));
	require(dup2(open("fifo", O_RDONLY), 9) == 9);
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout);
	pthread_join(thread, NULL);
}

/* Puts a socket under the lowest free number, with a call that does not return that number. */
static void reuse_unseen(int fd)
{
	int pair[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && pair[0] == fd);
}

static void close_through_ring(void)
{
	struct io_uring_params parameters = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters), fd;
	struct io_uring_sqe *request;
	char *queue;

	if (ring < 0)
		exit(SKIPPED);
	queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	request = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	require(queue != MAP_FAILED && request != MAP_FAILED);
	fd = create("first");
	put(fd, 1);
	*request = (struct io_uring_sqe){ .opcode = IORING_OP_CLOSE, .fd = fd };
	__atomic_add_fetch((unsigned *)(queue + parameters.sq_off.tail), 1, __ATOMIC_RELEASE);
	require(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	reuse_unseen(fd);
	put(fd, 2);
	put(create("second"), 3);
}

/* A child process that shares the table replaces a descriptor. clone3 hides its flags. */
static void share_with_child(void)
{
	struct clone_args arguments = { .flags = CLONE_FILES, .exit_signal = SIGCHLD };
	int fd = create("first");
	long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (child < 0)
		exit(SKIPPED);
	if (!child)
		_exit(close(fd) || create("second") != fd);
	wait(NULL);
	put(fd, 1);
	if (!fork())
		_exit(close(fd) || create("third") != fd);
	wait(NULL);
	put(fd, 2);
}

static void *replace_in_own_table(void *fd)
{
	require(!unshare(CLONE_FILES) && dup2(create("second"), *(int *)fd) >= 0);
	put(*(int *)fd, 1);
	return NULL;
}

static void split_table(void)
{
	int fd = create("first");
	pthread_t thread;

	require(!pthread_create(&thread, NULL, replace_in_own_table, &fd));
	pthread_join(thread, NULL);
	put(fd, 2);
}

/* Writes to one file for long enough to span several files of --switch-output. */
static void keep_writing(void)
{
	int fd = create("first");

	for (int i = 0; i < 8; i++) {
		usleep(50000);
		put(fd, 1);
	}
}

static void refused(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EROFS),
	};
	struct sock_fprog program = { sizeof(rules) / sizeof(rules[0]), rules };

	require(syscall(SYS_getppid) > 0 && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		exit(SKIPPED);
	for (int i = 0; i < 4; i++)
		require(syscall(SYS_getppid) == -1 && errno == EROFS);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "syncs", syncs },
		{ "waits", waits },
		{ "ring", close_through_ring },
		{ "share", share_with_child },
		{ "split", split_table },
		{ "long", keep_writing },
		{ "refused", refused },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
