/* Threads, processes and cgroups, from /proc. */
#include "tpprof/kernel/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "state.h"
#include "tpprof/base/file.h"

#define PROCESS_TEXT_SIZE 2048
#define PF_EXITING 4

enum stat_field {
	STAT_COMM = 2,
	STAT_FLAGS = 9,
	STAT_START_STACK = 28,
	STAT_ARG_START = 48,
};

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	vec_for_each(item, list)
		if (*item == pid)
			return true;
	return false;
}

static void list_numbers(const char *path, struct pid_list *list)
{
	DIR *directory = opendir(path);
	struct dirent *entry;

	if (!directory)
		return;
	while ((entry = readdir(directory))) {
		long number = strtol(entry->d_name, NULL, 10);

		if (number > 0)
			vec_push(list, (pid_t)number);
	}
	closedir(directory);
}

void process_threads(pid_t pid, struct pid_list *threads)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	list_numbers(path, threads);
}

void process_list(struct pid_list *pids)
{
	list_numbers("/proc", pids);
}

static long number_attribute(const char *text, const char *key)
{
	char *value = find_attribute(text, key);
	long number = value ? strtol(value, NULL, 10) : -1;

	free(value);
	return number;
}

/* Unlike the Name line of a status file, the comm file has no escapes. */
static void read_comm(pid_t tid, char *comm, size_t size)
{
	char path[32];
	ssize_t length;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	length = read(fd, comm, size);
	if (length > 0)
		comm[length - 1] = '\0';
	close(fd);
}

bool thread_status(pid_t tid, struct thread_status *status)
{
	char *text = read_attribute("/proc/%d/status", tid), *state = find_attribute(text, "State");
	bool exists = state != NULL;

	*status = (struct thread_status){ 0 };
	if (exists) {
		status->pid = (pid_t)number_attribute(text, "Tgid");
		status->parent_pid = (pid_t)number_attribute(text, "PPid");
		status->uid = (uid_t)number_attribute(text, "Uid");
		status->state = *state;
		read_comm(tid, status->comm, sizeof(status->comm));
	}
	free(state);
	free(text);
	return exists;
}

bool thread_is_alive(pid_t tid)
{
	struct thread_status status;

	return thread_status(tid, &status) && status.state != 'Z' && status.state != 'X';
}

/* This and its callers allocate nothing, since they run in the drain thread. */
static void read_process_file(pid_t pid, const char *name, char text[PROCESS_TEXT_SIZE])
{
	char path[32];
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? 0 : read(fd, text, PROCESS_TEXT_SIZE - 1);
	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = '\0';
}

/* Numbered as in proc(5). 0 if @text has none. */
static u64 stat_field(const char *text, enum stat_field wanted)
{
	const char *at = strrchr(text, ')');

	for (enum stat_field field = STAT_COMM; at && field < wanted; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

void process_stack_start(pid_t pid, u64 *address, u64 *first_argument)
{
	char text[PROCESS_TEXT_SIZE];

	read_process_file(pid, "stat", text);
	*first_argument = stat_field(text, STAT_ARG_START);
	*address = *first_argument ? stat_field(text, STAT_START_STACK) : 0;
}

/* The files of a protected process belong to root, and their directory to its effective user. */
static bool files_went_to_root(pid_t pid)
{
	char path[32];
	struct stat directory, file;

	snprintf(path, sizeof(path), "/proc/%d", pid);
	if (stat(path, &directory))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return !stat(path, &file) &&
	       (file.st_uid != directory.st_uid || file.st_gid != directory.st_gid ||
		(!file.st_uid && geteuid()));
}

/* The owners of the files show nothing where the effective user and group are root's. */
static bool has_borrowed_user(pid_t pid)
{
	char text[PROCESS_TEXT_SIZE];
	unsigned real, effective;
	const char *ids;

	read_process_file(pid, "status", text);
	ids = strstr(text, "\nUid:");
	return ids && sscanf(ids, " Uid: %u %u", &real, &effective) == 2 && real != effective;
}

bool process_is_protected(pid_t pid)
{
	char text[PROCESS_TEXT_SIZE];

	if (!files_went_to_root(pid) && !has_borrowed_user(pid))
		return false;
	/* Asked last, because the files of one that exits go to root too. */
	read_process_file(pid, "stat", text);
	return *text && !(stat_field(text, STAT_FLAGS) & PF_EXITING);
}

bool program_is_compat(const char *path)
{
	int fd = sizeof(long) == 8 ? open_regular(AT_FDCWD, path) : -1;
	u8 ident[EI_NIDENT];
	bool compat;

	if (fd < 0)
		return false;
	compat = read(fd, ident, sizeof(ident)) == sizeof(ident) &&
		 !memcmp(ident, ELFMAG, SELFMAG) && ident[EI_CLASS] == ELFCLASS32;
	close(fd);
	return compat;
}

/* The perf_event controller is on the version 2 hierarchy unless a version 1 mount has taken it. */
static char *perf_event_hierarchy(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *mount;
	char *root = NULL;

	if (!mounts)
		return NULL;
	while ((mount = getmntent(mounts))) {
		bool taken = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");

		if (taken || (!root && !strcmp(mount->mnt_type, "cgroup2"))) {
			free(root);
			root = mem_strdup(mount->mnt_dir);
		}
	}
	endmntent(mounts);
	return root;
}

static int open_cgroup_directory(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;

	if (fd < 0)
		return -errno;
	if (!fstatfs(fd, &filesystem) &&
	    (filesystem.f_type == CGROUP2_SUPER_MAGIC || filesystem.f_type == CGROUP_SUPER_MAGIC))
		return fd;
	close(fd);
	return -ENOENT;
}

struct error *cgroup_open(const char *name, int *fd)
{
	char *root = perf_event_hierarchy(), *path;
	struct error *error = NULL;

	if (!root)
		return error_remedy(error_new("no cgroup hierarchy with perf_event is mounted"),
				    "mount one: sudo mount -t cgroup2 none /sys/fs/cgroup");
	path = mem_printf("%s/%s", root, name + strspn(name, "/"));
	*fd = open_cgroup_directory(path);
	if (*fd == -ENOENT && *name == '/')
		*fd = open_cgroup_directory(name);
	if (*fd < 0)
		error = error_remedy(error_errno(-*fd, "cannot open the cgroup %s", path),
				     "name a directory under %s, as /proc/PID/cgroup does", root);
	free(path);
	free(root);
	return error;
}
