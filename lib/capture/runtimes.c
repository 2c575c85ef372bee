/* The live source's side of reading runtimes. */
#include "runtimes.h"

/* A program on a tracepoint's event would run for every task, and for other tools' events too. */
static bool takes_program(const struct planned_event *event)
{
	return event->spec.attr.sample_stack_user && !event->spec.tracepoint;
}

static bool is_syscall_with_stack(const struct planned_event *event)
{
	return event->spec.attr.sample_stack_user && event->spec.tracepoint &&
	       ends_with(event->spec.system, "syscalls");
}

struct runtime_watch *watch_runtimes(const struct channels *channels)
{
	const struct plan *plan = channels->plan;
	bool at_samples = false, at_syscalls = false;
	struct runtime_watch *watch;
	int program;

	vec_for_each(event, &plan->events) {
		at_samples |= takes_program(event);
		at_syscalls |= is_syscall_with_stack(event) &&
			       (plan->options->args || plan->options->runtimes);
	}
	if (plan->options->no_runtimes || (!at_samples && !at_syscalls))
		return NULL;
	watch = runtime_watch_new(at_syscalls);
	program = runtime_watch_program(watch);
	/* A kprobe or uprobe refuses this kind of program, and its samples have native stacks. */
	for (size_t i = 0; program >= 0 && i < channels->all.count; i++)
		vec_for_each(descriptor, &channels->all.items[i].descriptors)
			if (takes_program(&plan->events.items[descriptor->event]))
				kernel_ioctl(plan->options->kernel, descriptor->fd,
					     PERF_EVENT_IOC_SET_BPF, (unsigned long)program);
	return watch;
}

void show_running_tasks(struct runtime_watch *watch, struct outbuf *records, u64 time)
{
	AUTO(out_release) struct outbuf said = { 0 };

	for (size_t at = 0; watch && at < records->size;) {
		const struct record *record = (const void *)(records->data + at);

		runtime_watch_follow(watch, record, time, &said);
		at += record->size;
	}
	out_bytes(records, said.data, said.size);
}

/* A walk is of no use without the bytes of the native stack, so the two are given up together. */
void queue_runtime_records(struct runtime_watch *watch, struct outbuf *said, struct queue *queue)
{
	if (watch)
		runtime_watch_collect(watch, said);
	for (size_t at = 0; at < said->size;) {
		const struct record *record = (const void *)(said->data + at);
		void *room = queue_append(queue, record->size,
					  runtime_record_is_lasting(record) ? RANK_SIDEBAND
									    : RANK_STACK_BYTES);

		if (room)
			memcpy(room, record, record->size);
		at += record->size;
	}
	said->size = 0;
}
