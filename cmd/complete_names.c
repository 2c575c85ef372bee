/* The events, syscalls and processes that completion offers. */
#include <stdio.h>

#include "cmd/complete.h"
#include "tpprof/abi/probes.h"
#include "tpprof/event/catalog.h"
#include "tpprof/kernel/process.h"
#include "tpprof/kernel/tracefs.h"
#include "tpprof/probe/probes.h"
#include "tpprof/syscall/syscalls.h"

static void offer_event(void *completer, const struct catalog_entry *entry)
{
	complete_offer(completer, entry->name, entry->description);
}

/* False if the word is no probe. The target comes later on the line, so it takes a BINARY. */
static bool complete_probes(struct completer *completer)
{
	AUTO_FREE char *pattern = mem_printf("%s*", completer->stem);
	AUTO(words_release) struct words names = { 0 };
	struct kernel *kernel;

	if (!names_probe(completer->stem)) {
		complete_offer(completer, FUNC_PREFIX, "functions of a program");
		complete_offer(completer, KFUNC_PREFIX, "functions of the kernel");
		return false;
	}
	kernel = kernel_new(NULL);
	error_free(probes_list(kernel, pattern, &names));
	vec_for_each(name, &names)
		complete_offer(completer, *name, NULL);
	kernel_free(kernel);
	return true;
}

/* Thousands of tracepoints would bury the rest, so their systems come first. */
void complete_events(struct completer *completer)
{
	struct kernel *kernel = kernel_new(NULL);
	struct words systems = { 0 };

	if (!complete_probes(completer) && strchr(completer->stem, ':')) {
		error_free(catalog_visit_tracepoints(kernel, offer_event, completer));
	} else if (!names_probe(completer->stem)) {
		complete_offer(completer, USDT_PREFIX, "static probes");
		catalog_visit_builtin(offer_event, completer);
		catalog_visit_pmus(kernel, offer_event, completer);
		if (*completer->stem && core_pmu_count(kernel))
			error_free(catalog_visit_vendor(offer_event, completer));
		error_free(tracefs_systems(kernel, &systems));
		vec_for_each(system, &systems)
			complete_offer_joined(completer, *system, ":", "tracepoints");
	}
	words_release(&systems);
	kernel_free(kernel);
}

void complete_syscalls(struct completer *completer)
{
	if (complete_probes(completer))
		return;
	completer->stem += *completer->stem == '!';
	for (size_t i = 0; syscall_class_name(i); i++)
		complete_offer_joined(completer, "%", syscall_class_name(i), "a class of syscalls");
	for (size_t i = 0; syscall_at(i); i++)
		complete_offer(completer, syscall_at(i)->name, NULL);
}

void complete_pids(struct completer *completer)
{
	struct pid_list pids = { 0 };
	struct thread_status status;
	char number[16];

	process_list(&pids);
	vec_for_each(pid, &pids) {
		snprintf(number, sizeof(number), "%d", *pid);
		if (starts_with(number, completer->stem) && thread_status(*pid, &status))
			complete_offer(completer, number, status.comm);
	}
	vec_release(&pids);
}
