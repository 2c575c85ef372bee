/* Keeps a command off the terminal while the browser has it, and keeps the end of what it wrote. */
#pragma once

#include "tpprof/base/outbuf.h"

/* Zeroed, it captures nothing. */
struct command_output {
	bool is_captured;
	int stdio[3]; /* for workload_new(): stand-ins for those of ours that are terminals */
	int reader, writer;
	struct outbuf text;
	u64 dropped; /* bytes before @text */
};

MUST_CHECK struct error *command_output_open(struct command_output *output);
/* Takes what there is, without waiting. */
void command_output_read(struct command_output *output);
/* Writes what was kept to standard output, as the command would have. */
void command_output_close(struct command_output *output);
