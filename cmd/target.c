/* -p, -t, -a, -C, -G and --duration. */
#include "cmd/target.h"

#include "tpprof/base/units.h"

/* Also split at blanks, for -p "$(pidof nginx)". */
static struct error *add_ids(void *field, const char *value)
{
	struct pid_list *ids = field;
	struct words words = { 0 };
	struct error *error = NULL;

	words_split(&words, value, ", \t\n");
	if (!words.count)
		error = error_usage("the list is empty");
	for (size_t i = 0; !error && i < words.count; i++) {
		const char *word = words.items[i];
		u64 id = 0;

		error_free(parse_u64(word, &id));
		if (!id || id > INT32_MAX)
			error = error_remedy(
				error_usage("'%s' is not a process or thread id", word),
				"for a program by its name, write \"$(pidof NAME)\"");
		else if (!pid_list_has(ids, (pid_t)id))
			vec_push(ids, (pid_t)id);
	}
	words_release(&words);
	return error;
}

static struct error *add_cpus(void *field, const char *value)
{
	return cpu_list_parse(field, value);
}

const struct option target_options[] = {
	{ 'p', "pid", "PIDS", "running processes, with all their threads",
	  OPTION_CALLBACK(struct target, pids, add_ids), .complete = COMPLETE_PID },
	{ 0, "with-children", NULL, "with -p, also the descendants that they already have",
	  OPTION_FLAG(struct target, with_children) },
	{ 't', "tid", "TIDS", "running threads", OPTION_CALLBACK(struct target, tids, add_ids),
	  .complete = COMPLETE_PID },
	{ 'a', "all-cpus", NULL, "the whole machine", OPTION_FLAG(struct target, all) },
	{ 'C', "cpu", "CPUS", "whatever runs on these CPUs, such as 0,4-7",
	  OPTION_CALLBACK(struct target, cpus, add_cpus) },
	{ 'G', "cgroup", "CGROUP", "the tasks of a cgroup", OPTION_STRING(struct target, cgroup) },
	{ 'i', "no-inherit", NULL, "leave out threads and children that start later",
	  OPTION_FLAG(struct target, no_inherit) },
	{ 0, "duration", "TIME", "stop after TIME, such as 10s or 500ms",
	  OPTION_DURATION(struct target, duration), .unit = NSEC_PER_SEC, .min = NSEC_PER_MSEC },
	{ 0 },
};
