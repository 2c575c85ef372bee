/* Sets the runtimes' options, and removes the files that they cause. */
#include "tpprof/runtime/launch.h"

#include <unistd.h>

#include "tpprof/base/map.h"
#include "tpprof/base/words.h"

#define NODE_MAP_OPTION "--perf-basic-prof"
#define ANCESTORS_MAX 1024

static const struct {
	const char *variable, *options;
} settings[] = {
	{ "NODE_OPTIONS", NODE_MAP_OPTION "-only-functions --interpreted-frames-native-stack" },
	{ "JAVA_TOOL_OPTIONS", "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints" },
};

struct runtime_launch {
	bool user_wants_maps;
	struct map parents; /* by pid */
	struct map nodes;   /* the pids that run Node */
};

struct runtime_launch *runtime_launch_new(char *const *argv)
{
	struct runtime_launch *launch = mem_new(struct runtime_launch);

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

void runtime_launch_follow(struct runtime_launch *launch, const struct record *record)
{
	struct mmap_record mmap;
	struct task_record task;

	if (record->type == PERF_RECORD_FORK && task_decode(record, &task) && task.pid == task.tid)
		map_insert(&launch->parents, (u32)task.pid)->number = (u32)task.parent_pid;
	else if (record->type == PERF_RECORD_MMAP2 && mmap_decode(record, &mmap) &&
		 (starts_with(path_basename(mmap.path), "node") ||
		  starts_with(path_basename(mmap.path), "libnode")))
		map_insert(&launch->nodes, (u32)mmap.pid);
}

static bool descends_from(const struct runtime_launch *launch, u64 pid, u64 ancestor)
{
	for (int i = 0; pid && pid != ancestor && i < ANCESTORS_MAX; i++) {
		const struct map_slot *parent = map_find(&launch->parents, pid);

		pid = parent ? parent->number : 0;
	}
	return pid == ancestor;
}

void runtime_launch_free(struct runtime_launch *launch, s32 command)
{
	if (!launch)
		return;
	map_for_each(slot, &launch->nodes) {
		AUTO_FREE char *path = mem_printf("/tmp/perf-%llu.map", slot->key);

		if (!launch->user_wants_maps && descends_from(launch, slot->key, (u32)command))
			unlink(path);
	}
	map_release(&launch->parents);
	map_release(&launch->nodes);
	free(launch);
}
