/* build: -O1 -g -fno-inline */
/* trace_scenes SCENE [ARGUMENT]: makes syscalls whose arguments and results are known. */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define LOOPERS 2

static void look_for(const char *path)
{
	close(open(path, O_RDONLY));
}

static void nap(long milliseconds)
{
	nanosleep(&(struct timespec){ milliseconds / 1000, milliseconds % 1000 * 1000000 }, NULL);
}

static void say_ready(void)
{
	if (write(STDOUT_FILENO, "ready\n", 6) < 0)
		exit(1);
}

static void await_input(void)
{
	char byte;

	if (read(STDIN_FILENO, &byte, 1) < 0)
		exit(1);
}

/* Each fsync() shows what a descriptor stands for at that point. */
static void descriptors(const char *unused __attribute__((unused)))
{
	int directory = open("/etc", O_RDONLY | O_DIRECTORY);
	int file = openat(directory, "passwd", O_RDONLY | O_CLOEXEC);
	int ends[2];

	fsync(file);
	fsync(dup2(file, 50));
	if (!fork()) {
		fsync(50);
		execl("/proc/self/exe", "trace_scenes", "pipe", NULL);
	}
	wait(NULL);
	close(file);
	if (!pipe(ends))
		fsync(ends[0]);
	fsync(STDIN_FILENO);
}

/* After the exec above, this gets the number that the file had. */
static void new_pipe(const char *unused __attribute__((unused)))
{
	int ends[2];

	if (!pipe(ends))
		fsync(ends[0]);
}

static void flags(const char *unused __attribute__((unused)))
{
	int word = 0;

	close(open("new", O_WRONLY | O_CREAT | O_EXCL, 0640));
	chmod("new", 0600);
	unlink("new");
	close(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	munmap(mmap(NULL, 12345, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 12345);
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 7, NULL, NULL, 0);
	kill(getpid(), SIGURG);
	syscall(9999);
	look_for("/no/such/file");
}

/* A long path, a bad pointer, and a path on a page that has never been touched. */
static void paths(const char *unused __attribute__((unused)))
{
	int fd = memfd_create("page", 0);
	char path[201] = "/";

	memset(path + 1, 'p', sizeof(path) - 2);
	look_for(path);
	look_for((const char *)8);
	if (write(fd, "/untouched", 11) > 0)
		look_for(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
}

static void named(const char *name)
{
	prctl(PR_SET_NAME, name);
	look_for(name);
}

static void naps(const char *milliseconds)
{
	nap(strtol(milliseconds, NULL, 10));
	for (int i = 0; i < 5; i++)
		nap(1);
}

static void on_alarm(int number __attribute__((unused)))
{
}

static void interrupted(const char *unused __attribute__((unused)))
{
	struct itimerval every_20_ms = { { 0, 20000 }, { 0, 20000 } };

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &every_20_ms, NULL);
	pause();
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

/* Each result says which call it belongs to. */
static void *loop(void *unused)
{
	for (;;) {
		getppid();
		close(-1);
		nap(1);
	}
	return unused;
}

static void stuck(const char *unused __attribute__((unused)))
{
	say_ready();
	await_input();
}

static void stuck_among_loops(const char *unused)
{
	pthread_t thread;

	for (int i = 0; i < LOOPERS; i++)
		pthread_create(&thread, NULL, loop, NULL);
	stuck(unused);
}

static void stuck_then_flags(const char *unused)
{
	stuck(unused);
	flags(unused);
}

static void *exec_true(void *unused)
{
	execl("/bin/true", "true", NULL);
	return unused;
}

static void exec_from_thread(const char *unused __attribute__((unused)))
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_true, NULL);
	pause();
}

static const struct {
	const char *name;
	void (*play)(const char *argument);
} scenes[] = {
	{ "descriptors", descriptors },
	{ "pipe", new_pipe },
	{ "flags", flags },
	{ "paths", paths },
	{ "named", named },
	{ "naps", naps },
	{ "interrupted", interrupted },
	{ "stuck", stuck },
	{ "stuck-among-loops", stuck_among_loops },
	{ "stuck-then-flags", stuck_then_flags },
	{ "exec-from-thread", exec_from_thread },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (!strcmp(scenes[i].name, argv[1])) {
			scenes[i].play(argv[2]);
			return 0;
		}
	}
	return 2;
}
