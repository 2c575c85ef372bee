/* Every exec maps a vDSO, and a 32-bit task's lies below 4 GiB. */
#include "tpprof/capture/compat_watch.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tpprof/abi/records.h"
#include "tpprof/base/cursor.h"

/* Each CPU costs an event that is copied at every fork, which stat is meant to be too cheap for. */
#define WATCHED_CPUS_MAX 32
#define RING_PAGES 8

struct watched_cpu {
	int fd;
	struct perf_event_mmap_page *ring;
};

struct compat_watch {
	struct kernel *kernel;
	struct notices *notices;
	VEC(struct watched_cpu) cpus;
	struct outbuf records;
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
	found = check_running(&target->pids, notices) || check_running(&target->tids, notices) ||
		check_running(&everyone, notices);
	vec_release(&everyone);
	return found;
}

static size_t mapping_size(void)
{
	return (1 + RING_PAGES) * (size_t)getpagesize();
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

	if (cpu.fd >= 0)
		cpu.ring = kernel_mmap(watch->kernel, cpu.fd, mapping_size(),
				       PROT_READ | PROT_WRITE, 0);
	if (cpu.ring)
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

static void take_records(struct perf_event_mmap_page *ring, struct outbuf *records)
{
	size_t page = (size_t)getpagesize(), size = RING_PAGES * page;
	u64 head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

	for (u64 at = ring->data_tail, length; at < head; at += length) {
		length = MIN(head - at, size - at % size);
		out_bytes(records, (char *)ring + page + at % size, length);
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

pid_t compat_process_of(const struct record *record)
{
	bool maps = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
	struct mmap_record mmap;

	if (sizeof(long) == 4 || !maps || !mmap_decode(record, &mmap))
		return 0;
	return mmap.start <= UINT32_MAX && !strcmp(mmap.path, "[vdso]") ? mmap.pid : 0;
}

void compat_watch_poll(struct compat_watch *watch)
{
	const struct record *record;
	struct cursor cursor;

	if (!watch || watch->warned)
		return;
	watch->records.size = 0;
	vec_for_each(cpu, &watch->cpus)
		take_records(cpu->ring, &watch->records);
	cursor = cursor_over(watch->records.data, watch->records.size);
	while (!watch->warned && (record = cursor_bytes(&cursor, sizeof(*record))) &&
	       cursor_bytes(&cursor, record->size - sizeof(*record))) {
		pid_t pid = compat_process_of(record);

		watch->warned = pid > 0;
		if (watch->warned)
			warn_of_process(watch->notices, pid);
	}
}

void compat_watch_free(struct compat_watch *watch)
{
	if (!watch)
		return;
	vec_for_each(cpu, &watch->cpus) {
		munmap(cpu->ring, mapping_size());
		kernel_close(watch->kernel, cpu->fd);
	}
	vec_release(&watch->cpus);
	out_release(&watch->records);
	free(watch);
}
