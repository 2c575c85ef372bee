/* Names for events that a file leaves unnamed, spelt as perf shows them. */
#include "lib/datafile/description.h"
#include "lib/datafile/tracing_data.h"
#include "tpprof/base/arena.h"
#include "tpprof/event/catalog.h"

struct name_sources {
	const struct description *description;
	struct map formats, pmus;
	struct map generic; /* names, by event_key() */
	struct arena names;
};

static void add_generic_name(void *context, const struct catalog_entry *entry)
{
	struct name_sources *sources = context;

	map_insert(&sources->generic, event_key(entry->type, entry->config))->pointer =
		arena_strdup(&sources->names, entry->name);
}

/* False if @attr is none of the kernel's generic events. */
static bool write_generic_name(struct outbuf *out, const struct name_sources *sources,
			       const struct perf_event_attr *attr)
{
	/* A hybrid machine has a PMU's type in the upper half of the config. */
	const char *name = map_get(&sources->generic, event_key(attr->type, (u32)attr->config));

	if (name)
		out_str(out, name);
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
	/* By default perf counts guests only if it is given some other modifier. */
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
	if (write_generic_name(&out, sources, attr)) {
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

	catalog_visit_builtin(add_generic_name, &sources);
	formats_by_id(metadata, &sources.formats);
	vec_for_each(pmu, &metadata->pmus)
		map_insert(&sources.pmus, pmu->type)->pointer = pmu->name;
	vec_for_each(event, &metadata->events)
		if (!(*event)->name)
			(*event)->name = name_of(&sources, &(*event)->attr);
	map_release(&sources.formats);
	map_release(&sources.pmus);
	map_release(&sources.generic);
	arena_release(&sources.names);
}
