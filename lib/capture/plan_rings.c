/* How large the rings are, and how full they get before the drain thread is woken. */
#include <linux/capability.h>
#include <unistd.h>

#include "plan.h"
#include "ring.h"
#include "tpprof/base/units.h"

/* An event that fires at every hit can write 300 MB a second on a CPU, and 5 GB with stacks. */
#define RING_SIZE_TRACED (16 * MIB)
#define RING_SIZE_TRACED_STACKS (64 * MIB)
#define RING_SIZE_MIN (512 * KIB)
#define RING_SIZE_MAX GIB
#define RING_FILLS_A_SECOND 16 /* at a known frequency */
#define WAKEUP_FILL_MAX (2 * MIB)
#define SIDEBAND_SIZE MIB
#define SIDEBAND_SIZE_MIN (16 * KIB) /* a few records with the longest paths */
#define RING_TO_SIDEBAND 16          /* at 8, the two miss the usual lock limit by a page */
#define MEMORY_SHARE 32              /* all rings together take at most this part of RAM */
#define MEMORY_MAX (2 * GIB)         /* and this, which takes half a second to clear */
#define MLOCK_KB_DEFAULT 516

static size_t power_of_two_from(size_t size)
{
	size_t power = page_size();

	while (power < size)
		power *= 2;
	return power;
}

static size_t largest_sample(const struct plan *plan)
{
	size_t largest = 0;

	vec_for_each(event, &plan->events) {
		size_t size = plan_sample_size(plan, &event->spec.attr);

		largest = MAX(largest, MIN(size, RECORD_SIZE_MAX));
	}
	return largest;
}

static size_t size_for_job(const struct plan *plan)
{
	size_t size = RING_SIZE_MIN;
	u64 bytes_a_second = 0;

	vec_for_each(event, &plan->events) {
		const struct perf_event_attr *attr = &event->spec.attr;
		bool bulky = attr->sample_stack_user || attr->aux_sample_size;

		if (attr->freq)
			bytes_a_second += attr->sample_freq * plan_sample_size(plan, attr);
		else if (event->role != ROLE_SIDEBAND)
			size = MAX(size, bulky ? RING_SIZE_TRACED_STACKS : RING_SIZE_TRACED);
	}
	size = MAX(size, MIN(bytes_a_second / RING_FILLS_A_SECOND, RING_SIZE_TRACED_STACKS));
	return power_of_two_from(size);
}

static u64 cpu_count(void)
{
	return (u64)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

/* What the rings of one CPU may lock. The command is already forked, and keeps its own limit. */
static u64 lockable_for_each_cpu(void)
{
	u64 allowance = (u64)sysctl_read(SYSCTL_MLOCK_KB, MLOCK_KB_DEFAULT) * KIB;
	struct rlimit limit;

	if (has_capability(CAP_IPC_LOCK) || sysctl_read(SYSCTL_PARANOID, 2) < 0 ||
	    getrlimit(RLIMIT_MEMLOCK, &limit))
		return UINT64_MAX;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
	return allowance + MIN(limit.rlim_max / cpu_count(), UINT64_MAX - allowance);
}

/* Rings whose size the user chose may take more than the usual share of the memory. */
static u64 room_for_each_cpu(const struct plan *plan)
{
	u64 memory = (u64)sysconf(_SC_PHYS_PAGES) * page_size(), lockable = lockable_for_each_cpu();

	if (plan->options->ring_size)
		return lockable;
	return MIN(lockable, MIN(memory / MEMORY_SHARE, MEMORY_MAX) / cpu_count());
}

static void set_wakeups(struct plan *plan)
{
	/* Early enough to leave most of the ring for the time that the thread takes to run. */
	size_t fill = MIN(plan->ring_size / 4, WAKEUP_FILL_MAX);

	vec_for_each(event, &plan->events) {
		event->spec.attr.watermark = 1;
		/* A new binary has to be reached while its process still lives. */
		event->spec.attr.wakeup_watermark = event->role == ROLE_SIDEBAND ? 1 : (u32)fill;
	}
}

bool plan_shrink_rings(struct plan *plan)
{
	bool can_halve = !plan->options->ring_size && plan->ring_size / 2 > largest_sample(plan) &&
			 plan->ring_size > page_size();
	bool can_halve_sideband = plan->sideband_size > MAX(SIDEBAND_SIZE_MIN, page_size());

	if (can_halve_sideband &&
	    (!can_halve || plan->sideband_size > plan->ring_size / RING_TO_SIDEBAND))
		plan->sideband_size /= 2;
	else if (can_halve)
		plan->ring_size /= 2;
	set_wakeups(plan);
	return can_halve || can_halve_sideband;
}

static struct error *round_chosen(struct plan *plan, const char *what, size_t *size)
{
	size_t rounded;

	if (*size > RING_SIZE_MAX)
		return error_remedy(
			error_usage("%s of %s is too large", what, format_size(*size).text),
			"the most for -m is %s", format_size(RING_SIZE_MAX).text);
	rounded = power_of_two_from(*size);
	if (rounded != *size)
		notices_add(plan->notices, "%s must be a power of two: using %zu pages", what,
			    rounded / page_size());
	*size = rounded;
	return NULL;
}

static struct error *check_minimum(const struct plan *plan)
{
	size_t largest = largest_sample(plan);

	if (plan->ring_size > largest)
		return NULL;
	return error_remedy(error_usage("a ring of %s is too small for one sample of %s",
					format_size(plan->ring_size).text,
					format_size(largest).text),
			    "the minimum is -m %zu; or make samples smaller with --call-graph fp "
			    "or --call-graph none",
			    power_of_two_from(largest + 1) / page_size());
}

static void check_aux_area(struct plan *plan)
{
	vec_for_each(event, &plan->events)
		if (event->spec.attr.aux_sample_size > plan->aux_size)
			notices_add(
				plan->notices,
				"AUX samples are reduced to %zu bytes, the size of the AUX area",
				plan->aux_size);
}

struct error *plan_rings(struct plan *plan)
{
	u64 room = room_for_each_cpu(plan);
	struct error *error;

	plan->ring_size = plan->options->ring_size ?: size_for_job(plan);
	error = round_chosen(plan, "a ring", &plan->ring_size) ?: check_minimum(plan);
	if (!error && plan->aux_size)
		error = round_chosen(plan, "an AUX area", &plan->aux_size);
	if (error)
		return error;
	/* -m is also the remedy for lost mapping records, so their ring grows with it. */
	plan->sideband_size = MAX(
		SIDEBAND_SIZE, plan->ring_size / (plan->options->ring_size ? 2 : RING_TO_SIDEBAND));
	check_aux_area(plan);
	set_wakeups(plan);
	while (plan->ring_size + plan->sideband_size + plan->aux_size + 2 * page_size() > room &&
	       plan->sideband_size > (plan->options->ring_size ? SIDEBAND_SIZE / 8 : 0))
		if (!plan_shrink_rings(plan))
			break;
	return NULL;
}
