/*
 * perf maps: /tmp/perf-PID.map, where a runtime lists "START SIZE name" for the code that it makes.
 * Code is moved and freed, so a later line wins over an earlier one.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "demangle.h"
#include "line_reader.h"
#include "state.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"

#define MAP_SIZE_MAX GIB
#define STATUS_SIZE_MAX MIB
#define CLOCK_SLACK_SECONDS 2

struct jit_map {
	/* Learnt from the live process. */
	bool reached, in_container;
	int directory; /* the container's /tmp, or -1 */
	s32 inner_pid;
	uid_t user;
	time_t started;

	int fd; /* kept while the process lives, since it may delete its map; or -1 */
	u64 inode;
	bool finished; /* nothing more can come */
	bool listed;   /* in binaries.jits */
	struct line_reader reader;
	struct arena names;
	VEC(struct symbol) entries;
	struct ranges code;  /* to entries */
	struct ranges noted; /* single addresses */
};

static struct jit_map *map_of(struct binary *binary)
{
	if (!binary->jit) {
		binary->jit = mem_new(struct jit_map);
		binary->jit->directory = binary->jit->fd = -1;
		binary->jit->inner_pid = binary->id.pid;
	}
	if (!binary->jit->listed)
		vec_push(&binary->owner->jits, binary);
	binary->jit->listed = true;
	return binary->jit;
}

static char *read_process_file(s32 pid, const char *name)
{
	char path[48], *text = NULL;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	error_free(read_file(path, STATUS_SIZE_MAX, &text, NULL));
	return text;
}

/* The last number on the line of /proc/PID/status that starts with @key. */
static long last_status_number(const char *status, const char *key, long otherwise)
{
	const char *line = strstr(status, key), *tab;

	if (!line)
		return otherwise;
	tab = memrchr(line, '\t', strcspn(line + 1, "\n") + 1);
	return tab ? strtol(tab + 1, NULL, 10) : otherwise;
}

/* As a time of day, or 0. It is the twentieth field after the name in /proc/PID/stat. */
static time_t start_time(s32 pid)
{
	char *text = read_process_file(pid, "stat");
	const char *field = text ? strrchr(text, ')') : NULL;
	struct timespec uptime;
	time_t started = 0;

	for (int i = 0; field && i < 20; i++)
		field = strchr(field + 1, ' ');
	if (field && !clock_gettime(CLOCK_BOOTTIME, &uptime))
		started = time(NULL) - uptime.tv_sec +
			  strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
	free(text);
	return started;
}

void jit_reach(struct binary *binary)
{
	struct descriptor_budget *budget = &binary->owner->descriptors;
	struct jit_map *map = map_of(binary);
	s32 pid = binary->id.pid;
	char *status;
	int root;

	if (map->reached && !map->finished)
		return;
	status = read_process_file(pid, "status");
	if (!status)
		return;
	map->reached = true;
	map->finished = false;
	map->inner_pid = (s32)last_status_number(status, "\nNSpid:", pid);
	map->user = (uid_t)last_status_number(status, "\nUid:", 0);
	map->started = start_time(pid);
	free(status);
	root = foreign_root(binary->owner, pid);
	map->in_container = root >= 0;
	/* A link named tmp in a container must not lead out of it. */
	if (root >= 0)
		map->directory = descriptor_keep(
			budget, openat(root, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

static bool is_trusted_user(uid_t user)
{
	return !user || user == geteuid();
}

/* In /tmp, another user could point a link at a secret, to have it read out as names. */
static struct error *open_map_file(int directory, const char *name, const char *shown, int *fd)
{
	int handle = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct error *error = NULL;
	struct stat status;
	char link[32];

	if (handle < 0)
		return error_remedy(
			error_errno(errno, "code made at run time has no names: %s", shown),
			"have the runtime write a perf map (node --perf-basic-prof, "
			"python -X perf, java -XX:+DumpPerfMapAtExit)");
	if (fstat(handle, &status) || !S_ISLNK(status.st_mode)) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
		*fd = open_regular(AT_FDCWD, link);
	} else if (directory == AT_FDCWD && is_trusted_user(status.st_uid)) {
		*fd = open_regular(directory, name);
	} else {
		error = error_new(
			"%s is a symbolic link that belongs to another user or a container", shown);
	}
	close(handle);
	if (!error && *fd == -ENODEV)
		error = error_new("%s is not a regular file", shown);
	else if (!error && *fd < 0)
		error = error_errno(-*fd, "cannot open %s", shown);
	return error_remedy(error, "make it a plain file that you can read");
}

static struct error *check_map(const struct jit_map *map, const struct stat *status,
			       const char *path)
{
	if ((u64)status->st_size > MAP_SIZE_MAX)
		return error_remedy(
			error_new("%s is larger than %s", path, format_size(MAP_SIZE_MAX).text),
			"have the runtime list less (node --perf-basic-prof-only-functions)");
	if (!map->reached)
		return NULL;
	if (!is_trusted_user(status->st_uid) && status->st_uid != map->user)
		return error_remedy(error_new("%s belongs to another user than its process", path),
				    "remove it");
	if (status->st_mtime < map->started - CLOCK_SLACK_SECONDS)
		return error_remedy(error_new("%s was left by an earlier process", path),
				    "remove it");
	return NULL;
}

static struct error *open_map(struct binary *binary, int *fd)
{
	const struct binaries_options *options = &binary->owner->options;
	const struct jit_map *map = binary->jit;
	struct error *error;
	char *path;

	if (!options->same_machine && !options->symfs)
		return error_remedy(
			error_new("%s is on the machine that was recorded", binary->id.path),
			"copy it to DIR/tmp and use --symfs DIR");
	if (map->directory >= 0)
		path = mem_printf("perf-%d.map", map->inner_pid);
	else if (map->in_container)
		path = mem_printf("/proc/%d/root/tmp/perf-%d.map", binary->id.pid, map->inner_pid);
	else
		path = mem_printf("%s/tmp/perf-%d.map", options->symfs ?: "", map->inner_pid);
	error = open_map_file(map->directory >= 0 ? map->directory : AT_FDCWD, path,
			      binary->id.path, fd);
	free(path);
	return error;
}

static void requeue_noted(struct binary *binary, u64 start, u64 end)
{
	struct ranges *noted = &binary->jit->noted;
	const struct range *range = ranges_floor(noted, end - 1);

	for (; range && range->start >= start;
	     range = range == noted->sorted.items ? NULL : range - 1)
		place_queue(binary, binary_place(binary, range->start));
}

static void add_entry(struct binary *binary, const char *line)
{
	struct jit_map *map = binary->jit;
	struct symbol entry;

	if (!take_hex(&line, &entry.start) || !take_hex(&line, &entry.size) || !*line ||
	    entry.start + entry.size <= entry.start)
		return;
	entry.name = arena_copy(&map->names, line, strnlen(line, NAME_LENGTH_MAX + 1));
	ranges_add(&map->code, entry.start, entry.start + entry.size, (u32)map->entries.count);
	vec_push(&map->entries, entry);
	requeue_noted(binary, entry.start, entry.start + entry.size);
}

static struct error *read_additions(struct binary *binary, int fd, bool last_time)
{
	struct jit_map *map = binary->jit;
	struct error *error;
	struct stat status;
	const char *line;

	if (fstat(fd, &status))
		return error_errno(errno, "cannot read %s", binary->id.path);
	error = check_map(map, &status, binary->id.path);
	if (error)
		return error;
	/* A runtime that writes its map on request starts it afresh each time. */
	if (status.st_ino != map->inode || (u64)status.st_size < map->reader.position)
		line_reader_release(&map->reader);
	map->inode = status.st_ino;
	if ((u64)status.st_size > map->reader.position)
		while ((line = line_reader_next(&map->reader, fd)))
			add_entry(binary, line);
	/* Until the writer has gone, a line without an ending may be only a part of one. */
	if (last_time)
		add_entry(binary, line_reader_rest(&map->reader));
	return NULL;
}

static void let_go(struct binary *binary)
{
	descriptor_drop(&binary->owner->descriptors, &binary->jit->fd);
	descriptor_drop(&binary->owner->descriptors, &binary->jit->directory);
	line_reader_release(&binary->jit->reader);
	binary->jit->finished = true;
}

static bool has_ended(const struct binary *binary)
{
	s32 pid = binary->id.pid;
	siginfo_t child = { 0 };

	if (!binary->owner->options.live || pid <= 0 || (kill(pid, 0) && errno == ESRCH))
		return true;
	/* The recorded command is waited for only after the last names are written. */
	return !waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) && child.si_pid;
}

static void refresh(struct binary *binary)
{
	struct jit_map *map = map_of(binary);
	struct error *error = NULL;
	int fd = map->fd;
	bool ended;

	if (map->finished)
		return;
	ended = has_ended(binary);
	if (fd < 0)
		error = open_map(binary, &fd);
	if (!error)
		error = read_additions(binary, fd, ended);
	if (map->fd < 0)
		map->fd = descriptor_keep(&binary->owner->descriptors, fd);
	if (error)
		descriptor_drop(&binary->owner->descriptors, &map->fd);
	if (!binary->carried || !binary->problem)
		binary->problem = error ? binaries_describe(binary->owner, error) : NULL;
	else
		error_free(error);
	if (ended)
		let_go(binary);
}

void jits_refresh(struct binaries *binaries)
{
	size_t kept = 0;

	vec_for_each(binary, &binaries->jits) {
		struct jit_map *map = (*binary)->jit;

		/* A map that no sample needs is read only to let go of its container. */
		if (map->noted.sorted.count || has_ended(*binary))
			refresh(*binary);
		map->listed = !map->finished;
		if (map->listed)
			binaries->jits.items[kept++] = *binary;
	}
	binaries->jits.count = kept;
}

bool jit_find_symbol(struct binary *binary, u64 address, struct symbol *symbol)
{
	u32 index;

	refresh(binary);
	index = ranges_highest(&binary->jit->code, address);
	if (index == RANGE_NONE)
		return false;
	*symbol = binary->jit->entries.items[index];
	symbol->name = intern_name(&binary->owner->strings, symbol->name, strlen(symbol->name));
	return true;
}

void jit_note(struct binary *binary, u64 address)
{
	ranges_add(&map_of(binary)->noted, address, address + 1, 0);
}

void jit_forget_noted(struct binary *binary)
{
	ranges_release(&binary->jit->noted);
}

void jit_free(struct binary *binary)
{
	struct jit_map *map = binary->jit;

	if (!map)
		return;
	let_go(binary);
	arena_release(&map->names);
	vec_release(&map->entries);
	ranges_release(&map->code);
	ranges_release(&map->noted);
	free(map);
}
