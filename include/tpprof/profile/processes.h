/*
 * The processes of a recording as a tree, for report --processes. A process is one row, however
 * many programs it has run, and has the command line of the last.
 */
#pragma once

#include "tpprof/query/query.h"

struct process_row {
	s32 pid, ppid;
	u32 depth;                           /* 0 for one whose parent is not in the recording */
	const char *comm, *cmdline, *cgroup; /* the last two may be NULL */
	u64 start, elapsed; /* from the start of the recording; and as far as that saw it */
	u64 cpu_time;       /* the sum of its own samples */
	bool began_earlier, is_running;
	struct process_end end;
};

struct process_tree {
	VEC(struct process_row)
	rows; /* each parent before its children, and those by their start */
	bool has_cpu_time;
	struct quality quality;
};

/* With a @selection, it has only the processes with such samples, and their ancestors. */
MUST_CHECK struct error *process_tree_read(struct session *session,
					   const struct selection *selection,
					   struct process_tree *tree);
void process_tree_release(struct process_tree *tree);
