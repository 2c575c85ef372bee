/* The checks of tpprof doctor. Whatever they open is disabled, and on tpprof itself. */
#include "tpprof/kernel/checkup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "state.h"
#include "tpprof/base/units.h"
#include "tpprof/kernel/explain.h"
#include "tpprof/kernel/tracefs.h"

/* Below these, a busy program overflows its rings, and a threaded one runs out of descriptors. */
#define GOOD_RING_SIZE (4 * MIB)
#define GOOD_DESCRIPTORS_PER_CPU 64
#define GOOD_DESCRIPTORS_MIN 1024
#define GOOD_SAMPLE_RATE 4000
#define USUAL_MAX_STACK 127

struct check {
	struct kernel *kernel;
	struct checkup_finding *finding;
	size_t cpus;
};

static PRINTF_LIKE(3) void find(struct check *check, enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	check->finding->verdict = verdict;
	check->finding->text = mem_vprintf(format, arguments);
	va_end(arguments);
}

/* Takes over @error. Without one, the finding is @otherwise. */
static void find_error(struct check *check, struct error *error, const char *otherwise)
{
	find(check, error ? VERDICT_PROBLEM : VERDICT_OK, "%s", error ? error->cause : otherwise);
	check->finding->fix = error ? mem_strdup(error->remedy) : NULL;
	error_free(error);
}

static void find_list(struct check *check, struct words *items, const char *if_empty)
{
	char *joined = words_join(items, ", ");

	find(check, VERDICT_OK, "%s", items->count ? joined : if_empty);
	free(joined);
	words_release(items);
}

static struct error *try_event(struct check *check, const char *name, struct perf_event_attr attr)
{
	const struct slot self = { .cpu = -1 };
	int fd;

	attr.disabled = 1;
	fd = kernel_open(check->kernel, &attr, self, -1);
	kernel_close(check->kernel, fd);
	return fd < 0 ? explain_open(check->kernel, -fd, name, &attr, self) : NULL;
}

static struct error *try_clock(struct check *check, bool user_only)
{
	return try_event(check, user_only ? "cpu-clock:u" : "cpu-clock",
			 (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						   .config = PERF_COUNT_SW_CPU_CLOCK,
						   .exclude_kernel = user_only });
}

static void check_kernel(struct check *check)
{
	struct utsname names = { 0 };

	uname(&names);
	find(check, VERDICT_OK, "Linux %s on %s, %zu CPU%s", names.release, names.machine,
	     check->cpus, check->cpus == 1 ? "" : "s");
}

static void check_capabilities(struct check *check)
{
	static const struct {
		int number;
		const char *name;
	} useful[] = {
		{ CAP_PERFMON, "CAP_PERFMON" },
		{ CAP_SYS_ADMIN, "CAP_SYS_ADMIN" },
		{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE" },
		{ CAP_SYSLOG, "CAP_SYSLOG" },
		{ CAP_IPC_LOCK, "CAP_IPC_LOCK" },
		{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH" },
	};
	struct words held = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(useful); i++)
		if (has_capability(useful[i].number))
			words_add(&held, useful[i].name);
	find_list(check, &held, "none");
}

static void check_paranoid(struct check *check)
{
	static const char *const meanings[] = {
		"every user may measure anything",
		"every user may measure whole CPUs",
		"users may measure their own programs, also in the kernel",
		"users may measure their own programs in user mode",
		"on most distributions, only root may measure anything",
	};
	long level = sysctl_read(SYSCTL_PARANOID, 2);

	find(check, VERDICT_OK, "kernel.perf_event_paranoid is %ld: %s", level,
	     meanings[MIN(MAX(level, -1), 3) + 1]);
}

static void check_container(struct check *check)
{
	struct words signs = { 0 };

	if (in_user_namespace())
		words_add(&signs, "a user namespace (its capabilities do not count)");
	if (in_pid_namespace())
		words_add(&signs, "a pid namespace (tracepoint fields have the host's pids)");
	if (under_seccomp())
		words_add(&signs, "a seccomp filter (it may refuse perf_event_open or mount)");
	if (signs.count) {
		find_list(check, &signs, "");
		check->finding->verdict = VERDICT_NOTE;
	} else {
		find(check, VERDICT_OK, "no user or pid namespace, and no seccomp filter");
	}
}

static void check_user_mode(struct check *check)
{
	find_error(check, try_clock(check, true), "can count and sample your own programs");
}

static void check_kernel_mode(struct check *check)
{
	find_error(check, try_clock(check, false), "can follow them into the kernel");
}

static void check_tracefs(struct check *check)
{
	const char *location = tracefs_location(check->kernel);
	char *text = location ? mem_printf("readable at %s", location) : NULL;

	find_error(check, tracefs_check(check->kernel),
		   text ?: "not mounted, but tpprof can mount it for itself");
	free(text);
}

static bool lacks_tracefs(struct check *check)
{
	struct error *error = tracefs_check(check->kernel);
	bool lacks = error != NULL;

	if (lacks)
		find(check, VERDICT_NOTE, "unknown until tracefs can be read");
	error_free(error);
	return lacks;
}

static void check_tracepoints(struct check *check)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW };
	struct error *error;

	if (lacks_tracefs(check))
		return;
	error = tracefs_id(check->kernel, "raw_syscalls", "sys_enter", &attr.config);
	find_error(check, error ?: try_event(check, "raw_syscalls:sys_enter", attr),
		   "can count and record them, syscalls included");
}

static void check_path_strings(struct check *check)
{
	char *format = NULL;

	if (lacks_tracefs(check))
		return;
	error_free(tracefs_format(check->kernel, "syscalls", "sys_enter_openat", &format));
	if (!format)
		find(check, VERDICT_NOTE,
		     "no syscalls:* events: the kernel lacks CONFIG_FTRACE_SYSCALLS");
	else if (strstr(format, "__filename_val"))
		find(check, VERDICT_OK, "syscall events carry their path arguments");
	else
		find(check, VERDICT_NOTE,
		     "unavailable: this kernel's syscall events have only the pointer to a path; "
		     "--args copies it");
	free(format);
}

static void check_whole_machine(struct check *check)
{
	const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE };
	struct error *error = try_clock(check, false);

	if (!has_perfmon() && sysctl_read(SYSCTL_PARANOID, 2) > 0) {
		error_free(error);
		error = explain_open(check->kernel, EACCES, "events with -a, -C or -G", &clock,
				     (struct slot){ .pid = -1 });
	}
	find_error(check, error, "can use -a, -C and -G");
}

static void check_other_users(struct check *check)
{
	if (has_perfmon() && has_capability(CAP_SYS_PTRACE)) {
		find(check, VERDICT_OK, "can attach to any process, and read its mappings");
		return;
	}
	find(check, VERDICT_PROBLEM, "%s",
	     has_perfmon() ? "can count their processes, but not read their mappings to name code"
			   : "cannot attach to their processes");
	check->finding->fix =
		setcap_advice("run tpprof as that user; or ", "cap_perfmon,cap_sys_ptrace");
}

static void check_kernel_symbols(struct check *check)
{
	int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	bool visible = false;
	char text[4096];
	ssize_t size;

	/* Some kernels begin with a few hundred per-CPU symbols, the first of them at address 0. */
	size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
	text[MAX(size, 0)] = '\0';
	for (const char *line = text; line && !visible; line = strchr(line + 1, '\n'))
		visible = strtoull(line, NULL, 16) != 0;
	if (fd >= 0)
		close(fd);
	find_error(check, visible ? NULL : explain_hidden_symbols(),
		   "/proc/kallsyms shows their addresses");
}

static void check_descriptors(struct check *check)
{
	u64 limit = kernel_inheritance(check->kernel)->descriptors.rlim_max;
	u64 wanted = MAX(GOOD_DESCRIPTORS_MIN, GOOD_DESCRIPTORS_PER_CPU * check->cpus);
	bool enough = limit >= wanted || has_capability(CAP_SYS_RESOURCE);

	find(check, enough ? VERDICT_OK : VERDICT_PROBLEM,
	     "the hard limit is %llu; recording takes one for each event, CPU and thread", limit);
	if (!enough)
		check->finding->fix =
			mem_printf("set nofile to %llu in /etc/security/limits.conf", wanted);
}

static void check_locked_memory(struct check *check)
{
	u64 limit = kernel_inheritance(check->kernel)->locked_memory.rlim_max, each;
	char *memlock;

	if (limit == RLIM_INFINITY || has_capability(CAP_IPC_LOCK) ||
	    sysctl_read(SYSCTL_PARANOID, 2) < 0) {
		find(check, VERDICT_OK, "no limit on the size of rings");
		return;
	}
	each = (u64)sysctl_read(SYSCTL_MLOCK_KB, 0) * KIB + limit / MAX(check->cpus, 1);
	find(check, each >= GOOD_RING_SIZE ? VERDICT_OK : VERDICT_PROBLEM,
	     "rings may take %s for each CPU%s", format_size(each).text,
	     each >= GOOD_RING_SIZE ? "" : ", so a busy program will lose events");
	if (each >= GOOD_RING_SIZE)
		return;
	memlock = mem_printf("set memlock to %llu in /etc/security/limits.conf; or ",
			     4 * GOOD_RING_SIZE / KIB * check->cpus);
	check->finding->fix = setcap_advice(memlock, "cap_perfmon,cap_ipc_lock");
	free(memlock);
}

static void check_max_stack(struct check *check)
{
	long frames = sysctl_read(SYSCTL_MAX_STACK, USUAL_MAX_STACK);

	find(check, frames < USUAL_MAX_STACK ? VERDICT_PROBLEM : VERDICT_OK,
	     "the kernel walks at most %ld frames (kernel.perf_event_max_stack)", frames);
	if (frames < USUAL_MAX_STACK)
		check->finding->fix =
			mem_printf("sudo sysctl kernel.perf_event_max_stack=%d, while "
				   "no profiler is running",
				   USUAL_MAX_STACK);
}

static void check_sample_rate(struct check *check)
{
	long rate = sysctl_read(SYSCTL_MAX_SAMPLE_RATE, GOOD_SAMPLE_RATE);

	find(check, rate < GOOD_SAMPLE_RATE ? VERDICT_PROBLEM : VERDICT_OK,
	     "at most %ld Hz (kernel.perf_event_max_sample_rate)", rate);
	if (rate < GOOD_SAMPLE_RATE)
		check->finding->fix =
			mem_strdup("use a lower -F; or "
				   "sudo sysctl kernel.perf_event_max_sample_rate=100000");
}

static void check_counters(struct check *check)
{
	struct error *refusal = try_clock(check, true);

	if (refusal)
		find(check, VERDICT_NOTE, "unknown until events can be opened");
	else if (kernel_has(check->kernel, FEATURE_CYCLES))
		find(check, VERDICT_OK, "cycles can be counted");
	else
		find(check, VERDICT_NOTE, "none, as in most virtual machines: cpu-clock stands in");
	error_free(refusal);
}

static void check_pmus(struct check *check)
{
	struct words names = { 0 };
	size_t count;
	const struct pmu *pmus = kernel_pmus(check->kernel, &count);

	for (size_t i = 0; i < count; i++)
		words_add(&names, pmus[i].name);
	find_list(check, &names, "none in sysfs");
}

static void check_aux(struct check *check)
{
	size_t count;
	const struct pmu *pmus = kernel_pmus(check->kernel, &count);

	for (size_t i = 0; i < count; i++) {
		if (pmus[i].samples_aux) {
			find(check, VERDICT_OK, "%s can lead --aux-sample", pmus[i].name);
			return;
		}
	}
	find(check, VERDICT_NOTE, "no PMU here can lead --aux-sample, which needs Intel PT");
}

static const struct {
	const char *topic;
	void (*run)(struct check *check);
} checks[] = {
	{ "kernel", check_kernel },
	{ "capabilities", check_capabilities },
	{ "paranoid level", check_paranoid },
	{ "container", check_container },
	{ "user mode", check_user_mode },
	{ "kernel mode", check_kernel_mode },
	{ "tracefs", check_tracefs },
	{ "tracepoints", check_tracepoints },
	{ "path strings", check_path_strings },
	{ "whole machine", check_whole_machine },
	{ "other users", check_other_users },
	{ "kernel symbols", check_kernel_symbols },
	{ "descriptors", check_descriptors },
	{ "locked memory", check_locked_memory },
	{ "max stack", check_max_stack },
	{ "sample rate", check_sample_rate },
	{ "hardware counters", check_counters },
	{ "PMUs", check_pmus },
	{ "AUX", check_aux },
};

void checkup_run(struct kernel *kernel, struct checkup *checkup)
{
	struct cpu_list online = { 0 };

	cpus_online(kernel, &online);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		vec_push(checkup, (struct checkup_finding){ .topic = checks[i].topic });
		checks[i].run(&(struct check){ kernel, &vec_last(checkup), online.count });
	}
	vec_release(&online);
}

void checkup_release(struct checkup *checkup)
{
	vec_for_each(finding, checkup) {
		free(finding->text);
		free(finding->fix);
	}
	vec_release(checkup);
}
