/*
 * A counter for each event in each slot. On a hybrid machine, a slot that follows a thread to any
 * CPU has a counter on each core PMU. Each of those runs only while the thread is on its kind of
 * core, so their values and their running times are added up before anything is scaled.
 */
#include "tpprof/capture/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "tpprof/event/open.h"
#include "tpprof/kernel/explain.h"

#define READ_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct counter {
	int fd;
	bool leads; /* its group, or itself alone: members start and stop with their leader */
	/*
	 * Or -1. On a whole CPU: the same event for tpprof alone, to subtract. For a thread on one
	 * CPU: an event that always runs there, as the time spent elsewhere is not time lost.
	 */
	int companion_fd;
	struct count total, latest;
};

struct counters {
	struct counters_options options;
	struct kernel *kernel;
	struct notices *notices;
	struct slots slots;
	struct pid_list hidden;
	bool *unsupported;          /* by event */
	size_t rows_a_slot;         /* 1, or the number of core PMUs */
	VEC(struct counter) matrix; /* by slot, then by row, then by event */
	struct error *first_refusal;
};

bool counts_time(const struct event_spec *spec)
{
	return spec->attr.type == PERF_TYPE_SOFTWARE &&
	       (spec->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
		spec->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_thread_on_cpu(struct slot slot)
{
	return slot.pid > 0 && slot.cpu >= 0 && !slot.flags;
}

static int open_companion(struct counters *counters, const struct event_spec *spec,
			  const struct event_place *place)
{
	struct slot slot = place->slot;
	struct perf_event_attr attr;

	event_attr_at(spec, place, &attr);
	attr.disabled = 1;
	attr.enable_on_exec = target_starts_at_exec(counters->options.target);
	attr.pinned = attr.exclusive = 0;
	if (is_thread_on_cpu(slot) && event_needs_hardware(spec)) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
		attr.precise_ip = 0;
		return kernel_open(counters->kernel, &attr, slot, -1);
	}
	/* Tracepoints are filtered instead; a CPU's clock and a device's counters are nobody's. */
	if (slot.pid >= 0 || spec->system || counts_time(spec) ||
	    attr.type == PERF_TYPE_BREAKPOINT || (spec->pmu && spec->pmu->per_cpu_only))
		return -1;
	return kernel_open(counters->kernel, &attr, (struct slot){ .cpu = slot.cpu }, -1);
}

static struct error *open_counter(struct counters *counters, struct event_spec *spec,
				  struct event_place place, struct counter *counter)
{
	const struct target *target = counters->options.target;
	struct perf_event_attr *attr = &spec->attr;

	counter->leads = place.group_fd < 0;
	attr->disabled = counter->leads;
	attr->enable_on_exec = counter->leads && target_starts_at_exec(target);
	attr->read_format = READ_FORMAT;
	attr->sample_period = attr->freq = 0;
	if (!(spec->given & GIVEN_INHERIT))
		attr->inherit = target_inherits(target);
	return event_open(counters->kernel, spec, &place, counters->notices, &counter->fd);
}

/* A member that the kernel refuses, but takes on its own, is one too many for the hardware. */
static struct error *open_member(struct counters *counters, struct event_spec *spec,
				 struct event_place place, struct counter *counter)
{
	struct error *error = open_counter(counters, spec, place, counter);

	if (!error || error->errnum != EINVAL || place.group_fd < 0)
		return error;
	error_free(error);
	place.group_fd = -1;
	error = open_counter(counters, spec, place, counter);
	if (error || spec->given & GIVEN_WEAK_GROUP)
		return error;
	return error_remedy(
		error_new("%s cannot be counted together with the rest of its group", spec->name),
		"split the group, or add :W to let it split itself");
}

/* Marks the event and takes over @error, unless that is one that must stop the job. */
static struct error *tolerate(struct counters *counters, size_t event, struct error *error)
{
	const struct event_spec *spec = &counters->options.events->items[event];
	bool absent = open_unsupported(error->errnum, &spec->attr);

	if (!absent && !(spec->from_pattern && (error->errnum == EPERM || error->errnum == EINVAL)))
		return error;
	counters->unsupported[event] = true;
	if (!absent && !counters->first_refusal)
		counters->first_refusal = error;
	else if (counters->options.quiet)
		error_free(error);
	else
		notices_add_error(counters->notices, error);
	return NULL;
}

static struct error *open_row(struct counters *counters, struct slot slot, const struct pmu *core,
			      bool is_first)
{
	struct event_list *events = counters->options.events;
	struct event_place place = { .slot = slot, .hidden = &counters->hidden, .core = core };

	for (size_t i = 0; i < events->count; i++) {
		struct event_spec *spec = &events->items[i];
		struct counter *counter;
		struct error *error;

		vec_push(&counters->matrix, (struct counter){ .fd = -1, .companion_fd = -1 });
		counter = &vec_last(&counters->matrix);
		if (spec->leader == i)
			place.group_fd = -1;
		if (counters->unsupported[i] || (!is_first && !spec->cores.count))
			continue;
		error = open_member(counters, spec, place, counter);
		error = error ? tolerate(counters, i, error) : NULL;
		if (error)
			return error;
		if (counter->fd >= 0)
			counter->companion_fd = open_companion(counters, spec, &place);
		if (place.group_fd < 0)
			place.group_fd = counter->fd;
	}
	return NULL;
}

static struct error *open_slot(struct counters *counters, struct slot slot)
{
	const struct pmu *core = NULL;
	struct error *error = NULL;

	for (size_t row = 0; !error && row < counters->rows_a_slot; row++) {
		if (counters->rows_a_slot > 1)
			core = next_core_pmu(counters->kernel, core);
		error = open_row(counters, slot, core, !row);
	}
	return error;
}

static struct error *open_all(void *context, const struct slots *slots)
{
	struct error *error = NULL;

	for (size_t i = 0; !error && i < slots->count; i++)
		error = open_slot(context, slots->items[i]);
	return error;
}

static void close_all(void *context)
{
	struct counters *counters = context;

	/* Members first: one whose leader has gone starts to count alone. */
	while (counters->matrix.count) {
		kernel_close(counters->kernel, vec_last(&counters->matrix).fd);
		kernel_close(counters->kernel, vec_last(&counters->matrix).companion_fd);
		counters->matrix.count--;
	}
}

static void hide_own_thread(struct counters *counters)
{
	bool has_tracepoint = false;
	pid_t tid;

	vec_for_each(spec, counters->options.events)
		has_tracepoint |= spec->system != NULL;
	if (!has_tracepoint || target_kind(counters->options.target) != TARGET_SYSTEM)
		return;
	tid = kernel_traced_tid(counters->kernel);
	if (tid > 0)
		vec_push(&counters->hidden, tid);
	else
		notices_add(
			counters->notices,
			"tpprof's own events are counted too: it cannot tell them apart in this "
			"pid namespace");
}

/* A refusal among the matches of a pattern is only worth stopping for if nothing else opened. */
static struct error *judge_refusal(struct counters *counters)
{
	struct error *refusal = counters->first_refusal;

	counters->first_refusal = NULL;
	vec_for_each(counter, &counters->matrix) {
		if (counter->fd >= 0) {
			notices_add_error(counters->notices, refusal);
			return NULL;
		}
	}
	return refusal;
}

/*
 * An event that only some cores count is idle on the others, which must not be mistaken for waiting
 * for a counter. Only counting on each CPU tells those apart. A software event in a group with a
 * core's would be opened once for each PMU, and is simpler to count that way too.
 */
static bool must_count_on_each_cpu(const struct event_list *events)
{
	vec_for_each(spec, events)
		if (event_needs_cpu(events->kernel, spec) ||
		    spec->cores.count != events->items[spec->leader].cores.count)
			return true;
	return false;
}

static size_t count_core_kinds(const struct event_list *events)
{
	size_t kinds = 1;

	vec_for_each(spec, events)
		kinds = MAX(kinds, spec->cores.count);
	return kinds;
}

static size_t descriptors_a_slot(const struct counters_options *options, bool on_cpus, size_t rows)
{
	bool system = target_kind(options->target) == TARGET_SYSTEM;
	size_t count = 0;

	vec_for_each(spec, options->events) {
		count += spec->cores.count ? rows : 1;
		count += system ? !spec->system : on_cpus && event_needs_hardware(spec);
	}
	return count;
}

struct error *counters_new(const struct counters_options *options, struct notices *notices,
			   struct counters **result)
{
	struct counters *counters = mem_new(struct counters);
	bool per_cpu = options->per_cpu || must_count_on_each_cpu(options->events);
	bool on_cpus = per_cpu || options->target->cpus.count ||
		       target_kind(options->target) == TARGET_SYSTEM;
	size_t rows = on_cpus ? 1 : count_core_kinds(options->events);
	const struct attachment attachment = {
		.command = options->command,
		.per_cpu = per_cpu,
		.events = descriptors_a_slot(options, on_cpus, rows),
		.open = open_all,
		.close = close_all,
		.context = counters,
	};
	struct error *error;

	counters->options = *options;
	counters->kernel = options->events->kernel;
	counters->notices = notices;
	counters->rows_a_slot = rows;
	counters->unsupported = mem_array(options->events->count, sizeof(bool));
	hide_own_thread(counters);
	error = target_attach(options->target, counters->kernel, &attachment, notices,
			      &counters->slots);
	error = error ?: judge_refusal(counters);
	if (error)
		counters_free(counters);
	else
		*result = counters;
	return error;
}

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	close_all(counters);
	vec_release(&counters->matrix);
	vec_release(&counters->hidden);
	slots_release(&counters->slots);
	error_free(counters->first_refusal);
	free(counters->unsupported);
	free(counters);
}

static void control(struct counters *counters, unsigned long request, bool companions)
{
	/* Backwards, so that a pair's exit is counted as soon as its enter is. */
	for (size_t i = counters->matrix.count; i--;) {
		const struct counter *counter = &counters->matrix.items[i];
		int fd = companions ? counter->companion_fd : counter->leads ? counter->fd : -1;

		if (fd >= 0)
			kernel_ioctl(counters->kernel, fd, request, 0);
	}
}

/* A companion runs within its counter's time, so that it can never take away too much. */
void counters_start(struct counters *counters)
{
	control(counters, PERF_EVENT_IOC_ENABLE, false);
	control(counters, PERF_EVENT_IOC_ENABLE, true);
}

void counters_stop(struct counters *counters)
{
	control(counters, PERF_EVENT_IOC_DISABLE, true);
	control(counters, PERF_EVENT_IOC_DISABLE, false);
}

static struct error *read_count(struct kernel *kernel, const struct event_spec *spec, int fd,
				struct count *count)
{
	ssize_t size = fd < 0 ? 0 : kernel_read(kernel, fd, count, sizeof(*count));

	if (size < 0)
		return error_errno((int)-size, "cannot read the count of %s", spec->name);
	/* The end of the file is how a pinned event says that it did not get its counter. */
	if (!size)
		*count = (struct count){ .enabled = fd >= 0 };
	return NULL;
}

static u64 advance(u64 *total, u64 now)
{
	u64 step = now > *total ? now - *total : 0;

	*total += step;
	return step;
}

static struct error *read_counter(struct counters *counters, const struct event_spec *spec,
				  struct slot slot, struct counter *counter)
{
	struct count now, companion;
	struct error *error = read_count(counters->kernel, spec, counter->companion_fd, &companion);

	error = error ?: read_count(counters->kernel, spec, counter->fd, &now);
	if (error)
		return error;
	if (!event_needs_hardware(spec))
		now.enabled = now.running;
	else if (is_thread_on_cpu(slot))
		now.enabled = MAX(companion.running, now.running);
	if (slot.pid < 0)
		now.value -= MIN(now.value, companion.value);
	counter->latest.value = advance(&counter->total.value, now.value);
	counter->latest.enabled = advance(&counter->total.enabled, now.enabled);
	counter->latest.running = advance(&counter->total.running, now.running);
	return NULL;
}

static struct counter *counter_at(const struct counters *counters, size_t slot, size_t row,
				  size_t event)
{
	size_t events = counters->options.events->count;

	return &counters->matrix.items[(slot * counters->rows_a_slot + row) * events + event];
}

/* Into the first row. All were enabled for the same time, wherever the thread ran. */
static void add_up_rows(struct counters *counters)
{
	for (size_t slot = 0; slot < counters->slots.count; slot++) {
		for (size_t row = 1; row < counters->rows_a_slot; row++) {
			for (size_t event = 0; event < counters->options.events->count; event++) {
				struct count *sum = &counter_at(counters, slot, 0, event)->latest;
				struct count part = counter_at(counters, slot, row, event)->latest;

				sum->value += part.value;
				sum->running += part.running;
				sum->enabled = MAX(MAX(sum->enabled, part.enabled), sum->running);
			}
		}
	}
}

struct error *counters_read(struct counters *counters)
{
	const struct event_list *events = counters->options.events;
	struct error *error = NULL;

	for (size_t i = 0; !error && i < counters->matrix.count; i++)
		if (counters->matrix.items[i].fd >= 0)
			error = read_counter(
				counters, &events->items[i % events->count],
				counters->slots.items[i / events->count / counters->rows_a_slot],
				&counters->matrix.items[i]);
	add_up_rows(counters);
	return error;
}

void counters_rewind(struct counters *counters)
{
	vec_for_each(counter, &counters->matrix)
		counter->total = (struct count){ 0 };
}

const struct slots *counters_slots(const struct counters *counters)
{
	return &counters->slots;
}

bool counters_supported(const struct counters *counters, size_t event)
{
	return !counters->unsupported[event];
}

const struct count *counters_get(const struct counters *counters, size_t slot, size_t event)
{
	const struct counter *counter = counter_at(counters, slot, 0, event);

	return counter->fd >= 0 ? &counter->latest : NULL;
}
