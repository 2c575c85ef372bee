/* The list of commands. */
#include "cmd/command.h"

/* In the order of --help. */
/* clang-format off */
#define FOR_EACH_COMMAND(X) \
	X(why) \
	X(stat) \
	X(record) \
	X(report) \
	X(script) \
	X(annotate) \
	X(trace) \
	X(top) \
	X(diff) \
	X(export) \
	X(evlist) \
	X(buildid_list) \
	X(list) \
	X(doctor) \
	X(help) \
	X(complete)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

FOR_EACH_COMMAND(DECLARE)

const struct command *const commands[] = { FOR_EACH_COMMAND(ADDRESS) NULL };
