/* Events on a hybrid machine: how each kind of core counts them. event.h has the model. */
#include "parser.h"
#include "tpprof/kernel/explain.h"

/* A generic event picks a PMU by its type, in the upper half of the config. */
#define PMU_TYPE_SHIFT 32

static bool is_generic(u32 type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

void core_event_apply(const struct core_event *core, struct perf_event_attr *attr)
{
	attr->type = core->type;
	attr->config = core->config;
	attr->config1 = core->config1;
	attr->config2 = core->config2;
}

struct core_event core_event_of(const struct pmu *pmu, const struct perf_event_attr *attr)
{
	return (struct core_event){ pmu, attr->type, attr->config, attr->config1, attr->config2 };
}

const struct core_event *event_on_core(const struct event_spec *spec, const struct pmu *pmu)
{
	vec_for_each(core, &spec->cores)
		if (core->pmu == pmu)
			return core;
	return NULL;
}

/* Being refused for want of permission says nothing about the machine. */
bool generic_event_exists(struct kernel *kernel, u32 type, u64 config, int cpu)
{
	/* Apple's PMUs accept only events that exclude guests. */
	struct perf_event_attr attr = { .type = type,
					.config = config,
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_guest = 1 };
	int fd = kernel_open(kernel, &attr, (struct slot){ .cpu = cpu }, -1);

	kernel_close(kernel, fd);
	return fd >= 0 || !open_unsupported(-fd, &attr);
}

/*
 * Arm kernels before 6.6 do not take a PMU's type in the config. They give a generic event to the
 * PMU of the CPU that it is opened on.
 */
static void add_generic(struct kernel *kernel, struct event_spec *spec, const struct pmu *pmu)
{
	struct core_event core = core_event_of(pmu, &spec->attr);
	u64 with_pmu = core.config | (u64)pmu->type << PMU_TYPE_SHIFT;

	if (generic_event_exists(kernel, core.type, with_pmu, pmu->cpus.items[0]))
		core.config = with_pmu;
	else if (!generic_event_exists(kernel, core.type, core.config, pmu->cpus.items[0]))
		return;
	vec_push(&spec->cores, core);
}

void event_find_cores(struct kernel *kernel, struct event_spec *spec)
{
	bool is_raw = spec->attr.type == PERF_TYPE_RAW && !spec->pmu;

	if (spec->cores.count || (!spec->pmu && !is_raw && !is_generic(spec->attr.type)))
		return;
	for_each_core_pmu(pmu, kernel) {
		if (!pmu->is_hybrid || (spec->pmu && spec->pmu != pmu))
			continue;
		if (is_generic(spec->attr.type)) {
			add_generic(kernel, spec, pmu);
		} else {
			vec_push(&spec->cores, core_event_of(pmu, &spec->attr));
			vec_last(&spec->cores).type = pmu->type;
		}
	}
	if (!spec->pmu || !spec->pmu->is_hybrid)
		return;
	/* An event that its PMU lacks must not be counted by another PMU instead. */
	if (spec->cores.count)
		core_event_apply(spec->cores.items, &spec->attr);
	else
		spec->attr.config |= (u64)spec->pmu->type << PMU_TYPE_SHIFT;
}

struct error *event_list_join_cores(struct event_list *list, size_t first)
{
	struct event_spec *joined = &list->items[first];

	if (!joined->pmu->is_hybrid)
		return NULL;
	for (size_t i = first + 1; i < list->count; i++)
		if (list->items[i].scale != joined->scale)
			return error_remedy(error_usage("%s has another unit on each kind of core",
							joined->name),
					    "name the PMU, such as %s", joined->pmu->name);
	for (size_t i = first + 1; i < list->count; i++) {
		vec_for_each(core, &list->items[i].cores)
			vec_push(&joined->cores, *core);
		event_spec_release(&list->items[i]);
	}
	list->count = first + 1;
	joined->pmu = NULL;
	/* Other tools take the raw type for "the CPU", and any other for that one PMU. */
	vec_for_each(core, &joined->cores)
		if (core->type == PERF_TYPE_RAW)
			core_event_apply(core, &joined->attr);
	if (is_generic(joined->attr.type))
		joined->attr.config = (u32)joined->attr.config;
	return NULL;
}

/* Takes from @spec the cores that cannot count @other. */
static void keep_shared_cores(struct event_spec *spec, const struct event_spec *other)
{
	size_t kept = 0;

	vec_for_each(core, &spec->cores)
		if (event_on_core(other, core->pmu))
			spec->cores.items[kept++] = *core;
	spec->cores.count = kept;
}

struct error *event_list_narrow_group(struct event_list *list, size_t leader)
{
	struct event_spec *first = NULL, *end = list->items + list->count;

	for (struct event_spec *spec = &list->items[leader]; spec < end; spec++) {
		if (!spec->cores.count)
			continue;
		first = first ?: spec;
		keep_shared_cores(first, spec);
		if (!first->cores.count)
			return error_remedy(
				error_usage("no kind of core can count %s together with the events "
					    "before it in its group",
					    spec->name),
				"make a group for each PMU, or leave the PMUs out to count on all "
				"cores: '{cycles,instructions}'");
	}
	for (struct event_spec *spec = first; spec && spec < end; spec++)
		keep_shared_cores(spec, first);
	return NULL;
}

bool event_misses_cores(struct kernel *kernel, const struct event_spec *spec)
{
	return spec->cores.count && spec->cores.count < core_pmu_count(kernel);
}

bool event_needs_cpu(struct kernel *kernel, const struct event_spec *spec)
{
	vec_for_each(core, &spec->cores)
		if (is_generic(core->type) && !(core->config >> PMU_TYPE_SHIFT))
			return true;
	return event_misses_cores(kernel, spec);
}

bool events_share_cores(const struct event_spec *a, const struct event_spec *b)
{
	vec_for_each(core, &a->cores)
		if (!event_on_core(b, core->pmu))
			return false;
	return a->cores.count == b->cores.count;
}
