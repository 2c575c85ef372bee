/* Comparing the target's CPU time with its samples. */
#include "unsampled.h"

#include "tpprof/base/units.h"

#define READING_INTERVAL NSEC_PER_SEC
/* With more, reading them all would keep the rings waiting, so that is left to the end. */
#define DESCRIPTORS_READ_MAX 1024

/* Less than all of these is the rounding that any sampling has. */
#define NOTABLE_TIME (20 * NSEC_PER_MSEC)
#define NOTABLE_PERIODS 4
#define NOTABLE_PERCENT 2
#define NOTABLE_PERCENT_BRIEF 20

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Under --wall the switches account for all the time, whatever was sampled. */
static bool samples_cpu_time(const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->spec.attr;

	return event->role == ROLE_PLAIN && !event->left_out && attr->sample_period &&
	       !(attr->read_format & PERF_FORMAT_GROUP) &&
	       (is_clock(attr) || (attr->type == PERF_TYPE_HARDWARE &&
				   (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES));
}

static enum unseen_kind kind_for(const struct perf_event_attr *attr)
{
	return attr->exclude_kernel ? UNSEEN_KERNEL_TIME
	       : attr->exclude_user ? UNSEEN_USER_TIME
				    : UNSEEN_BRIEF_TIME;
}

/* The first such event, unless another one covers what it leaves out. */
static const struct planned_event *event_to_watch(const struct plan *plan)
{
	const struct planned_event *first = NULL;

	vec_for_each(event, &plan->events) {
		if (!samples_cpu_time(event))
			continue;
		first = first ?: event;
		if (kind_for(&event->spec.attr) != kind_for(&first->spec.attr))
			return NULL;
	}
	return first;
}

static void watch_task(struct unsampled_watch *watch, pid_t id, bool whole_process)
{
	struct watched_task task = { .id = id, .whole_process = whole_process };

	task_cpu_times(id, whole_process, &task.first);
	task.latest = task.first;
	vec_push(&watch->tasks, task);
}

static void watch_target(struct unsampled_watch *watch, const struct target *target, pid_t command)
{
	struct pid_list processes = { 0 };

	target_processes(target, &processes);
	if (target_kind(target) == TARGET_COMMAND)
		vec_push(&processes, command);
	vec_for_each(pid, &processes)
		watch_task(watch, *pid, true);
	vec_for_each(tid, &target->tids)
		watch_task(watch, *tid, false);
	vec_release(&processes);
}

static const struct event_desc *description_of(const struct channels *channels,
					       const struct metadata *metadata, u32 index)
{
	vec_for_each(channel, &channels->all)
		vec_for_each(descriptor, &channel->descriptors)
			if (descriptor->event == index)
				return map_get(&metadata->event_by_id, descriptor->id);
	return NULL;
}

void unsampled_init(struct unsampled_watch *watch, const struct channels *channels,
		    const struct metadata *metadata, pid_t command)
{
	const struct target *target = channels->plan->options->target;
	const struct planned_event *event = event_to_watch(channels->plan);
	const struct perf_event_attr *attr;

	*watch = (struct unsampled_watch){ .channels = channels };
	/* The clock of a whole CPU also counts while that is idle. */
	if (!event || plan_sees_all_tasks(channels->plan))
		return;
	attr = &event->spec.attr;
	watch->kind = kind_for(attr);
	watch->event = (u32)(event - channels->plan->events.items);
	watch->sampled = description_of(channels, metadata, watch->event);
	if (is_clock(attr))
		watch->period = attr->freq ? NSEC_PER_SEC / attr->sample_freq : attr->sample_period;
	else if (watch->kind != UNSEEN_BRIEF_TIME && !target->cpus.count && !target->delay &&
		 !target->control)
		watch_target(watch, target, command);
	watch->active = watch->sampled && (watch->period || watch->tasks.count);
	watch->next_reading = watch->active && watch->sampled->ids.count <= DESCRIPTORS_READ_MAX
				      ? monotonic_now() + READING_INTERVAL
				      : UINT64_MAX;
}

void unsampled_release(struct unsampled_watch *watch)
{
	vec_release(&watch->tasks);
}

static void read_tasks(struct unsampled_watch *watch)
{
	struct cpu_times used = { 0 };

	vec_for_each(task, &watch->tasks) {
		task_cpu_times(task->id, task->whole_process, &task->latest);
		used.user += task->latest.user - MIN(task->first.user, task->latest.user);
		used.system += task->latest.system - MIN(task->first.system, task->latest.system);
	}
	watch->cpu_time = used.user + used.system;
	watch->excluded_time = watch->kind == UNSEEN_KERNEL_TIME ? used.system : used.user;
}

bool unsampled_read(struct unsampled_watch *watch, bool last)
{
	if (!watch->active || (!last && monotonic_now() < watch->next_reading))
		return false;
	watch->next_reading = monotonic_now() + READING_INTERVAL;
	if (watch->period)
		watch->cpu_time = channels_count(watch->channels, watch->event);
	else
		read_tasks(watch);
	return true;
}

static u64 unsampled_time(const struct unsampled_watch *watch, u64 lost)
{
	u64 time = watch->cpu_time - MIN((watch->samples + lost) * watch->period, watch->cpu_time);

	if (!watch->period)
		return watch->excluded_time;
	/* The clock also runs while a virtual CPU is kept waiting, which is no time of the
	 * target's. */
	if (watch->kind == UNSEEN_BRIEF_TIME)
		return MIN(time, watch->new_threads * watch->period);
	return time;
}

bool unsampled_news(const struct unsampled_watch *watch, const struct live_progress *progress,
		    struct unseen_record *news)
{
	const struct unseen *told = &progress->unsampled;
	u64 time = unsampled_time(watch, progress->lost), time_told = told->amounts[watch->kind];
	int percent = watch->kind == UNSEEN_BRIEF_TIME ? NOTABLE_PERCENT_BRIEF : NOTABLE_PERCENT;

	if (!time_told && (time < MAX(NOTABLE_TIME, NOTABLE_PERIODS * watch->period) ||
			   percent_of(time, watch->cpu_time) < percent))
		return false;
	*news = (struct unseen_record){
		.kind = watch->kind,
		.amount = time - MIN(time_told, time),
		.cpu_time = watch->cpu_time - MIN(told->cpu_time, watch->cpu_time),
	};
	return news->amount || news->cpu_time;
}
