/* Tells lib/probe which programs a target runs. */
#include "tpprof/capture/target_probes.h"

#include "tpprof/capture/workload.h"
#include "tpprof/probe/probes.h"

static bool has_unplaced(const struct event_list *events)
{
	vec_for_each(spec, events)
		if (spec->probe == PROBE_UNPLACED)
			return true;
	return false;
}

struct error *target_place_probes(const struct target *target, struct event_list *events,
				  bool only_counts, struct notices *notices)
{
	struct probe_options options = { .only_counts = only_counts };
	const char *command = target->argv ? *target->argv : NULL;
	AUTO_FREE char *program = NULL;
	struct error *error;

	if (!has_unplaced(events))
		return NULL;
	error = target_check(target, events->kernel);
	if (error)
		return error;
	if (command && target_kind(target) != TARGET_TASKS)
		options.scope.program = program = find_program(command);
	if (command && target_kind(target) == TARGET_COMMAND && !program)
		return error_remedy(error_new("%s: command not found", command),
				    "check its spelling and $PATH");
	options.inherits = target_inherits(target) && target_kind(target) != TARGET_SYSTEM;
	target_processes(target, &options.scope.pids);
	vec_for_each(tid, &target->tids)
		vec_push(&options.scope.pids, *tid);
	error = probes_place(events, &options, notices);
	vec_release(&options.scope.pids);
	return error;
}
