/*
 * --runtimes: the options with which a command's runtimes tell more about their code. They go into
 * the environment, so they reach the command's children too. Node then writes a perf map for each
 * process, and in some versions a log. Those are removed afterwards.
 */
#pragma once

#include "tpprof/abi/records.h"

struct runtime_launch;

/* Changes this process's environment: call it before forking the command @argv, or any thread. */
struct runtime_launch *runtime_launch_new(char *const *argv);
/* For each record of a mapping or a task. */
void runtime_launch_follow(struct runtime_launch *launch, const struct record *record);
/* Removes the files of process @command and its descendants, once their names have been read. */
void runtime_launch_free(struct runtime_launch *launch, s32 command);
