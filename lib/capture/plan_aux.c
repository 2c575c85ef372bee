/*
 * AUX samples. A group's leader keeps writing a hardware trace round its AUX area, and the kernel
 * copies the newest bytes of that into each sample of the other members.
 */
#include "plan.h"
#include "ring.h"
#include "tpprof/base/units.h"

#define AUX_SAMPLE_MAX (60 * KIB)
#define AUX_AREA_MIN (128 * KIB)
#define STACK_COPY_MIN (2 * KIB)

/* Decoding starts at a PSB packet, which Intel PT emits every 2 KiB << psb_period. */
#define PSB_PERIOD_UNIT (2 * KIB)
#define PSB_MARGIN 256

#define AUXTRACE_INTEL_PT 1
#define AUX_EXAMPLE "--aux-sample -e '{intel_pt//u,syscalls:openat}'"

bool is_aux_leader(const struct event_spec *spec)
{
	return spec->pmu && spec->pmu->has_aux;
}

static struct error *refuse_without_leader(const struct plan *plan, const struct event_spec *spec)
{
	size_t count;
	const struct pmu *pmus = kernel_pmus(plan->options->kernel, &count);

	for (size_t i = 0; i < count; i++)
		if (pmus[i].samples_aux)
			return error_remedy(
				error_usage("AUX samples of %s need it in a group that %s leads",
					    spec->name, pmus[i].name),
				"for example: --aux-sample -e '{%s//u,%s}'", pmus[i].name,
				spec->name);
	return error_remedy(error_new("this machine has no PMU that can provide AUX samples"),
			    "they need Intel PT (/sys/bus/event_source/devices/intel_pt), which "
			    "most virtual machines hide;\n--aux-sample=0 records empty ones");
}

/* As in perf, a leader on its own adopts the ungrouped events that follow it. */
static void adopt_followers(struct plan *plan, u32 leader)
{
	for (u32 i = leader + 1; i < plan->events.count; i++) {
		struct planned_event *event = &plan->events.items[i];

		if (event->role != ROLE_PLAIN || event->spec.leader != i ||
		    event[1].spec.leader == i || is_aux_leader(&event->spec))
			return;
		event->spec.leader = leader;
		event->spec.attr.disabled = event->spec.attr.enable_on_exec = 0;
	}
}

static u64 format_value(const struct event_spec *leader, const char *term)
{
	const struct pmu_format *format = pmu_find_format(leader->pmu, term);

	return format ? pmu_format_get(format, &leader->attr) : 0;
}

static void check_psb_period(struct plan *plan, const struct event_spec *leader, u32 size)
{
	u64 needed = (PSB_PERIOD_UNIT << format_value(leader, "psb_period")) + PSB_MARGIN;

	if (!strcmp(leader->pmu->name, "intel_pt") && size < needed)
		notices_add(plan->notices,
			    "AUX samples of %u bytes may hold no point to start decoding from; "
			    "use --aux-sample=%llu or more, or a lower psb_period",
			    size, needed);
}

static void reduce(struct plan *plan, const char *what, u32 *size, size_t excess, size_t floor)
{
	u32 reduced = (u32)(*size - MIN(excess, *size - MIN(floor, *size)));

	reduced -= reduced % sizeof(u64);
	if (reduced != *size)
		notices_add(plan->notices,
			    "%s reduced from %u to %u bytes: a whole sample must fit in %u", what,
			    *size, reduced, RECORD_SIZE_MAX);
	*size = reduced;
}

static size_t excess_of(const struct plan *plan, const struct perf_event_attr *attr)
{
	size_t size = plan_sample_size(plan, attr);

	return size - MIN(size, RECORD_SIZE_MAX);
}

/* Left to itself, the kernel would give the stack all that it asks for, and AUX the crumbs. */
static void share_record(struct plan *plan, struct event_spec *spec)
{
	struct perf_event_attr *attr = &spec->attr;
	bool stack_chosen = plan->options->stack_size || spec->given & GIVEN_STACK_SIZE;
	size_t stack_floor =
		stack_chosen && attr->aux_sample_size ? RECORD_SIZE_MAX / 2 : STACK_COPY_MIN;

	reduce(plan, "the stack copy is", &attr->sample_stack_user, excess_of(plan, attr),
	       stack_floor);
	reduce(plan, "AUX samples are", &attr->aux_sample_size, excess_of(plan, attr), 0);
}

static struct error *set_aux_sample(struct plan *plan, struct event_spec *spec, u64 size)
{
	const struct event_spec *leader = &plan->events.items[spec->leader].spec;

	spec->attr.sample_type |= PERF_SAMPLE_AUX;
	if (size && !is_aux_leader(leader))
		return refuse_without_leader(plan, spec);
	if (!kernel_has(plan->options->kernel, FEATURE_AUX_SAMPLE))
		return error_remedy(error_new("this kernel has no PERF_SAMPLE_AUX"),
				    "--aux-sample needs Linux 5.5 or later");
	if (size > AUX_SAMPLE_MAX)
		notices_add(plan->notices,
			    "AUX samples are reduced from %llu to %llu bytes, "
			    "the most that a record can hold",
			    size, AUX_SAMPLE_MAX);
	spec->attr.aux_sample_size = (u32)ALIGN_UP(MIN(size, AUX_SAMPLE_MAX), sizeof(u64));
	share_record(plan, spec);
	if (size)
		check_psb_period(plan, leader, spec->attr.aux_sample_size);
	return NULL;
}

static bool has_sampling_member(const struct plan *plan, u32 leader)
{
	vec_for_each(event, &plan->events)
		if (event->spec.leader == leader && event->spec.attr.sample_type & PERF_SAMPLE_AUX)
			return true;
	return false;
}

static struct error *check_leader(struct plan *plan, u32 index)
{
	const struct event_spec *spec = &plan->events.items[index].spec;

	if (!spec->pmu->samples_aux)
		return error_remedy(error_new("%s cannot provide AUX samples", spec->pmu->name),
				    "they need Intel PT; to record a whole trace, use perf");
	if (spec->leader != index || plan->aux_size)
		return error_remedy(
			error_usage("%s must come once, and first in its group", spec->name),
			"for example: " AUX_EXAMPLE);
	if (!has_sampling_member(plan, index))
		return error_remedy(
			error_usage("%s is recorded only as samples on other events", spec->name),
			"for example: " AUX_EXAMPLE "\nto record a whole trace, use perf");
	plan->aux_size = plan->options->aux_size ?: AUX_AREA_MIN;
	return NULL;
}

/* Beside a group with a leader, --aux-sample leaves the other events alone. */
static bool takes_option(const struct plan *plan, const struct planned_event *event,
			 bool has_leader)
{
	const struct capture_options *options = plan->options;

	if (!options->aux_sample || is_aux_leader(&event->spec))
		return false;
	if (has_leader && options->aux_sample_size)
		return is_aux_leader(&plan->events.items[event->spec.leader].spec);
	return event->role == ROLE_PLAIN || event->role == ROLE_OFF_CPU ||
	       event->role == ROLE_WALL_CPU;
}

struct error *plan_aux(struct plan *plan)
{
	struct planned_event *events = plan->events.items;
	struct error *error = NULL;
	bool has_leader = false;

	for (u32 i = 0; i < plan->events.count; i++)
		if (is_aux_leader(&events[i].spec) && events[i].spec.leader == i) {
			adopt_followers(plan, i);
			has_leader = true;
		}
	for (u32 i = 0; !error && i < plan->events.count; i++) {
		struct event_spec *spec = &events[i].spec;

		if (spec->given & GIVEN_AUX_SAMPLE)
			error = set_aux_sample(plan, spec, spec->attr.aux_sample_size);
		else if (takes_option(plan, &events[i], has_leader))
			error = set_aux_sample(plan, spec, plan->options->aux_sample_size);
		else
			share_record(plan, spec);
	}
	for (u32 i = 0; !error && i < plan->events.count; i++)
		if (is_aux_leader(&events[i].spec))
			error = check_leader(plan, i);
	return error;
}

static u64 format_mask(const struct pmu *pmu, const char *term)
{
	const struct pmu_format *format = pmu_find_format(pmu, term);

	return format ? format->mask : 0;
}

/*
 * Samples are on CLOCK_MONOTONIC, which the trace's timestamps cannot be converted to. So this
 * gives no conversion, and perf decodes each sample's trace without times.
 */
static void describe_intel_pt(const struct pmu *pmu, struct outbuf *out)
{
	enum {
		PMU_TYPE,
		TSC_BIT = 5,
		NORETCOMP_BIT,
		PER_CPU_MMAPS = 9,
		MTC_BIT,
		MTC_FREQ_BITS,
		CYC_BIT = 14,
		WORDS = 17
	};
	const u64 words[WORDS] = {
		[PMU_TYPE] = pmu->type,
		[TSC_BIT] = format_mask(pmu, "tsc"),
		[NORETCOMP_BIT] = format_mask(pmu, "noretcomp"),
		[PER_CPU_MMAPS] = true,
		[MTC_BIT] = format_mask(pmu, "mtc"),
		[MTC_FREQ_BITS] = format_mask(pmu, "mtc_period"),
		[CYC_BIT] = format_mask(pmu, "cyc"),
	};
	size_t start = record_begin(out, RECORD_AUXTRACE_INFO, 0);

	put_u32(out, AUXTRACE_INTEL_PT);
	put_u32(out, 0);
	out_bytes(out, words, sizeof(words));
	record_end(out, start);
}

void plan_describe_aux(const struct plan *plan, struct outbuf *out)
{
	vec_for_each(event, &plan->events)
		if (is_aux_leader(&event->spec) && !strcmp(event->spec.pmu->name, "intel_pt"))
			describe_intel_pt(event->spec.pmu, out);
}
