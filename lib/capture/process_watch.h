/*
 * Finds each new program's command line and cgroup, and each process's exit status.
 *
 * /proc can be read only after the exec, and by then the process may run yet another program. The
 * kernel writes an exec's record before the new command line can be read. So a reading is right if,
 * afterwards, the rings hold no later exec of that process and no fork with its number.
 * Under --args the BPF program copies the command line at the exec itself, and none is missed.
 *
 *	for each record of the rings: process_watch_follow()
 *	if process_watch_read(): the same for the sideband rings, once more
 *	process_watch_settle()
 */
#pragma once

#include "tpprof/abi/sample.h"
#include "tpprof/base/map.h"

struct watched_exec {
	pid_t pid;
	u64 time;
	u64 until; /* when its number came to mean another program; or UINT64_MAX */
	char *cmdline, *cgroup;
	bool is_over;  /* /proc will not tell */
	bool was_over; /* and the sample rings have been read since */
	u64 losses;    /* of sideband records, when it was seen */
};

struct copied_command_line {
	pid_t pid;
	u64 time;
	char *text;
};

/* Start it with its first four members. */
struct process_watch {
	bool reads_proc, reads_status;
	pid_t command; /* or 0 */
	char *const *command_argv;

	VEC(struct watched_exec) execs;
	VEC(struct copied_command_line) copies;
	struct map dying; /* processes whose first thread has exited before the others */
};

/* A record that is no sample. Appends to @out what should come before it. */
void process_watch_follow(struct process_watch *watch, const struct record *record, u64 time,
			  u64 losses, struct outbuf *out);
/* A sample of --args. */
void process_watch_take_copy(struct process_watch *watch, const struct sample_record *sample);
/* Returns whether it has read anything. */
bool process_watch_read(struct process_watch *watch);
/* Appends what is now certain. Returns the earliest time at which more may come, or UINT64_MAX. */
u64 process_watch_settle(struct process_watch *watch, u64 losses, struct outbuf *out);
void process_watch_release(struct process_watch *watch);

/* Appends its RECORD_PROCESS. A @time of 0 is now. A @living_thread of 0 leaves out the command
 * line. */
void describe_running_process(pid_t pid, pid_t living_thread, u64 time, struct outbuf *out);
