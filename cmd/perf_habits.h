/* Answers for people who type what perf or strace has and tpprof lacks. */
#pragma once

#include "cmd/options.h"

/* The options of perf and strace that ask for what @command does anyway; or NULL. */
const struct option *options_without_effect(const char *command);

/* A usage error that says so and what to use instead, or NULL if they lack it too. */
MUST_CHECK struct error *explain_perf_command(const char *command);
/* @option has its dashes. */
MUST_CHECK struct error *explain_perf_option(const char *command, const char *option);
