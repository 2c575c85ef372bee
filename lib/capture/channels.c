/* Opening a plan's events and mapping their rings. */
#include "channels.h"

#include <errno.h>
#include <limits.h>

#include "tpprof/abi/sample.h"
#include "tpprof/event/open.h"
#include "tpprof/kernel/explain.h"
#include "tpprof/kernel/tracefs.h"

#define SIDEBAND_RECORD_MAX (PATH_MAX + 256) /* an MMAP2 with the longest path */

/* The state of one attempt to open everything. */
struct opening {
	struct channels *channels;
	struct pid_list hidden;
	struct map channel_by_key; /* to an index in channels->all, plus 1 */
	int *fds;                  /* of the present slot, by event */
	bool *opened;              /* anywhere, by event */
};

static struct kernel *kernel_of(const struct channels *channels)
{
	return channels->plan->options->kernel;
}

static struct channel *channel_for(struct opening *opening, int cpu, bool sideband)
{
	struct map_slot *slot = map_insert(&opening->channel_by_key, (u64)cpu << 1 | sideband);
	struct channels *channels = opening->channels;

	if (!slot->number) {
		vec_push(&channels->all, (struct channel){ .cpu = cpu, .sideband = sideband });
		slot->number = channels->all.count;
	}
	return &channels->all.items[slot->number - 1];
}

/* event_open() knows of one filter, so for the moment the user's is joined to ours. */
static struct error *open_filtered(struct plan *plan, struct planned_event *event,
				   const struct event_place *place, int *fd)
{
	char *own = event->spec.filter, *joined = NULL;
	struct error *error;

	if (event->number_filter && own)
		joined = mem_printf("(%s)&&(%s)", own, event->number_filter);
	event->spec.filter = joined ?: event->number_filter ?: own;
	error = event_open(plan->options->kernel, &event->spec, place, plan->notices, fd);
	event->spec.filter = own;
	free(joined);
	return error;
}

/* A wildcard may match the odd tracepoint that cannot be sampled, such as ftrace:function. */
static bool may_leave_out(const struct opening *opening, u32 index, const struct error *error)
{
	const struct event_spec *spec = &opening->channels->plan->events.items[index].spec;

	return spec->from_pattern && !spec->half && !opening->opened[index] &&
	       error->errnum != EACCES && error->errnum != EMFILE && error->errnum != ENFILE;
}

static struct error *open_event(struct opening *opening, u32 index, struct slot slot)
{
	struct plan *plan = opening->channels->plan;
	struct planned_event *event = &plan->events.items[index];
	bool leads = event->spec.leader == index;
	struct event_place place = {
		.slot = slot,
		.group_fd = leads ? -1 : opening->fds[event->spec.leader],
		.hidden = opening->hidden.count ? &opening->hidden : NULL,
	};
	struct descriptor descriptor = { .event = index, .tid = slot.flags ? -1 : slot.pid };
	struct channel *channel;
	struct error *error;

	opening->fds[index] = -1;
	if (event->left_out || (!leads && place.group_fd < 0) ||
	    (event->has_copies && descriptor.tid != -1))
		return NULL;
	if (event->role != ROLE_SIDEBAND)
		event->spec.attr.wakeup_watermark =
			ring_wakeup_fill(plan_ring_size_on(plan, slot.cpu));
	error = open_filtered(plan, event, &place, &descriptor.fd);
	if (error && may_leave_out(opening, index, error)) {
		event->left_out = true;
		notices_add_error(plan->notices, error_context(error, "left out"));
		return NULL;
	}
	if (error || descriptor.fd < 0)
		return error;
	opening->fds[index] = descriptor.fd;
	opening->opened[index] = true;
	channel = channel_for(opening, slot.cpu, event->role == ROLE_SIDEBAND);
	vec_push(&channel->descriptors, descriptor);
	return NULL;
}

static struct error *open_sideband_on(struct opening *opening, pid_t tid)
{
	const struct channels *channels = opening->channels;
	u32 index = (u32)channels->plan->events.count - 1;
	struct error *error = NULL;

	for (size_t i = 0; !error && i < channels->online.count; i++)
		error = open_event(opening, index,
				   (struct slot){ .pid = tid, .cpu = channels->online.items[i] });
	return error;
}

/* The threads that -t leaves out still map code for those that it names. */
static struct error *open_sideband_of_siblings(struct opening *opening, const struct slots *slots)
{
	const struct target *target = opening->channels->plan->options->target;
	struct pid_list processes = { 0 }, threads = { 0 };
	struct thread_status status;
	struct error *error;

	vec_for_each(tid, &target->tids)
		if (thread_status(*tid, &status) && !pid_list_has(&processes, status.pid)) {
			vec_push(&processes, status.pid);
			process_threads(status.pid, &threads);
		}
	error = kernel_reserve_descriptors(kernel_of(opening->channels),
					   threads.count * opening->channels->online.count);
	for (size_t i = 0; !error && i < threads.count; i++)
		if (!pid_list_has(&slots->threads, threads.items[i]))
			error = open_sideband_on(opening, threads.items[i]);
	vec_release(&processes);
	vec_release(&threads);
	return error;
}

static void close_all(void *context)
{
	struct opening *opening = context;
	struct channels *channels = opening->channels;

	vec_for_each(channel, &channels->all) {
		ring_unmap(&channel->ring);
		vec_for_each(descriptor, &channel->descriptors)
			kernel_close(kernel_of(channels), descriptor->fd);
		vec_release(&channel->descriptors);
	}
	vec_release(&channels->all);
	map_release(&opening->channel_by_key);
}

/* A BPF program cannot write to an inherited event. These come last in their channels. */
static struct error *open_copies(struct opening *opening, const struct slots *slots)
{
	const struct plan *plan = opening->channels->plan;
	struct error *error = NULL;

	for (u32 index = 0; slots->threads.count && index < plan->events.count; index++)
		vec_for_each(cpu, &slots->cpus)
			if (!error && plan->events.items[index].has_copies)
				error = open_event(opening, index,
						   (struct slot){ .pid = -1, .cpu = *cpu });
	return error;
}

/* Sideband ignores -C and -G: what runs there may have been mapped anywhere. */
static struct error *open_all(void *context, const struct slots *slots)
{
	struct opening *opening = context;
	u32 sampling = (u32)opening->channels->plan->events.count - 1;
	struct error *error = slots->threads.count ? NULL : open_sideband_on(opening, -1);

	for (size_t i = 0; !error && i < slots->count; i++) {
		struct slot slot = slots->items[i];

		if (slots->threads.count && (!i || slot.pid != slots->items[i - 1].pid))
			error = open_sideband_on(opening, slot.pid);
		for (u32 index = 0; !error && index < sampling; index++)
			error = open_event(opening, index, slot);
	}
	if (error || !slots->threads.count)
		return error;
	return open_sideband_of_siblings(opening, slots) ?: open_copies(opening, slots);
}

static int compare_channels(const void *left, const void *right)
{
	const struct channel *a = left, *b = right;

	return COMPARE(b->sideband, a->sideband) ?: COMPARE(a->cpu, b->cpu);
}

/* An AUX area can only be mapped through the event that writes it. */
static const struct descriptor *ring_owner(const struct plan *plan, const struct channel *channel)
{
	vec_for_each(descriptor, &channel->descriptors)
		if (is_aux_leader(&plan->events.items[descriptor->event].spec))
			return descriptor;
	return channel->descriptors.items;
}

static struct error *map_ring(struct channels *channels, struct channel *channel)
{
	const struct plan *plan = channels->plan;
	const struct descriptor *owner = ring_owner(plan, channel);
	size_t size =
		channel->sideband ? plan->sideband_size : plan_ring_size_on(plan, channel->cpu);
	int result = ring_map(&channel->ring, kernel_of(channels), owner->fd, size);

	if (channel->sideband)
		channel->ring.largest_record = SIDEBAND_RECORD_MAX;
	if (!result && is_aux_leader(&plan->events.items[owner->event].spec))
		result = ring_map_aux(&channel->ring, kernel_of(channels), owner->fd,
				      plan->aux_size);
	if (!result)
		return NULL;
	/* The two rings of a CPU count as one, as -m has it. */
	return explain_mmap(-result, plan->ring_size + plan->sideband_size + plan->aux_size,
			    channels->online.count);
}

static struct error *connect_to_ring(struct channels *channels, struct channel *channel)
{
	const struct descriptor *owner = ring_owner(channels->plan, channel);
	struct kernel *kernel = kernel_of(channels);

	vec_for_each(descriptor, &channel->descriptors) {
		int result = kernel_ioctl(kernel, descriptor->fd, PERF_EVENT_IOC_ID,
					  (unsigned long)&descriptor->id);

		if (result >= 0 && descriptor != owner)
			result = kernel_ioctl(kernel, descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT,
					      (unsigned long)owner->fd);
		if (result < 0)
			return error_errno(
				-result, "cannot send %s to the ring of CPU %d",
				channels->plan->events.items[descriptor->event].spec.name,
				channel->cpu);
	}
	return NULL;
}

static struct error *check_anything_opened(const struct channels *channels)
{
	struct error *error;
	char *target;

	if (channels->all.count && !vec_last(&channels->all).sideband)
		return NULL;
	target = target_describe(channels->plan->options->target);
	error = error_remedy(
		error_new("no event could be opened on %s", target),
		"check that it is still running, and that the events exist on its CPUs");
	free(target);
	return error;
}

static size_t count_wanted(const struct plan *plan)
{
	size_t count = 0;

	vec_for_each(event, &plan->events)
		count += !event->left_out;
	return count;
}

static struct error *attach(struct opening *opening, pid_t command)
{
	struct channels *channels = opening->channels;
	struct plan *plan = channels->plan;
	const struct attachment attachment = {
		.command = command,
		.per_cpu = true,
		.whole_cpus = plan->economy == ECONOMY_WHOLE_CPUS,
		.events = count_wanted(plan),
		.open = open_all,
		.close = close_all,
		.context = opening,
	};
	struct slots slots = { 0 };
	struct error *error = target_attach(plan->options->target, kernel_of(channels), &attachment,
					    plan->notices, &slots);

	channels->left_out = (struct unseen){ .amounts[UNSEEN_CHILDREN] = slots.left_out.count };
	channels->left_out.amounts[UNSEEN_THREADS] = slots.newcomers;
	for (size_t i = 0; i < MIN(slots.left_out.count, UNSEEN_PIDS_MAX); i++)
		channels->left_out.child_pids[i] = slots.left_out.items[i];
	slots_release(&slots);
	vec_sort(&channels->all, compare_channels);
	return error ?: check_anything_opened(channels);
}

/*
 * Other programs of the same user may hold part of the lock limit. The wakeup level is fixed when
 * an event is opened, so trying smaller rings means starting over.
 */
static struct error *attach_and_map(struct opening *opening, pid_t command)
{
	struct channels *channels = opening->channels;

	for (;;) {
		struct error *error = attach(opening, command);

		if (error)
			return error;
		for (size_t i = 0; !error && i < channels->all.count; i++)
			error = map_ring(channels, &channels->all.items[i]);
		if (!error || (error->errnum != EPERM && error->errnum != ENOMEM) ||
		    !plan_shrink_rings(channels->plan))
			return error;
		error_free(error);
		close_all(opening);
	}
}

/* Takes over @shortage. */
static struct error *retry_without_paths(struct opening *opening, pid_t command,
					 struct error *shortage)
{
	struct error *error;

	close_all(opening);
	error = attach_and_map(opening, command);
	notices_add_error(error ? NULL : opening->channels->plan->notices,
			  error_context(shortage, "file names and path arguments are left out"));
	return error;
}

struct error *channels_open(struct channels *channels, pid_t command)
{
	const struct plan *plan = channels->plan;
	struct opening opening = { .channels = channels };
	struct error *error;

	cpus_online(kernel_of(channels), &channels->online);
	opening.fds = mem_array(plan->events.count, sizeof(*opening.fds));
	opening.opened = mem_array(plan->events.count, sizeof(*opening.opened));
	if (plan_sees_all_tasks(plan)) {
		pid_t self = kernel_traced_tid(kernel_of(channels));

		if (self > 0)
			vec_push(&opening.hidden, self);
	}
	error = attach_and_map(&opening, command);
	if (error && (error->errnum == EMFILE || error->errnum == EACCES) &&
	    plan_leave_out_context(channels->plan))
		error = retry_without_paths(&opening, command, error);
	for (size_t i = 0; !error && i < channels->all.count; i++)
		error = connect_to_ring(channels, &channels->all.items[i]);
	vec_release(&opening.hidden);
	free(opening.fds);
	free(opening.opened);
	map_release(&opening.channel_by_key);
	return error;
}

void channels_release(struct channels *channels)
{
	close_all(&(struct opening){ .channels = channels });
	vec_release(&channels->online);
}

static struct error *describe_format(struct kernel *kernel, struct event_spec *spec,
				     struct metadata *metadata)
{
	struct error *error = event_format(kernel, spec);

	if (error)
		return error;
	vec_for_each(format, &metadata->formats)
		if (!strcmp(format->text, spec->format))
			return NULL;
	metadata_add_format(metadata, spec->system, spec->format);
	/* The kernel's constant strings, which some tracepoints give by address. */
	if (!metadata->printk_formats && !ends_with(spec->system, "syscalls"))
		error_free(tracefs_read(kernel, "printk_formats", &metadata->printk_formats));
	return NULL;
}

struct error *channels_describe(const struct channels *channels, struct metadata *metadata)
{
	const struct plan *plan = channels->plan;
	struct event_desc **described = mem_array(plan->events.count, sizeof(struct event_desc *));
	struct error *error = NULL;

	for (size_t i = 0; !error && i < plan->events.count; i++) {
		struct planned_event *event = &plan->events.items[i];
		struct event_spec *spec = &event->spec;

		if (plan->events.items[spec->leader].left_out || event->left_out)
			continue;
		described[i] = metadata_add_event(metadata, spec->name, &spec->attr);
		described[i]->role = event->role;
		described[i]->frame_pointers = attr_walks_frame_pointers(&spec->attr);
		described[i]->max_frames = event->max_frames;
		described[i]->leader = described[spec->leader]->index;
		if (spec->half == PAIR_EXIT && described[i - 1])
			described[i - 1]->exit = described[i]->index + 1;
		described[i]->filter = mem_strdup(spec->filter);
		described[i]->syscalls = mem_strdup(event->syscalls);
		if (spec->tracepoint)
			error = describe_format(kernel_of(channels), spec, metadata);
	}
	for (size_t i = 0; !error && i < channels->all.count; i++)
		vec_for_each(descriptor, &channels->all.items[i].descriptors)
			metadata_add_id(metadata, described[descriptor->event], descriptor->id);
	free(described);
	return error;
}

void channels_index_ids(const struct channels *channels, struct outbuf *out)
{
	u64 ring = 0;

	vec_for_each(channel, &channels->all) {
		if (channel->sideband)
			continue;
		vec_for_each(descriptor, &channel->descriptors) {
			const u64 entry[] = { descriptor->id, ring, (u64)channel->cpu,
					      (u64)descriptor->tid };
			size_t start = record_begin(out, RECORD_ID_INDEX, 0);

			put_u64(out, 1);
			out_bytes(out, entry, sizeof(entry));
			record_end(out, start);
		}
		ring++;
	}
}
