/* Sysctls, privileges, and the description of this machine that a recording carries. */
#include "tpprof/kernel/machine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "state.h"
#include "tpprof/base/units.h"

/* The first namespaces have fixed inode numbers. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU

long sysctl_read(const char *name, long fallback)
{
	char *text = read_attribute("/proc/sys/%s", name), *end = text;
	long value = text ? strtol(text, &end, 10) : 0;

	if (end == text)
		value = fallback;
	free(text);
	return value;
}

static bool in_later_namespace(const char *path, ino_t initial)
{
	struct stat status;

	return !stat(path, &status) && status.st_ino != initial;
}

bool in_user_namespace(void)
{
	return in_later_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE);
}

bool in_pid_namespace(void)
{
	return in_later_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

bool under_seccomp(void)
{
	return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER;
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[capability / 32].effective >> capability % 32 & 1 && !in_user_namespace();
}

bool has_perfmon(void)
{
	return has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN);
}

/* As perf writes it on x86: "GenuineIntel,6,85,7". Its Intel PT decoder goes by this. */
static char *cpu_id_of(const char *cpuinfo)
{
	static const char *const keys[] = { "vendor_id", "cpu family", "model", "stepping" };
	struct words parts = { 0 };
	char *id;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		char *value = find_attribute(cpuinfo, keys[i]);

		if (value)
			vec_push(&parts, value);
	}
	id = parts.count == ARRAY_SIZE(keys) ? words_join(&parts, ",") : NULL;
	words_release(&parts);
	return id;
}

static void describe_cpus(const struct kernel *kernel, struct metadata *metadata)
{
	int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	struct cpu_list cpus = { 0 };
	char first_cpu[1024] = "";

	/* The whole file is slow to make on a large machine, and says the same for each CPU. */
	if (fd >= 0) {
		(void)!read(fd, first_cpu, sizeof(first_cpu) - 1);
		close(fd);
	}
	metadata->cpu_model = find_attribute(first_cpu, "model name");
	metadata->cpu_id = cpu_id_of(first_cpu);

	cpus_online(kernel, &cpus);
	metadata->cpus_online = (u32)cpus.count;
	cpus_possible(kernel, &cpus);
	metadata->cpus_possible = (u32)cpus.count;
	vec_release(&cpus);
}

void machine_identify(struct metadata *metadata)
{
	struct utsname names = { 0 };

	uname(&names);
	metadata->hostname = mem_strdup(names.nodename);
	metadata->kernel_release = mem_strdup(names.release);
	metadata->arch = mem_strdup(names.machine);
	metadata->boot_id = read_attribute("/proc/sys/kernel/random/boot_id");
	metadata->big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
	metadata->long_size = strstr(names.machine, "64") ? 8 : sizeof(long);
}

void machine_describe(struct kernel *kernel, struct metadata *metadata)
{
	struct sysinfo memory = { 0 };
	struct timespec now;
	size_t count;
	const struct pmu *pmus = kernel_pmus(kernel, &count);

	machine_identify(metadata);
	describe_cpus(kernel, metadata);
	sysinfo(&memory);
	metadata->memory_kib = (u64)memory.totalram * memory.mem_unit / KIB;

	for (size_t i = 0; i < count; i++)
		vec_push(&metadata->pmus,
			 (struct pmu_name){ pmus[i].type, mem_strdup(pmus[i].name) });
	metadata->kernel_max_stack = (u32)sysctl_read(SYSCTL_MAX_STACK, 0);
	metadata->clock_sample = monotonic_now();
	clock_gettime(CLOCK_REALTIME, &now);
	metadata->clock_realtime = (u64)now.tv_sec * NSEC_PER_SEC + (u64)now.tv_nsec;
}
