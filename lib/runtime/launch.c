/* Sets the runtimes' options, and removes the files that they cause. */
#include "tpprof/runtime/launch.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "tpprof/base/file.h"
#include "tpprof/base/intern.h"
#include "tpprof/base/map.h"
#include "tpprof/base/units.h"
#include "tpprof/base/words.h"

#define NODE_MAP_OPTION "--perf-basic-prof"
#define ANCESTORS_MAX 1024
#define COMMAND_LINE_MAX (2 * MIB)
/* The kinds of line in V8's log when nothing was asked of it. */
#define IDLE_LOG_LINES "v8-version,v8-platform,new,delete,heap-capacity,heap-available"

static const struct {
	const char *variable, *options;
} settings[] = {
	{ "NODE_OPTIONS", NODE_MAP_OPTION "-only-functions --interpreted-frames-native-stack" },
	{ "JAVA_TOOL_OPTIONS", "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints" },
};

struct runtime_launch {
	bool user_wants_maps;
	struct map parents; /* by pid */
	struct map nodes;   /* by pid, for those that run Node: whether it asked for its map */
	struct intern_table directories; /* in which those have started threads */
};

struct runtime_launch *runtime_launch_new(char *const *argv)
{
	struct runtime_launch *launch = mem_new(struct runtime_launch);

	intern_string(&launch->directories, ".");
	launch->user_wants_maps = strstr(getenv("NODE_OPTIONS") ?: "", NODE_MAP_OPTION);
	for (; *argv; argv++)
		launch->user_wants_maps |= strstr(*argv, NODE_MAP_OPTION) != NULL;
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *own = getenv(settings[i].variable) ?: "";
		/* The user's come last, and so prevail. */
		AUTO_FREE char *value =
			mem_printf("%s%s%s", settings[i].options, *own ? " " : "", own);

		/* Ours would narrow the map that the user has asked for. */
		if (!launch->user_wants_maps || !strstr(settings[i].options, NODE_MAP_OPTION))
			setenv(settings[i].variable, value, 1);
	}
	return launch;
}

/* A script may start Node with options that the command's own line does not show. */
static bool asks_for_map(s32 pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%d/cmdline", pid);
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	error_free(read_file(path, COMMAND_LINE_MAX, &line, &size));
	return line && memmem(line, size, NODE_MAP_OPTION, strlen(NODE_MAP_OPTION));
}

static void note_directory(struct runtime_launch *launch, s32 pid)
{
	AUTO_FREE char *link = mem_printf("/proc/%d/cwd", pid);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) > 0)
		intern_string(&launch->directories, path);
}

static bool is_node(const struct mmap_record *mmap)
{
	return starts_with(path_basename(mmap->path), "node") ||
	       starts_with(path_basename(mmap->path), "libnode");
}

void runtime_launch_follow(struct runtime_launch *launch, const struct record *record)
{
	struct mmap_record mmap;
	struct task_record task;

	if (record->type == PERF_RECORD_FORK && task_decode(record, &task)) {
		if (task.pid == task.tid)
			map_insert(&launch->parents, (u32)task.pid)->number = (u32)task.parent_pid;
		else if (map_find(&launch->nodes, (u32)task.pid))
			note_directory(launch, task.pid);
	} else if (record->type == PERF_RECORD_MMAP2 && mmap_decode(record, &mmap) &&
		   is_node(&mmap)) {
		map_insert(&launch->nodes, (u32)mmap.pid)->number |= asks_for_map(mmap.pid);
		note_directory(launch, mmap.pid);
	}
}

static bool descends_from(const struct runtime_launch *launch, u64 pid, u64 ancestor)
{
	for (int i = 0; pid && pid != ancestor && i < ANCESTORS_MAX; i++) {
		const struct map_slot *parent = map_find(&launch->parents, pid);

		pid = parent ? parent->number : 0;
	}
	return pid == ancestor;
}

/* Whether the options that made process @pid write its files were ours alone. */
static bool caused_files(const struct runtime_launch *launch, u64 pid, s32 command)
{
	const struct map_slot *node = map_find(&launch->nodes, pid);

	return node && !node->number && !launch->user_wants_maps &&
	       descends_from(launch, pid, (u32)command);
}

/* With an option such as --prof, the same file is the user's. */
static bool is_idle_log(int directory, const char *name)
{
	int fd = open_regular(directory, name);
	FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
	char line[256];
	bool is_idle = log;

	while (is_idle && fgets(line, sizeof(line), log) && !feof(log)) {
		*strchrnul(line, ',') = '\0';
		is_idle = list_has_word(IDLE_LOG_LINES, line);
	}
	if (log)
		fclose(log);
	return is_idle;
}

/*
 * Newer versions of Node also write isolate-ADDRESS-PID-v8.log in the working directory, for the
 * main thread and for each worker. NODE_OPTIONS does not take the option that would prevent it.
 */
static void remove_logs(const struct runtime_launch *launch, const char *path, s32 command)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		const char *address = skip_prefix(entry->d_name, "isolate-");
		const char *dash = address ? strchr(address, '-') : NULL;
		char *rest = NULL;
		u64 pid = dash ? strtoull(dash + 1, &rest, 10) : 0;

		if (pid && !strcmp(rest, "-v8.log") && caused_files(launch, pid, command) &&
		    is_idle_log(dirfd(directory), entry->d_name))
			unlinkat(dirfd(directory), entry->d_name, 0);
	}
	closedir(directory);
}

void runtime_launch_free(struct runtime_launch *launch, s32 command)
{
	if (!launch)
		return;
	map_for_each(slot, &launch->nodes) {
		AUTO_FREE char *path = mem_printf("/tmp/perf-%llu.map", slot->key);

		if (caused_files(launch, slot->key, command))
			unlink(path);
	}
	for (u32 i = 0; launch->nodes.count && i < intern_count(&launch->directories); i++)
		remove_logs(launch, intern_data(&launch->directories, i), command);
	intern_release(&launch->directories);
	map_release(&launch->parents);
	map_release(&launch->nodes);
	free(launch);
}
