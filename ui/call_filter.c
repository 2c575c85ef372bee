/* -e, --failed and --min-time, and -p and -t on a recording. */
#include "ui/call_filter.h"

#include "ui/count_notes.h"

/* More than this are a class or a glob. */
#define NAMES_EXPLAINED_MAX 4

static bool is_selected(struct call_filter *filter, const struct syscall *syscall)
{
	struct map_slot *slot = map_find(&filter->selected, (uintptr_t)syscall);

	if (unlikely(!slot)) {
		slot = map_insert(&filter->selected, (uintptr_t)syscall);
		slot->number = syscall_selected(&filter->syscalls, syscall->name);
	}
	return slot->number;
}

bool call_filter_admits(struct call_filter *filter, const struct sample *call)
{
	return call->type->has_results && is_selected(filter, call->syscall) &&
	       (!filter->pids || pid_list_has(filter->pids, call->pid) ||
		pid_list_has(filter->tids, call->tid));
}

bool call_filter_keeps(const struct call_filter *filter, const struct sample *call)
{
	return (!filter->failed || call->errnum) && call->duration >= filter->min_time;
}

void call_filter_explain(const struct call_filter *filter, struct notices *notices)
{
	const struct syscall_selection *chosen = &filter->syscalls;

	map_for_each(slot, &filter->selected)
		if (slot->number)
			return;
	if (!chosen->inverted && chosen->names.count <= NAMES_EXPLAINED_MAX)
		vec_for_each(name, &chosen->names)
			explain_absent_syscall(*name, notices);
}

void call_filter_release(struct call_filter *filter)
{
	syscall_selection_release(&filter->syscalls);
	map_release(&filter->selected);
}
