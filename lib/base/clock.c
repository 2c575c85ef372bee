/* The clock of the samples, as seen from any time namespace. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tpprof/base/units.h"

static pthread_once_t offset_once = PTHREAD_ONCE_INIT;
static s64 own_offset; /* set once: a process with threads cannot change its namespace */

/* @process is a pid or "self". 0 if there is no such process or namespace. */
static ino_t namespace_of(const char *process, const char *kind)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%s/ns/%s", process, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* The kernel shows only the offsets of the namespace that a process keeps for its children. */
static s64 offset_for_children_of(const char *process)
{
	long long seconds = 0, nanoseconds = 0;
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%s/timens_offsets", process);
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fscanf(file, "%*s %lld %lld", &seconds, &nanoseconds) != 2)
		seconds = nanoseconds = 0;
	fclose(file);
	return seconds * (s64)NSEC_PER_SEC + nanoseconds;
}

/* After unshare(CLONE_NEWTIME) a process stays behind, in the namespace of whoever started it. */
static s64 offset_of(const char *process, pid_t starter)
{
	char starter_name[16];

	if (namespace_of(process, "time") == namespace_of(process, "time_for_children"))
		return offset_for_children_of(process);
	snprintf(starter_name, sizeof(starter_name), "%d", starter);
	return offset_for_children_of(starter_name);
}

s64 monotonic_offset_of(pid_t pid)
{
	char process[16];

	snprintf(process, sizeof(process), "%d", pid);
	return offset_of(process, getpid());
}

/*
 * After 'unshare --time' without --fork, Linux 6.1 leaves us outside the new namespace and refuses
 * us threads. Later kernels enter it at the exec, so this does the same.
 */
static void enter_pending_namespace(void)
{
	int fd;

	if (namespace_of("self", "time") == namespace_of("self", "time_for_children"))
		return;
	fd = open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	setns(fd, 0);
	close(fd);
}

static void find_own_offset(void)
{
	enter_pending_namespace();
	own_offset = offset_of("self", getppid());
}

static u64 namespace_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (u64)now.tv_sec * NSEC_PER_SEC + (u64)now.tv_nsec;
}

u64 monotonic_now(void)
{
	pthread_once(&offset_once, find_own_offset);
	return namespace_now() - (u64)own_offset;
}

struct timespec monotonic_deadline(u64 span)
{
	u64 until = namespace_now() + span;

	return (struct timespec){ (time_t)(until / NSEC_PER_SEC), (long)(until % NSEC_PER_SEC) };
}
