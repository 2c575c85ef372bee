/* Finds the perf map and the jitdumps of a process, and reads them for as long as it lives. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "jit.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "tpprof/base/words.h"

#define MAP_SIZE_MAX GIB
#define STATUS_SIZE_MAX MIB
#define CLOCK_SLACK_SECONDS 2
#define SWEEP_INTERVAL (250 * NSEC_PER_MSEC)

static void list_for_looks(struct binary *binary)
{
	if (!jit_of(binary)->listed)
		vec_push(&binary->owner->jits, binary);
	binary->jit->listed = true;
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

void jit_reach(struct binary *binary, s32 pid, UNUSED u64 start, UNUSED u64 end)
{
	struct descriptor_budget *budget = &binary->owner->descriptors;
	struct jit_process *jit = jit_of(binary);
	char *status;
	int root;

	if (jit->reached && !jit->finished)
		return;
	status = read_process_file(pid, "status");
	if (!status)
		return;
	jit->reached = true;
	jit->finished = false;
	list_for_looks(binary);
	jit->inner_pid = (s32)last_status_number(status, "\nNSpid:", pid);
	jit->user = (uid_t)last_status_number(status, "\nUid:", 0);
	jit->started = start_time(pid);
	free(status);
	root = foreign_root(binary->owner, pid);
	jit->in_container = root >= 0;
	/* A link named tmp in a container must not lead out of it. */
	if (root >= 0)
		jit->directory = descriptor_keep(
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
			"for Node, record with --runtimes, or start it with NODE_OPTIONS="
			"'--perf-basic-prof-only-functions --interpreted-frames-native-stack'; "
			"have any other runtime write a perf map or a jitdump");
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

static struct error *check_map(const struct jit_process *jit, const struct stat *status,
			       const char *path)
{
	if ((u64)status->st_size > MAP_SIZE_MAX)
		return error_remedy(
			error_new("%s is larger than %s", path, format_size(MAP_SIZE_MAX).text),
			"have the runtime list less (node --perf-basic-prof-only-functions)");
	if (!jit->reached)
		return NULL;
	if (!is_trusted_user(status->st_uid) && status->st_uid != jit->user)
		return error_remedy(error_new("%s belongs to another user than its process", path),
				    "remove it");
	if (status->st_mtime < jit->started - CLOCK_SLACK_SECONDS)
		return error_remedy(error_new("%s was left by an earlier process", path),
				    "remove it");
	return NULL;
}

static struct error *open_map(struct binary *binary, int *fd)
{
	const struct binaries_options *options = &binary->owner->options;
	const struct jit_process *jit = binary->jit;
	struct error *error;
	char *path;

	if (!options->same_machine && !options->symfs)
		return error_remedy(
			error_new("%s is on the machine that was recorded", binary->id.path),
			"copy it to DIR/tmp and use --symfs DIR");
	if (jit->directory >= 0)
		path = mem_printf("perf-%d.map", jit->inner_pid);
	else if (jit->in_container)
		path = mem_printf("/proc/%d/root/tmp/perf-%d.map", binary->id.pid, jit->inner_pid);
	else
		path = mem_printf("%s/tmp/perf-%d.map", options->symfs ?: "", jit->inner_pid);
	error = open_map_file(jit->directory >= 0 ? jit->directory : AT_FDCWD, path,
			      binary->id.path, fd);
	free(path);
	return error;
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

static void keep_open(struct binary *binary, struct jit_file *file, int fd)
{
	if (file->fd < 0)
		file->fd = descriptor_keep(&binary->owner->descriptors, fd);
}

static struct error *look_at_map(struct binary *binary, struct jit_look look)
{
	struct perf_map *map = &binary->jit->map;
	struct error *error = NULL;
	struct stat status;

	look.path = binary->id.path;
	look.fd = map->file.fd;
	if (look.fd < 0)
		error = open_map(binary, &look.fd);
	if (error)
		return error;
	error = fstat(look.fd, &status) ? error_errno(errno, "cannot read %s", look.path)
					: check_map(binary->jit, &status, look.path);
	if (!error)
		perf_map_read(map, &look, &status);
	keep_open(binary, &map->file, look.fd);
	/* The runtime may yet put another file in the place of one that is refused or deleted. */
	if (error || (!status.st_nlink && !access(look.path, F_OK)))
		descriptor_drop(&binary->owner->descriptors, &map->file.fd);
	if (error || !map->bad_lines)
		return error;
	return error_remedy(
		error_new("%s has lines that are not entries (%llu)", look.path, map->bad_lines),
		"each must be START SIZE NAME, with hexadecimal numbers");
}

/* Frees @path. Returns the descriptor, or -errno. */
static int open_dump_at(const struct binary *binary, const struct jitdump *dump, char *path)
{
	int fd = open_regular(AT_FDCWD, path);
	struct stat status;

	free(path);
	if (fd < 0 || binary->owner->options.symfs || !dump->inode ||
	    (!fstat(fd, &status) && (u32)status.st_ino == (u32)dump->inode))
		return fd;
	close(fd);
	return -ESTALE;
}

static int open_dump(const struct binary *binary, const struct jitdump *dump)
{
	const struct binaries_options *options = &binary->owner->options;
	int fd = -ENOENT;

	if (options->live)
		fd = open_dump_at(binary, dump,
				  mem_printf("/proc/%d/root%s", binary->id.pid, dump->path));
	if (fd < 0 && (options->same_machine || options->symfs))
		fd = open_dump_at(binary, dump,
				  mem_printf("%s%s", options->symfs ?: "", dump->path));
	return fd;
}

static struct error *look_at_dump(struct binary *binary, struct jitdump *dump, struct jit_look look)
{
	struct error *error;

	look.path = dump->path;
	look.fd = dump->file.fd >= 0 ? dump->file.fd : open_dump(binary, dump);
	if (look.fd == -ESTALE)
		return error_new("code made at run time has no names: %s has been replaced",
				 dump->path);
	if (look.fd < 0)
		return error_errno(-look.fd, "code made at run time has no names: %s", dump->path);
	error = jitdump_read(dump, &look, binary_strings(binary));
	keep_open(binary, &dump->file, look.fd);
	return error;
}

/* "jit-123.dump", to which some runtimes add a thread's number. 0 for any other name. */
static long pid_in_dump_name(const char *path)
{
	const char *number = skip_prefix(path_basename(path), "jit-");

	return number && ends_with(path, ".dump") ? strtol(number, NULL, 10) : 0;
}

static bool has_dump(const struct jit_process *jit, const char *path, u64 inode)
{
	vec_for_each(dump, &jit->dumps)
		if (dump->path == path && dump->inode == inode)
			return true;
	return false;
}

bool is_jitdump_mapping(const struct mmap_record *mmap)
{
	char *path = strstr(mmap->path, "/jit-") ? path_before_deletion(mmap->path) : NULL;
	bool is_dump = path && pid_in_dump_name(path) > 0;

	free(path);
	return is_dump;
}

void binaries_add_jitdump(struct binaries *binaries, const struct mmap_record *mmap,
			  bool same_clock)
{
	struct binary *binary = binaries_jit(binaries, mmap->pid);
	struct jitdump dump = { .file.fd = -1, .inode = mmap->inode, .same_clock = same_clock };
	char *path = path_before_deletion(mmap->path);
	struct jit_process *jit = jit_of(binary);
	int fd;

	dump.path = intern_string(binary_strings(binary), path);
	free(path);
	binary_hold_file(binary, mmap->pid, 0, 0);
	/* A child still maps its parent's file. */
	if (has_dump(jit, dump.path, dump.inode) ||
	    (jit->reached && pid_in_dump_name(dump.path) != jit->inner_pid))
		return;
	if (binaries->options.live) {
		u64 now = monotonic_now();
		u64 age = (u64)(time(NULL) - jit->started + CLOCK_SLACK_SECONDS) * NSEC_PER_SEC;

		dump.earliest = now - MIN(age, now);
		dump.clock_offset = monotonic_offset_of(mmap->pid);
		fd = open_dump(binary, &dump);
		if (fd < 0)
			fd = open_dump_at(binary, &dump,
					  mem_printf("/proc/%d/map_files/%llx-%llx", mmap->pid,
						     mmap->start, mmap->start + mmap->length));
		keep_open(binary, &dump.file, fd);
	}
	vec_push(&jit->dumps, dump);
	jit->finished = false;
	if (jit->looked)
		jit_look(binary);
}

void jit_close_files(struct binary *binary)
{
	struct descriptor_budget *budget = &binary->owner->descriptors;
	struct jit_process *jit = binary->jit;

	descriptor_drop(budget, &jit->map.file.fd);
	descriptor_drop(budget, &jit->directory);
	line_reader_release(&jit->map.reader);
	vec_for_each(dump, &jit->dumps) {
		descriptor_drop(budget, &dump->file.fd);
		jitdump_release(dump);
	}
	vec_release(&jit->dumps);
	jit->finished = true;
}

/* A process that has a jitdump needs no map. */
static struct error *look_at_files(struct binary *binary, struct jit_look look)
{
	struct error *error = look_at_map(binary, look);

	if (binary->jit->dumps.count && error && error->errnum == ENOENT) {
		error_free(error);
		error = NULL;
	}
	vec_for_each(dump, &binary->jit->dumps) {
		struct error *next = look_at_dump(binary, dump, look);

		error_free(next ? error : NULL);
		error = next ?: error;
	}
	return error;
}

void jit_look(struct binary *binary)
{
	struct jit_process *jit = jit_of(binary);
	size_t first = jit->code.functions.count;
	struct jit_look look = { &jit->code, .live = binary->owner->options.live };
	struct error *error;

	jit->looked = true;
	if (jit->finished)
		return;
	look.is_last = has_ended(binary);
	look.began = monotonic_now();
	error = look_at_files(binary, look);
	/* The recorder saw more than can be seen now. */
	if (binary->carried && (binary->problem || jit->carried.count))
		error_free(error);
	else
		binary->problem = error ? binary_describe(binary, error) : NULL;
	jit_functions_added(binary, first);
	if (look.is_last)
		jit_close_files(binary);
	else
		list_for_looks(binary);
}

void jits_look(struct binaries *binaries)
{
	u64 now = binaries->jits.count ? monotonic_now() : 0;
	bool sweeps = now >= binaries->next_jit_sweep;
	size_t kept = 0;

	binaries->last_jit_look = now;
	if (sweeps)
		binaries->next_jit_sweep = now + SWEEP_INTERVAL;
	vec_for_each(binary, &binaries->jits) {
		struct jit_process *jit = (*binary)->jit;

		/* Files that no sample has needed yet are read only before they are let go. */
		if (jit->looked || (sweeps && has_ended(*binary)))
			jit_look(*binary);
		jit->listed = !jit->finished;
		if (jit->listed)
			binaries->jits.items[kept++] = *binary;
	}
	binaries->jits.count = kept;
}
