/* -e, --failed and --min-time, and -p and -t on a recording. */
#include "ui/call_filter.h"

static bool is_selected(struct call_filter *filter, const struct syscall *syscall)
{
	struct map_slot *slot = map_find(&filter->selected, (uintptr_t)syscall);

	if (unlikely(!slot)) {
		slot = map_insert(&filter->selected, (uintptr_t)syscall);
		slot->number = syscall_selected(&filter->syscalls, syscall->name);
	}
	return slot->number;
}

bool call_filter_admits(struct call_filter *filter, const struct item *call)
{
	return call->kind == ITEM_CALL && is_selected(filter, call->syscall) &&
	       (!filter->pids || pid_list_has(filter->pids, call->pid) ||
		pid_list_has(filter->tids, call->tid));
}

bool call_filter_keeps(const struct call_filter *filter, const struct item *call)
{
	return (!filter->failed || call->errnum) && call->duration >= filter->min_time;
}

void call_filter_release(struct call_filter *filter)
{
	syscall_selection_release(&filter->syscalls);
	map_release(&filter->selected);
}
