/* tpprof stat: count events. */
#include "cmd/command.h"
#include "cmd/target.h"
#include "tpprof/capture/count_run.h"
#include "ui/count_notes.h"
#include "ui/count_table.h"

/* Counting whole CPUs, there is no task for task-clock to follow. */
#define TASK_CLOCK "task-clock"
#define SYSTEM_CLOCK "cpu-clock"
#define DEFAULT_EVENTS                                                                             \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"
#define DETAILED_EVENTS "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses"

struct stat_settings {
	struct event_list events;
	struct target target;
	u64 interval, interval_count, repeat;
	enum tally_split split;
	bool detailed, unscaled, json, append;
	const char *separator, *output;
};

static struct error *add_events(void *field, const char *value)
{
	struct event_list *events = field;

	events->kernel = events->kernel ?: kernel_new(NULL);
	return event_list_parse(events, value);
}

static struct error *add_filter(void *field, const char *value)
{
	return event_list_set_filter(field, value);
}

static const struct option options[] = {
	{ 'e', "event", "EVENTS", "what to count; 'tpprof list' shows the choice",
	  OPTION_CALLBACK(struct stat_settings, events, add_events), .complete = COMPLETE_EVENT },
	{ 0, "filter", "FILTER", "count the last -e only where this holds: 'ret < 0'",
	  OPTION_CALLBACK(struct stat_settings, events, add_filter) },
	{ 'd', "detailed", NULL, "add the cache counters",
	  OPTION_FLAG(struct stat_settings, detailed) },
	{ 'I', "interval-print", "MS", "print the counts of every MS milliseconds",
	  OPTION_DURATION(struct stat_settings, interval), .unit = NSEC_PER_MSEC,
	  .min = NSEC_PER_MSEC },
	{ 0, "interval", "MS", NULL, OPTION_DURATION(struct stat_settings, interval),
	  .unit = NSEC_PER_MSEC, .min = NSEC_PER_MSEC },
	{ 0, "interval-count", "N", "stop after N intervals",
	  OPTION_NUMBER(struct stat_settings, interval_count), .min = 1 },
	{ 'r', "repeat", "N", "run the command N times; show mean and spread",
	  OPTION_NUMBER(struct stat_settings, repeat), .min = 1 },
	{ 'A', "no-aggr", NULL, "count each CPU apart",
	  OPTION_CONSTANT(struct stat_settings, split, SPLIT_BY_CPU) },
	{ 0, "per-thread", NULL, "count each thread of -p or -t apart",
	  OPTION_CONSTANT(struct stat_settings, split, SPLIT_BY_THREAD) },
	{ 0, "no-scale", NULL, "do not estimate what shared counters missed",
	  OPTION_FLAG(struct stat_settings, unscaled) },
	{ 'x', "field-separator", "SEP", "print perf's CSV columns, with SEP between them",
	  OPTION_STRING(struct stat_settings, separator) },
	{ 'j', "json", NULL, "print a JSON object a line",
	  OPTION_FLAG(struct stat_settings, json) },
	{ 0, "json-output", NULL, NULL, OPTION_FLAG(struct stat_settings, json) },
	{ 'o', "output", "FILE", "write to FILE, not to standard error",
	  OPTION_STRING(struct stat_settings, output), .complete = COMPLETE_FILE },
	{ 0, "append", NULL, "add to that file's end", OPTION_FLAG(struct stat_settings, append) },
	{ 0, "timeout", "MS", NULL, OPTION_DURATION(struct stat_settings, target.duration),
	  .unit = NSEC_PER_MSEC, .min = NSEC_PER_MSEC },
	{ .help = "Target", OPTION_GROUP(struct stat_settings, target, target_options) },
	{ 0 },
};

static struct error *check_settings(const struct stat_settings *settings)
{
	const struct target *target = &settings->target;

	if (settings->separator && settings->json)
		return error_usage("-x and --json are two formats: choose one");
	if (settings->separator && !*settings->separator)
		return error_remedy(error_usage("the separator of -x is empty"), "write -x,");
	if (settings->append && !settings->output)
		return error_remedy(error_usage("--append needs a file"), "add -o FILE");
	if (settings->interval_count && !settings->interval)
		return error_remedy(error_usage("--interval-count needs intervals"), "add -I 1000");
	if (settings->repeat > 1 && settings->interval)
		return error_usage("-r averages whole runs and -I splits one: choose one");
	if (settings->repeat > 1 && !*target->argv && !target->duration)
		return error_remedy(error_usage("-r has nothing to repeat"),
				    "give a command, or --duration");
	if (settings->split == SPLIT_BY_THREAD && target_kind(target) != TARGET_TASKS)
		return error_remedy(error_usage("--per-thread needs running threads: -p or -t"),
				    "for those of a command, use 'tpprof record' and then "
				    "'tpprof report --sort comm,tid'");
	return NULL;
}

static struct error *add_default_events(struct stat_settings *settings)
{
	bool system = target_kind(&settings->target) == TARGET_SYSTEM;
	struct error *error = NULL;

	if (!settings->events.count)
		error = add_events(&settings->events, system ? SYSTEM_CLOCK "," DEFAULT_EVENTS
							     : TASK_CLOCK "," DEFAULT_EVENTS);
	if (!error && settings->detailed)
		error = add_events(&settings->events, DETAILED_EVENTS);
	return error;
}

struct reporter {
	struct output output;
	struct tally tally;
	struct count_table table;
	struct notices *notices;
};

static struct error *report_interval(void *context, u64 since_start)
{
	struct reporter *reporter = context;
	struct error *error;

	count_table_print_interval(&reporter->table, since_start);
	error = out_flush(&reporter->output.out);
	print_notices(reporter->notices);
	return error;
}

static struct error *count(struct stat_settings *settings, bool chosen_events,
			   struct reporter *reporter, int *status)
{
	struct count_run run = {
		.counters = { .events = &settings->events,
			      .target = &settings->target,
			      .per_cpu = settings->split == SPLIT_BY_CPU,
			      .quiet = !chosen_events },
		.tally = &reporter->tally,
		.notices = reporter->notices,
		.interval = settings->interval,
		.interval_limit = settings->interval_count,
		.report = report_interval,
		.context = reporter,
	};
	struct error *error = NULL;

	for (u64 i = 0; i < settings->repeat && !error && !run.interrupted; i++) {
		error = count_run(&run);
		*status = run.status ?: *status;
	}
	if (!settings->interval && reporter->tally.elapsed.count) {
		explain_zeros(&reporter->tally, reporter->notices);
		count_table_print(&reporter->table);
	}
	return error;
}

static struct error *run_stat(void *context, struct invocation *invocation)
{
	struct stat_settings *settings = context;
	struct reporter reporter = { .notices = &invocation->notices };
	const char *separator = settings->separator;
	bool chosen_events = settings->events.count;
	struct error *error;
	char *subject;

	settings->target.argv = invocation->operands;
	error = add_default_events(settings);
	error = error ?: target_check(&settings->target, settings->events.kernel);
	error = error ?: check_settings(settings);
	error = error ?: check_live_output(settings->output, false, invocation->operands);
	error = error
			?: output_reserve(&reporter.output, settings->output, settings->append,
					  OUTPUT_STDERR);
	if (error)
		return error;
	subject = target_describe(&settings->target);
	reporter.tally = (struct tally){ &settings->events, settings->split,
					 .unscaled = settings->unscaled };
	reporter.table = (struct count_table){
		.output = &reporter.output,
		.tally = &reporter.tally,
		.format = settings->json ? COUNTS_JSON
			  : separator    ? COUNTS_CSV
					 : COUNTS_TEXT,
		.separator = separator && !strcmp(separator, "\\t") ? "\t" : separator,
		.subject = subject,
		.repeated = settings->repeat > 1,
		.notices = settings->output ? NULL : reporter.notices,
	};
	error = count(settings, chosen_events, &reporter, &invocation->status);
	tally_release(&reporter.tally);
	free(subject);
	return output_close(&reporter.output, error);
}

static void release_stat(void *context)
{
	struct stat_settings *settings = context;

	event_list_release(&settings->events);
	kernel_free(settings->events.kernel);
	target_release(&settings->target);
}

const struct command stat_command = {
	.name = "stat",
	.summary = "count events",
	.usage = "[OPTIONS] [--] COMMAND...\n"
		 "[OPTIONS] -p PIDS | -t TIDS | -a | -C CPUS | -G CGROUP",
	.details = "Examples:\n"
		   "  tpprof stat make                         time, faults and cycles\n"
		   "  tpprof stat -e 'syscalls:open*' ls       calls and returns of some syscalls\n"
		   "  tpprof stat -e sched:sched_switch -I 1000 -p 1234\n",
	.operands = OPERANDS_PROGRAM,
	.options = options,
	.settings_size = sizeof(struct stat_settings),
	.defaults = &(const struct stat_settings){ .repeat = 1 },
	.run = run_stat,
	.release = release_stat,
};
