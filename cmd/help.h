/* Finding and describing commands. */
#pragma once

#include "cmd/command.h"

/* The error names the nearest commands. */
MUST_CHECK struct error *find_command(const char *name, const struct command **command);

/* With a NULL @command, the list of commands. */
MUST_CHECK struct error *show_help(const struct command *command, enum output_default stream);
MUST_CHECK struct error *show_version(void);

/* What --version adds. Only the static build defines it. */
extern const char build_note[] __attribute__((weak));
