/* Derived metrics, and hints about zeros and about the cost of probes. */
#include "ui/count_notes.h"

#include "tpprof/base/units.h"
#include "tpprof/syscall/syscalls.h"
#include "tpprof/syscall/tracepoints.h"

/* An event's type and config as one number. */
#define KEY(type, config) ((u64)(type) << 32 | (config))
#define HARDWARE(id) KEY(PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id)
#define SOFTWARE(id) KEY(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id)
#define CACHE(id, result)                                                                          \
	KEY(PERF_TYPE_HW_CACHE,                                                                    \
	    PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_RESULT_##result << 16)
#define CLOCK SOFTWARE(TASK_CLOCK)
/* At a few microseconds each, hits this close together take several percent of a CPU. */
#define COSTLY_HIT_INTERVAL (100 * NSEC_PER_USEC)
#define COSTLY_HITS_MIN 1000

static const struct ratio {
	u64 event, base;
	double factor;
	const char *unit;
} ratios[] = {
	{ HARDWARE(CPU_CYCLES), CLOCK, 1, "GHz" },
	{ HARDWARE(INSTRUCTIONS), HARDWARE(CPU_CYCLES), 1, "insn per cycle" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES), 100, "% frontend cycles idle" },
	{ HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES), 100, "% backend cycles idle" },
	{ HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS), 100, "% of all branches" },
	{ HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES), 100, "% of all cache refs" },
	{ CACHE(L1D, MISS), CACHE(L1D, ACCESS), 100, "% of all L1-dcache loads" },
	{ CACHE(LL, MISS), CACHE(LL, ACCESS), 100, "% of all LLC loads" },
	{ CACHE(DTLB, MISS), CACHE(DTLB, ACCESS), 100, "% of all dTLB loads" },
};

static u64 key_of(const struct event_spec *spec)
{
	u64 config;
	u32 type;

	if (counts_time(spec))
		return CLOCK;
	return event_builtin_id(spec, &type, &config) ? KEY(type, config) : UINT64_MAX;
}

static bool is_base(u64 key)
{
	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++)
		if (ratios[i].base == key)
			return true;
	return false;
}

struct metric_bases metric_bases_of(const struct tally *tally, const struct tally_place *place)
{
	struct metric_bases bases = { .tally = tally, .place = place };

	for (size_t i = 0; i < tally->events->count && bases.count < METRIC_BASES; i++)
		if (place->cells[i].value.sum && is_base(key_of(&tally->events->items[i])))
			bases.events[bases.count++] = i;
	return bases;
}

/* Whether both were counted in the same modes and on the same cores. A clock suits any mode. */
static bool are_comparable(const struct tally *tally, const struct event_spec *spec,
			   const struct event_spec *base)
{
	bool on_one_cpu = tally->split == SPLIT_BY_CPU;

	if (counts_time(base))
		return on_one_cpu || !event_misses_cores(tally->events->kernel, spec);
	return base->attr.exclude_user == spec->attr.exclude_user &&
	       base->attr.exclude_kernel == spec->attr.exclude_kernel &&
	       (on_one_cpu || events_share_cores(spec, base));
}

/* The count of the event with @key that can be compared with @of; or 0. */
static double base_count(const struct metric_bases *bases, u64 key, const struct event_spec *of)
{
	for (size_t i = 0; i < bases->count; i++) {
		const struct event_spec *base = &bases->tally->events->items[bases->events[i]];

		if (key_of(base) == key && are_comparable(bases->tally, of, base))
			return bases->place->cells[bases->events[i]].value.mean;
	}
	return 0;
}

static struct metric rate(double each_second)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	size_t unit = 0;

	for (; each_second >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		each_second /= 1000;
	return (struct metric){ each_second, units[unit] };
}

struct metric metric_of(const struct metric_bases *bases, size_t event)
{
	const struct event_spec *spec = &bases->tally->events->items[event];
	const struct tally_cell *cell = &bases->place->cells[event];
	double value = cell->value.mean, base;

	if (cell->status != TALLY_COUNTED || spec->unit || !bases->tally->elapsed.sum)
		return (struct metric){ 0 };
	if (counts_time(spec))
		return (struct metric){ value / bases->tally->elapsed.mean, "CPUs utilized" };
	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
		base = ratios[i].event == key_of(spec) ? base_count(bases, ratios[i].base, spec)
						       : 0;
		if (base > 0)
			return (struct metric){ ratios[i].factor * value / base, ratios[i].unit };
	}
	base = base_count(bases, CLOCK, spec);
	return base > 0 ? rate(value * NSEC_PER_SEC / base) : (struct metric){ 0 };
}

/* Calls that are usually made under another name. No successor means the vDSO. */
static const struct {
	const char *calls;
	const char *successor;
	bool by_libc; /* even a program that calls the old function makes the new call */
} successors[] = {
	{ "open", "openat", true },
	{ "stat lstat fstat", "newfstatat", true },
	{ "fork", "clone", true },
	{ "select", "pselect6", true },
	{ "nanosleep", "clock_nanosleep", true },
	{ "getdents", "getdents64", true },
	{ "pipe", "pipe2", true },
	{ "getrlimit setrlimit", "prlimit64", true },
	{ "utime utimes futimesat", "utimensat", true },
	{ "eventfd", "eventfd2", true },
	{ "signalfd", "signalfd4", true },
	{ "mknod", "mknodat", true },
	{ "tkill", "tgkill", true },
	{ "creat", "openat", false },
	{ "clone vfork", "clone3", false },
	{ "access", "faccessat2", false },
	{ "poll", "ppoll", false },
	{ "dup2", "dup3", false },
	{ "accept", "accept4", false },
	{ "epoll_create", "epoll_create1", false },
	{ "epoll_wait", "epoll_pwait", false },
	{ "inotify_init", "inotify_init1", false },
	{ "mkdir", "mkdirat", false },
	{ "unlink rmdir", "unlinkat", false },
	{ "rename renameat", "renameat2", false },
	{ "link", "linkat", false },
	{ "symlink", "symlinkat", false },
	{ "readlink", "readlinkat", false },
	{ "chmod", "fchmodat", false },
	{ "chown lchown", "fchownat", false },
	{ "time gettimeofday clock_gettime clock_getres getcpu", NULL, true },
};

void explain_absent_syscall(const char *name, struct notices *notices)
{
	for (size_t i = 0; i < ARRAY_SIZE(successors); i++) {
		const char *successor = successors[i].successor;
		struct words calls = { 0 };
		bool listed;

		words_split(&calls, successors[i].calls, " ");
		listed = words_contain(&calls, name);
		words_release(&calls);
		if (listed && !successor)
			notices_add(notices,
				    "no %s calls: libc usually answers %s() from the vDSO, "
				    "without entering the kernel",
				    name, name);
		else if (listed && successors[i].by_libc)
			notices_add(notices,
				    "no %s calls: libc's %s() usually calls %s; try -e syscalls:%s",
				    name, name, successor, successor);
		else if (listed)
			notices_add(notices,
				    "no %s calls: many programs use %s instead; try -e syscalls:%s",
				    name, successor, successor);
	}
}

static bool is_zero(const struct tally *tally, size_t event)
{
	bool counted = false;

	vec_for_each(place, &tally->places) {
		if (place->cells[event].value.sum)
			return false;
		counted |= place->cells[event].status == TALLY_COUNTED;
	}
	return counted;
}

void explain_zeros(const struct tally *tally, struct notices *notices)
{
	for (size_t i = 0; i < tally->events->count; i++) {
		const struct event_spec *spec = &tally->events->items[i];
		const char *call = NULL;
		u64 key = key_of(spec);

		if (spec->from_pattern || spec->filter || !is_zero(tally, i))
			continue;
		if (syscall_edge_of(spec->system, spec->tracepoint, &call) == EDGE_ENTER && call)
			explain_absent_syscall(syscall_name_of_tracepoint(call), notices);
		else if (spec->attr.exclude_kernel &&
			 (key == SOFTWARE(CONTEXT_SWITCHES) || key == SOFTWARE(CPU_MIGRATIONS)))
			notices_add(notices,
				    "context switches and migrations happen in the kernel, so "
				    "with :u they are always zero");
	}
}

void explain_cost_of_probes(const struct tally *tally, struct notices *notices)
{
	u64 hits = 0;

	vec_for_each(place, &tally->places)
		for (size_t i = 0; i < tally->events->count; i++)
			if (tally->events->items[i].probe)
				hits += series_mean(&place->cells[i].value);
	if (hits >= COSTLY_HITS_MIN && series_mean(&tally->elapsed) / hits < COSTLY_HIT_INTERVAL)
		notices_add(notices,
			    "the probes fired %s times, at up to several microseconds each, so the "
			    "times are inflated",
			    format_count(hits).text);
}
