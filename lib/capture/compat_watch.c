/*
 * Every exec maps a vDSO, and a 32-bit task's lies below 4 GiB. On arm64 such a task may have none,
 * but it always has a page for returning from signals, which a 64-bit task does not.
 */
#include "tpprof/capture/compat_watch.h"

#include <stdio.h>

#include "ring.h"

/* Each CPU costs an event that is copied at every fork, which stat is meant to be too cheap for. */
#define WATCHED_CPUS_MAX 32
#define RING_PAGES 8

struct watched_cpu {
	int fd;
	struct ring ring;
};

struct compat_watch {
	struct kernel *kernel;
	struct notices *notices;
	VEC(struct watched_cpu) cpus;
	struct ring_scratch scratch;
	bool warned;
};

static void notice_compat(struct notices *notices, const char *subject)
{
	notices_add(notices,
		    "%s is a 32-bit program, whose calls the kernel hides from syscalls:* events: "
		    "they are not counted here, but 'tpprof trace -s' counts them",
		    subject);
}

static void warn_of_process(struct notices *notices, pid_t pid)
{
	char subject[32];

	snprintf(subject, sizeof(subject), "process %d", pid);
	notice_compat(notices, subject);
}

static bool check_running(const struct pid_list *tasks, struct notices *notices)
{
	vec_for_each(task, tasks) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/%d/exe", *task);
		if (program_is_compat(path)) {
			warn_of_process(notices, *task);
			return true;
		}
	}
	return false;
}

static bool check_present(const struct target *target, const struct workload *workload,
			  struct notices *notices)
{
	const char *path = workload && !target->pids.count ? workload_path(workload) : NULL;
	struct pid_list everyone = { 0 };
	bool found;

	if (path && program_is_compat(path)) {
		notice_compat(notices, path);
		return true;
	}
	if (target_kind(target) == TARGET_SYSTEM && !target->cgroup)
		process_list(&everyone);
	else
		target_processes(target, &everyone);
	found = check_running(&target->tids, notices) || check_running(&everyone, notices);
	vec_release(&everyone);
	return found;
}

static void watch_cpu(struct compat_watch *watch, const struct target *target, struct slot slot)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = target_inherits(target),
		.exclude_kernel = 1,
		.mmap = 1,
	};
	struct watched_cpu cpu = { .fd = kernel_open(watch->kernel, &attr, slot, -1) };

	if (cpu.fd >= 0 && !ring_map(&cpu.ring, watch->kernel, cpu.fd, RING_PAGES * page_size()))
		vec_push(&watch->cpus, cpu);
	else
		kernel_close(watch->kernel, cpu.fd);
}

static bool counts_syscalls(const struct event_list *events)
{
	vec_for_each(spec, events)
		if (spec->system && !strcmp(spec->system, "syscalls"))
			return true;
	return false;
}

struct compat_watch *compat_watch_new(const struct event_list *events, const struct target *target,
				      const struct workload *workload, struct notices *notices)
{
	struct cpu_list online = { 0 };
	struct compat_watch *watch;

	if (sizeof(long) == 4 || !counts_syscalls(events) ||
	    check_present(target, workload, notices) || target_kind(target) != TARGET_COMMAND)
		return NULL;
	watch = mem_new(struct compat_watch);
	watch->kernel = events->kernel;
	watch->notices = notices;
	cpus_online(watch->kernel, &online);
	for (size_t i = 0; i < online.count && online.count <= WATCHED_CPUS_MAX; i++)
		watch_cpu(watch, target,
			  (struct slot){ workload_pid(workload), online.items[i], 0 });
	vec_release(&online);
	return watch;
}

pid_t compat_process_of(const struct record *record)
{
	bool maps = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
	struct mmap_record mmap;

	if (sizeof(long) == 4 || !maps || !mmap_decode(record, &mmap))
		return 0;
	if (strcmp(mmap.path, "[vdso]") != 0 && strcmp(mmap.path, "[sigpage]") != 0)
		return 0;
	return mmap.start <= UINT32_MAX ? mmap.pid : 0;
}

static void poll_ring(struct compat_watch *watch, struct ring *ring)
{
	u64 head = ring_head(ring);
	const struct record *record;

	while (!watch->warned && (record = ring_take(ring, head, &watch->scratch))) {
		pid_t pid = compat_process_of(record);

		watch->warned = pid > 0;
		if (watch->warned)
			warn_of_process(watch->notices, pid);
	}
	ring_give_back(ring);
}

void compat_watch_poll(struct compat_watch *watch)
{
	if (!watch)
		return;
	vec_for_each(cpu, &watch->cpus)
		poll_ring(watch, &cpu->ring);
}

void compat_watch_free(struct compat_watch *watch)
{
	if (!watch)
		return;
	vec_for_each(cpu, &watch->cpus) {
		ring_unmap(&cpu->ring);
		kernel_close(watch->kernel, cpu->fd);
	}
	vec_release(&watch->cpus);
	free(watch);
}
