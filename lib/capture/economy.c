/* Tries cheaper plans when descriptors run short. */
#include "economy.h"

#include <errno.h>

static const char *const explanations[ECONOMY_COUNT] = {
	[ECONOMY_RAW_PAIR] = "the calls are traced through raw_syscalls instead, which slows all "
			     "other calls of the target a little",
	[ECONOMY_WHOLE_CPUS] = "the events are opened on whole CPUs instead, and only the target's "
			       "records are kept; that slows other tasks too",
	[ECONOMY_BARE_WAITS] = "waits are recorded without their syscalls, files and wakers",
};

static bool can_save(const struct plan *plan, enum plan_economy economy)
{
	if (economy == ECONOMY_WHOLE_CPUS)
		return target_kind(plan->options->target) == TARGET_TASKS;
	return economy != ECONOMY_BARE_WAITS || plan->options->wall;
}

/* An attempt that fails has nothing to tell the user. */
static bool try_economy(struct channels *channels, pid_t command, enum plan_economy economy)
{
	AUTO(notices_release) struct notices news = { 0 };
	struct plan *plan = channels->plan;
	struct notices *notices = plan->notices;
	struct error *error;

	channels_release(channels);
	plan_release(plan);
	*plan = (struct plan){ plan->options, &news, plan->compat, .economy = economy };
	error = plan_events(plan) ?: channels_open(channels, command);
	plan->notices = notices;
	for (size_t i = 0; !error && i < news.lines.count; i++)
		notices_add(notices, "%s", news.lines.items[i]);
	error_free(error);
	return !error;
}

struct error *retry_cheaper_plans(struct channels *channels, pid_t command, struct error *shortage)
{
	/* The BPF program of --args has been made for the first plan. */
	if (!shortage || shortage->errnum != EMFILE || channels->plan->options->args)
		return shortage;
	for (enum plan_economy economy = ECONOMY_RAW_PAIR; economy < ECONOMY_COUNT; economy++) {
		if (!can_save(channels->plan, economy) || !try_economy(channels, command, economy))
			continue;
		notices_add(channels->plan->notices, "%s, so %s", shortage->cause,
			    explanations[economy]);
		error_free(shortage);
		return NULL;
	}
	return shortage;
}
