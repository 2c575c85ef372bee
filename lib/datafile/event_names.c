/* Names for events that a file leaves unnamed, spelt as perf shows them. */
#include "lib/datafile/description.h"
#include "lib/datafile/tracing_data.h"

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

static const char *const cache_names[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
};

/* By operation, then by result. */
static const char *const cache_results[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

/* False if @attr is none of the kernel's generic events. */
static bool write_generic_name(struct outbuf *out, const struct perf_event_attr *attr)
{
	u32 config = (u32)attr->config; /* a hybrid machine has a PMU's type in the upper half */
	u8 cache = (u8)config, operation = (u8)(config >> 8), result = (u8)(config >> 16);

	if (attr->type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware_names))
		out_str(out, hardware_names[config]);
	else if (attr->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_names))
		out_str(out, software_names[config]);
	else if (attr->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(cache_names) &&
		 operation < ARRAY_SIZE(cache_results) && result < ARRAY_SIZE(*cache_results))
		out_printf(out, "%s-%s", cache_names[cache], cache_results[operation][result]);
	else if (attr->type == PERF_TYPE_BREAKPOINT)
		out_printf(out, "mem:%#llx:%s%s%s", attr->bp_addr, attr->bp_type & 1 ? "r" : "",
			   attr->bp_type & 2 ? "w" : "", attr->bp_type & 4 ? "x" : "");
	else
		return false;
	return true;
}

static void write_modifiers(struct outbuf *out, const struct perf_event_attr *attr)
{
	bool narrowed = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	/* Given any other modifier, perf counts guests unless told not to; given none, it does not.
	 */
	bool usual_guest = attr->exclude_guest != (narrowed || attr->precise_ip);
	size_t start = out->size;

	out_char(out, ':');
	out_repeat(out, 'k', narrowed && !attr->exclude_kernel);
	out_repeat(out, 'u', narrowed && !attr->exclude_user);
	out_repeat(out, 'h', narrowed && !attr->exclude_hv);
	out_repeat(out, 'p', attr->precise_ip);
	if (attr->exclude_host || !usual_guest) {
		out_repeat(out, 'H', !attr->exclude_host);
		out_repeat(out, 'G', !attr->exclude_guest);
	}
	if (out->size == start + 1)
		out->size = start;
}

struct name_sources {
	const struct description *description;
	struct map formats, pmus;
};

static char *name_of(const struct name_sources *sources, const struct perf_event_attr *attr)
{
	const struct format_text *format = map_get(&sources->formats, attr->config);
	const char *hint = name_hint_for(sources->description, attr);
	const char *pmu = map_get(&sources->pmus, attr->type);
	char *name =
		attr->type == PERF_TYPE_TRACEPOINT && format ? format_event_name(format) : NULL;
	struct outbuf out = { 0 };

	if (name)
		return name;
	if (write_generic_name(&out, attr)) {
		write_modifiers(&out, attr);
	} else if (hint) {
		out_str(&out, hint);
	} else if (attr->type == PERF_TYPE_TRACEPOINT) {
		out_printf(&out, "tracepoint:%llu", attr->config);
	} else if (attr->type == PERF_TYPE_RAW) {
		out_printf(&out, "raw 0x%llx", attr->config);
		write_modifiers(&out, attr);
	} else if (pmu) {
		out_printf(&out, "%.64s/config=%#llx/", pmu, attr->config);
	} else {
		out_printf(&out, "type%u/config=%#llx/", attr->type, attr->config);
	}
	return out_detach(&out);
}

void name_events(struct description *description)
{
	struct name_sources sources = { .description = description };
	struct metadata *metadata = description->metadata;

	formats_by_id(metadata, &sources.formats);
	vec_for_each(pmu, &metadata->pmus)
		map_insert(&sources.pmus, pmu->type)->pointer = pmu->name;
	vec_for_each(event, &metadata->events)
		if (!(*event)->name)
			(*event)->name = name_of(&sources, &(*event)->attr);
	map_release(&sources.formats);
	map_release(&sources.pmus);
}
