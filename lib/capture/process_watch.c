/* Reading command lines, cgroups and exit statuses from /proc while they are still there. */
#include "process_watch.h"

#include <fcntl.h>
#include <limits.h>

#include "tpprof/abi/process.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "tpprof/kernel/process.h"
#include "tpprof/syscall/copies.h"

/* All output waits this long, at most, for an exec to get as far as its command line. */
#define EXEC_PATIENCE NSEC_PER_SEC
#define PROC_TEXT_MAX (64 * KIB)
#define FLAG_EXITING 0x4

/* The fields of /proc/PID/stat, counted from 1. */
enum {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_EXIT_CODE = 52,
};

/* For the caller to free; NULL if it cannot be read. */
static char *read_proc(pid_t id, const char *name)
{
	AUTO_FREE char *path = mem_printf("/proc/%d/%s", id, name);
	char *text = NULL;

	error_free(read_file(path, PROC_TEXT_MAX, &text, NULL));
	return text;
}

/* "" during an exec, after the exit and for a kernel thread; NULL if there is no such process. */
static char *read_command_line(pid_t id)
{
	AUTO_FREE char *path = mem_printf("/proc/%d/cmdline", id);
	AUTO_FREE char *strings = mem_alloc(COMMAND_LINE_MAX + 1);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, strings, COMMAND_LINE_MAX + 1);

	if (fd >= 0)
		close(fd);
	return size < 0 ? NULL : command_line_join(strings, (size_t)size, false);
}

/* In the hierarchy that -G uses: perf_event's if that is of version 1, else the unified one. */
static char *read_cgroup(pid_t id)
{
	AUTO_FREE char *text = read_proc(id, "cgroup");
	const char *line = text ? strstr(text, "perf_event:") : NULL;

	if (text && !line)
		line = starts_with(text, "0::") ? text : strstr(text, "\n0::");
	line = line ? strchr(line, '/') : NULL;
	return line ? mem_strndup(line, MIN(strcspn(line, "\n"), PATH_MAX)) : NULL;
}

void describe_running_process(pid_t pid, pid_t living_thread, u64 time, struct outbuf *out)
{
	AUTO_FREE char *cmdline = living_thread ? read_command_line(living_thread) : NULL;
	AUTO_FREE char *cgroup = read_cgroup(living_thread ?: pid);
	AUTO_FREE char *kernel_thread = NULL;
	struct thread_status status;

	if (!thread_status(living_thread ?: pid, &status))
		return;
	if (cmdline && !*cmdline)
		kernel_thread = mem_printf("[%s]", status.comm);
	process_encode(out,
		       &(struct process_record){ time ?: monotonic_now(), pid, status.parent_pid,
						 kernel_thread ?: cmdline, cgroup });
}

/* It is there from the start of the exit until the parent has waited for it. */
static void read_exit_status(struct process_watch *watch, pid_t pid, u64 time, struct outbuf *out)
{
	AUTO_FREE char *text = read_proc(pid, "stat");
	const char *at = text ? strrchr(text, ')') : NULL;
	u64 fields[STAT_EXIT_CODE + 1] = { 0 };

	map_remove(&watch->dying, (u32)pid);
	for (int i = STAT_STATE; at && i <= STAT_EXIT_CODE; i++) {
		at = strchr(at + 1, ' ');
		fields[i] = at ? strtoull(at, NULL, 10) : 0;
	}
	if (!at || !(fields[STAT_FLAGS] & FLAG_EXITING))
		return;
	/* A first thread that leaves by itself has 0, whatever the process ends with. */
	if (!fields[STAT_EXIT_CODE] && fields[STAT_THREADS] > 1)
		map_insert(&watch->dying, (u32)pid);
	else
		exit_status_encode(out, &(struct exit_status_record){
						time - 1, pid, (s32)fields[STAT_EXIT_CODE] });
}

/* From @time on, @pid is another program. Returns when that one is known to have been replaced. */
static u64 note_replacement(struct process_watch *watch, pid_t pid, u64 time)
{
	u64 until = UINT64_MAX;

	vec_for_each(exec, &watch->execs) {
		if (exec->pid == pid && exec->time < time)
			exec->until = MIN(exec->until, time);
		else if (exec->pid == pid)
			until = MIN(until, exec->time);
	}
	return until;
}

void process_watch_follow(struct process_watch *watch, const struct record *record, u64 time,
			  u64 losses, struct outbuf *out)
{
	struct comm_record comm;
	struct task_record task;

	if (record->type == PERF_RECORD_COMM && comm_decode(record, &comm) && comm.exec) {
		u64 until = note_replacement(watch, comm.pid, time);

		vec_push(&watch->execs,
			 (struct watched_exec){ comm.pid, time, until,
						.is_over = !watch->reads_proc, .losses = losses });
	} else if (record->type == PERF_RECORD_FORK && task_decode(record, &task)) {
		note_replacement(watch, task.tid, time);
	} else if (record->type == PERF_RECORD_EXIT && task_decode(record, &task)) {
		vec_for_each(exec, &watch->execs)
			exec->is_over |= exec->pid == task.tid && exec->time < time;
		if (watch->reads_status &&
		    (task.pid == task.tid || map_find(&watch->dying, (u32)task.pid)))
			read_exit_status(watch, task.pid, time, out);
	}
}

void process_watch_take_copy(struct process_watch *watch, const struct sample_record *sample)
{
	struct copy_header header;
	struct byte_span pieces;
	struct piece line;

	if (copy_decode(sample->raw, &header, &pieces) && header.kind == COPY_AT_EXEC &&
	    piece_find(pieces, (struct piece_key){ .role = PIECE_COMMAND_LINE }, &line) &&
	    piece_is_readable(&line))
		vec_push(&watch->copies,
			 (struct copied_command_line){
				 sample->id.pid, sample->id.time,
				 command_line_join((const char *)line.data, line.head.size,
						   line.head.flags & PIECE_CUT) });
}

bool process_watch_read(struct process_watch *watch)
{
	vec_for_each(exec, &watch->execs) {
		if (!watch->reads_proc || exec->until != UINT64_MAX)
			continue;
		exec->cgroup = exec->cgroup ?: read_cgroup(exec->pid);
		exec->cmdline = exec->is_over ? NULL : read_command_line(exec->pid);
		exec->is_over |= !exec->cmdline || monotonic_now() > exec->time + EXEC_PATIENCE;
	}
	return watch->execs.count || watch->copies.count;
}

static void forget(char **text)
{
	free(*text);
	*text = NULL;
}

/* tpprof knows what it has started. */
static char *own_command_line(char *const *argv)
{
	AUTO(out_release) struct outbuf strings = { 0 };

	for (; *argv; argv++)
		put_string(&strings, *argv);
	return command_line_join(strings.data, strings.size, false);
}

/* Returns false while there is still hope of a command line. */
static bool settle_exec(struct process_watch *watch, struct watched_exec *exec, u64 losses,
			struct outbuf *out)
{
	if (exec->until != UINT64_MAX || exec->losses != losses) {
		exec->is_over = true;
		forget(&exec->cgroup);
	}
	if (exec->until != UINT64_MAX || exec->losses != losses ||
	    (exec->cmdline && !*exec->cmdline))
		forget(&exec->cmdline);
	vec_for_each(copy, &watch->copies) {
		if (copy->pid != exec->pid || copy->time < exec->time || copy->time > exec->until ||
		    exec->losses != losses)
			continue;
		free(exec->cmdline);
		exec->cmdline = mem_strdup(copy->text);
	}
	if (!exec->cmdline && !exec->was_over) {
		exec->was_over = exec->is_over;
		return false;
	}
	if (exec->pid == watch->command) {
		exec->cmdline = exec->cmdline ?: own_command_line(watch->command_argv);
		watch->command = 0;
	}
	if (exec->cmdline || exec->cgroup)
		process_encode(out, &(struct process_record){ exec->time + 1, exec->pid, 0,
							      exec->cmdline, exec->cgroup });
	forget(&exec->cmdline);
	forget(&exec->cgroup);
	return true;
}

u64 process_watch_settle(struct process_watch *watch, u64 losses, struct outbuf *out)
{
	u64 earliest = UINT64_MAX;
	size_t kept = 0;

	vec_for_each(exec, &watch->execs) {
		if (settle_exec(watch, exec, losses, out))
			continue;
		earliest = MIN(earliest, exec->time);
		watch->execs.items[kept++] = *exec;
	}
	watch->execs.count = kept;
	vec_for_each(copy, &watch->copies)
		free(copy->text);
	watch->copies.count = 0;
	return earliest;
}

void process_watch_release(struct process_watch *watch)
{
	vec_for_each(exec, &watch->execs) {
		free(exec->cmdline);
		free(exec->cgroup);
	}
	vec_release(&watch->execs);
	vec_release(&watch->copies);
	map_release(&watch->dying);
}
