/*
 * Unregistering a tracepoint waits for two RCU grace periods, one tracepoint after another. Whoever
 * drops the last reference does the waiting, so that is left to a process that nobody waits for.
 */
#include "closer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tpprof/abi/linux.h"

static int compare_fds(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void close_from_to(int first, int last)
{
	if (first > last || !syscall(SYS_close_range, first, last, 0))
		return;
	for (int fd = first; fd <= last; fd++)
		close(fd);
}

void detach_with(const int *fds, size_t count, int other_fd, const char *name)
{
	int next = 0, fd_limit = getdtablesize();

	/* The reader of a pipe waits for every copy of it, and umount for every directory. */
	for (size_t i = 0; i <= count; i++) {
		int last = (i < count ? fds[i] : fd_limit) - 1;

		close_from_to(next, MIN(last, other_fd - 1));
		close_from_to(MAX(next, other_fd + 1), last);
		next = last + 2;
	}
	setsid();
	(void)!chdir("/");
	prctl(PR_SET_NAME, name);
}

_Noreturn void leave_at_once(void)
{
	for (;;)
		syscall(SYS_exit_group, 0);
}

void close_in_background(int *fds, size_t count)
{
	int done[2];
	char byte;
	bool has_pipe;

	if (!count)
		return;
	qsort(fds, count, sizeof(*fds), compare_fds);
	has_pipe = !pipe2(done, O_CLOEXEC);
	if (has_pipe && !fork()) {
		detach_with(fds, count, done[0], "tpprof-close");
		(void)!TEMP_FAILURE_RETRY(read(done[0], &byte, 1));
		leave_at_once();
	}
	/* Without a child these are slow, but they still close. */
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	if (has_pipe) {
		close(done[0]);
		close(done[1]);
	}
}
