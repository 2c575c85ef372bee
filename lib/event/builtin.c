/* The events that the kernel's ABI numbers: hardware, software, cache and raw. */
#include <strings.h>

#include "parser.h"
#include "tpprof/event/catalog.h"

#define SOFTWARE_BPF_OUTPUT 10
#define SOFTWARE_CGROUP_SWITCHES 11
#define HEX_DIGITS "0123456789abcdefABCDEF"

#define HARDWARE(id)                                                                               \
	.kind = EVENT_HARDWARE, .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##id
#define SOFTWARE(id) .kind = EVENT_SOFTWARE, .type = PERF_TYPE_SOFTWARE, .config = (id)

static const struct catalog_entry named_events[] = {
	{ HARDWARE(CPU_CYCLES), .name = "cycles", "cpu-cycles", "CPU cycles" },
	{ HARDWARE(INSTRUCTIONS), .name = "instructions", NULL, "instructions retired" },
	{ HARDWARE(CACHE_REFERENCES), .name = "cache-references", NULL,
	  "last-level cache accesses" },
	{ HARDWARE(CACHE_MISSES), .name = "cache-misses", NULL, "last-level cache misses" },
	{ HARDWARE(BRANCH_INSTRUCTIONS), .name = "branches", "branch-instructions",
	  "branches retired" },
	{ HARDWARE(BRANCH_MISSES), .name = "branch-misses", NULL, "mispredicted branches" },
	{ HARDWARE(BUS_CYCLES), .name = "bus-cycles", NULL, "bus cycles" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), .name = "stalled-cycles-frontend",
	  "idle-cycles-frontend", "cycles with nothing issued" },
	{ HARDWARE(STALLED_CYCLES_BACKEND), .name = "stalled-cycles-backend", "idle-cycles-backend",
	  "cycles with nothing retired" },
	{ HARDWARE(REF_CPU_CYCLES), .name = "ref-cycles", NULL, "cycles at a fixed frequency" },

	{ SOFTWARE(PERF_COUNT_SW_CPU_CLOCK), .name = "cpu-clock", NULL,
	  "time, by each CPU's timer" },
	{ SOFTWARE(PERF_COUNT_SW_TASK_CLOCK), .name = "task-clock", NULL, "time on a CPU" },
	{ SOFTWARE(PERF_COUNT_SW_PAGE_FAULTS), .name = "page-faults", "faults", "page faults" },
	{ SOFTWARE(PERF_COUNT_SW_PAGE_FAULTS_MIN), .name = "minor-faults", NULL,
	  "page faults that needed no I/O" },
	{ SOFTWARE(PERF_COUNT_SW_PAGE_FAULTS_MAJ), .name = "major-faults", NULL,
	  "page faults that waited for I/O" },
	{ SOFTWARE(PERF_COUNT_SW_CONTEXT_SWITCHES), .name = "context-switches", "cs",
	  "switches off a CPU" },
	{ SOFTWARE(PERF_COUNT_SW_CPU_MIGRATIONS), .name = "cpu-migrations", "migrations",
	  "moves to another CPU" },
	{ SOFTWARE(SOFTWARE_CGROUP_SWITCHES), .name = "cgroup-switches", NULL,
	  "switches to a task of another cgroup" },
	{ SOFTWARE(PERF_COUNT_SW_ALIGNMENT_FAULTS), .name = "alignment-faults", NULL,
	  "unaligned accesses that the kernel fixed" },
	{ SOFTWARE(PERF_COUNT_SW_EMULATION_FAULTS), .name = "emulation-faults", NULL,
	  "instructions that the kernel emulated" },
	{ SOFTWARE(SOFTWARE_BPF_OUTPUT), .name = "bpf-output", NULL, "output of BPF programs" },
	{ SOFTWARE(PERF_COUNT_SW_DUMMY), .name = "dummy", NULL, "counts nothing" },
};

/* A cache event is CACHE-OPERATION-RESULT. Each row is indexed by the ABI's number. */
#define SPELLINGS_MAX 5
typedef const char *const spellings[SPELLINGS_MAX];

static spellings caches[] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};

static spellings operations[] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};

static spellings results[] = {
	{ "refs", "reference", "ops", "access" },
	{ "misses", "miss" },
};

/* Steps *@text past a word of @rows and its dash, and gives the row; or -1. */
static int take_word(const char **text, spellings *rows, size_t row_count)
{
	for (size_t i = 0; i < row_count * SPELLINGS_MAX; i++) {
		const char *word = rows[i / SPELLINGS_MAX][i % SPELLINGS_MAX], *end;

		if (!word || strncasecmp(*text, word, strlen(word)))
			continue;
		end = *text + strlen(word);
		if (!*end || (*end == '-' && end[1])) {
			*text = end + !!*end;
			return (int)(i / SPELLINGS_MAX);
		}
	}
	return -1;
}

static bool cache_has_operation(int cache, int operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static u64 cache_config(int cache, int operation, int result)
{
	return (u64)cache | (u64)operation << 8 | (u64)result << 16;
}

static bool find_cache_event(const char *name, u64 *config)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches));
	int operation = take_word(&name, operations, ARRAY_SIZE(operations));
	int result = take_word(&name, results, ARRAY_SIZE(results));

	if (cache < 0 || *name || !cache_has_operation(cache, MAX(operation, 0)))
		return false;
	*config = cache_config(cache, MAX(operation, 0), MAX(result, 0));
	return true;
}

static bool find_raw_event(const char *name, u64 *config)
{
	const char *digits = name + 1;
	size_t length;

	/* Whoever writes "read" means the syscall. Event 0xead can be written r0ead. */
	if ((*name != 'r' && *name != 'R') || !strcasecmp(name, "read"))
		return false;
	digits = skip_prefix(digits, "0x") ?: digits;
	length = strspn(digits, HEX_DIGITS);
	if (!length || length > 16 || digits[length])
		return false;
	*config = strtoull(digits, NULL, 16);
	return true;
}

bool builtin_event_find(const char *name, u32 *type, u64 *config)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		const struct catalog_entry *event = &named_events[i];

		if (!strcasecmp(name, event->name) ||
		    (event->alias && !strcasecmp(name, event->alias))) {
			*type = event->type;
			*config = event->config;
			return true;
		}
	}
	*type = PERF_TYPE_HW_CACHE;
	if (find_cache_event(name, config))
		return true;
	*type = PERF_TYPE_RAW;
	return find_raw_event(name, config);
}

bool event_builtin_id(const struct event_spec *spec, u32 *type, u64 *config)
{
	if (spec->pmu_alias)
		return builtin_event_find(spec->pmu_alias, type, config) &&
		       *type == PERF_TYPE_HARDWARE;
	*type = spec->attr.type;
	*config = (u32)spec->attr.config; /* without the PMU that a hybrid machine adds */
	return *type == PERF_TYPE_HARDWARE || *type == PERF_TYPE_SOFTWARE ||
	       *type == PERF_TYPE_HW_CACHE;
}

static void visit_cache_event(int cache, int operation, int result, catalog_visitor *visit,
			      void *context)
{
	char *name = mem_printf("%s-%s%s", caches[cache][0], operations[operation][!result],
				result ? "-misses" : "");

	visit(context, &(struct catalog_entry){ .kind = EVENT_CACHE,
						.name = name,
						.type = PERF_TYPE_HW_CACHE,
						.config = cache_config(cache, operation, result) });
	free(name);
}

void catalog_visit_builtin(catalog_visitor *visit, void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++)
		visit(context, &named_events[i]);
	for (int cache = 0; cache < (int)ARRAY_SIZE(caches); cache++) {
		for (int operation = 0; operation < (int)ARRAY_SIZE(operations); operation++) {
			if (!cache_has_operation(cache, operation))
				continue;
			for (int result = 0; result < (int)ARRAY_SIZE(results); result++)
				visit_cache_event(cache, operation, result, visit, context);
		}
	}
}
