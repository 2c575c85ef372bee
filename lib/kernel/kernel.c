/* The perf_event system calls, and the life of their descriptors. */
#include "tpprof/kernel/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "closer.h"
#include "state.h"

/* For files, pipes and the like: those that are open, and those that a job is yet to need. */
#define SPARE_DESCRIPTORS 24

static int real_open(void *context UNUSED, struct perf_event_attr *attr, struct slot slot,
		     int group_fd)
{
	return (int)syscall(SYS_perf_event_open, attr, slot.pid, slot.cpu, group_fd, slot.flags);
}

static void *real_mmap(void *context UNUSED, int fd, size_t size, int protection, off_t offset)
{
	return mmap(NULL, size, protection, MAP_SHARED, fd, offset);
}

static int real_ioctl(void *context UNUSED, int fd, unsigned long request, unsigned long argument)
{
	return ioctl(fd, request, argument);
}

static ssize_t real_read(void *context UNUSED, int fd, void *data, size_t size)
{
	return read(fd, data, size);
}

static void note_inheritance(struct inheritance *inheritance)
{
	getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &inheritance->locked_memory);
	sigprocmask(SIG_BLOCK, NULL, &inheritance->blocked);
	sigemptyset(&inheritance->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&inheritance->ignored, number);
	}
}

struct kernel *kernel_new(const struct kernel_options *options)
{
	struct kernel *kernel = mem_new(struct kernel);
	const char *sysfs = options ? options->sysfs : NULL;

	if (options && options->ops) {
		kernel->ops = *options->ops;
		kernel->context = options->context;
	}
	kernel->ops.open = kernel->ops.open ?: real_open;
	kernel->ops.mmap = kernel->ops.mmap ?: real_mmap;
	kernel->ops.ioctl = kernel->ops.ioctl ?: real_ioctl;
	kernel->ops.read = kernel->ops.read ?: real_read;
	/* With file capabilities, the environment is that of someone less trusted than we are. */
	sysfs = sysfs ?: secure_getenv("TPPROF_SYSFS");
	kernel->sysfs = mem_strdup(sysfs && *sysfs ? sysfs : "/sys");
	kernel->tracefs.root = -1;
	note_inheritance(&kernel->inheritance);
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	VEC(int) slow = { 0 };

	if (!kernel)
		return;
	dynamic_events_release(kernel);
	map_for_each(slot, &kernel->parked_by_tracepoint)
		vec_push(&slow, (int)slot->number);
	if (slow.count && kernel->tracefs.root >= 0)
		vec_push(&slow, kernel->tracefs.root);
	else if (kernel->tracefs.root >= 0)
		close(kernel->tracefs.root);
	close_in_background(slow.items, slow.count);
	vec_release(&slow);

	map_release(&kernel->parked_by_tracepoint);
	map_release(&kernel->tracepoint_by_fd);
	pmus_release(kernel);
	free(kernel->tracefs.location);
	free(kernel->sysfs);
	free(kernel);
}

static void note_tracepoint(struct kernel *kernel, int fd, u64 tracepoint)
{
	struct map_slot *parked = map_find(&kernel->parked_by_tracepoint, tracepoint);

	map_insert(&kernel->tracepoint_by_fd, (u64)fd)->number = tracepoint;
	/* It is no longer the last, so it closes at once. */
	if (parked) {
		close((int)parked->number);
		map_remove(&kernel->parked_by_tracepoint, tracepoint);
	}
}

int kernel_open(struct kernel *kernel, struct perf_event_attr *attr, struct slot slot, int group_fd)
{
	int fd;

	if (!attr->size)
		attr->size = MIN(sizeof(*attr), PERF_ATTR_SIZE_VER7);
	slot.flags |= PERF_FLAG_FD_CLOEXEC;
	fd = TEMP_FAILURE_RETRY(kernel->ops.open(kernel->context, attr, slot, group_fd));
	if (fd < 0)
		return -errno;
	kernel->open_count++;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		note_tracepoint(kernel, fd, attr->config);
	return fd;
}

void kernel_close(struct kernel *kernel, int fd)
{
	struct map_slot *tracepoint;

	if (fd < 0)
		return;
	kernel->open_count--;
	tracepoint = map_find(&kernel->tracepoint_by_fd, (u64)fd);
	if (tracepoint && !map_find(&kernel->parked_by_tracepoint, tracepoint->number)) {
		kernel_ioctl(kernel, fd, PERF_EVENT_IOC_DISABLE, 0);
		map_insert(&kernel->parked_by_tracepoint, tracepoint->number)->number = (u64)fd;
	} else {
		close(fd);
	}
	if (tracepoint)
		map_remove(&kernel->tracepoint_by_fd, (u64)fd);
}

void *kernel_mmap(struct kernel *kernel, int fd, size_t size, int protection, off_t offset)
{
	void *memory = kernel->ops.mmap(kernel->context, fd, size, protection, offset);

	return memory == MAP_FAILED ? NULL : memory;
}

int kernel_ioctl(struct kernel *kernel, int fd, unsigned long request, unsigned long argument)
{
	int result = kernel->ops.ioctl(kernel->context, fd, request, argument);

	return result < 0 ? -errno : result;
}

ssize_t kernel_read(struct kernel *kernel, int fd, void *data, size_t size)
{
	ssize_t count = TEMP_FAILURE_RETRY(kernel->ops.read(kernel->context, fd, data, size));

	return count < 0 ? -errno : count;
}

struct error *kernel_reserve_descriptors(struct kernel *kernel, size_t count)
{
	rlim_t needed = kernel->open_count + count + SPARE_DESCRIPTORS;
	struct rlimit limit;
	struct error *error;

	getrlimit(RLIMIT_NOFILE, &limit);
	/* With room to spare for the binaries of a busy machine, if we may pass the hard limit. */
	if (limit.rlim_max < needed) {
		const struct rlimit raised = { needed + 1024, needed + 1024 };

		if (!setrlimit(RLIMIT_NOFILE, &raised))
			return NULL;
	}
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max >= needed)
		return NULL;
	error = error_new("this needs %llu file descriptors, and the hard limit is %llu",
			  (u64)needed, (u64)limit.rlim_max);
	error->errnum = EMFILE;
	return error_remedy(
		error, "raise it with 'ulimit -n %llu' as root, or ask for fewer events or threads",
		(u64)needed);
}

const struct inheritance *kernel_inheritance(const struct kernel *kernel)
{
	return &kernel->inheritance;
}
