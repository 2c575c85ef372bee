/* The command being measured: forked early, and held just before its exec until events are open. */
#pragma once

#include "tpprof/kernel/kernel.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* The two ways in which a command's processes escape being measured. */
#define PRIVILEGED_REASON                                                                          \
	"the kernel stops measuring at the exec of a set-id, privileged or unreadable program"
#define PRIVILEGED_REMEDY "run as that program's user and group, or as root with -a"
#define OUTLIVED_REASON                                                                            \
	"measuring ended when the command exited, and what they did later is missing"
#define OUTLIVED_REMEDY                                                                            \
	"to follow them, use trace -f, or keep it alive, as in sh -c 'COMMAND; sleep 10'"
#define OUTLIVED_NOTICE "the command left children running: " OUTLIVED_REASON "; " OUTLIVED_REMEDY

struct workload;

/* The file that a command of that name would run, for the caller to free; or NULL. */
char *find_program(const char *name);

/*
 * Forks and holds; call it before starting threads or opening events. The command gets the limits
 * and signals of kernel_inheritance(). @stdio is NULL, or three descriptors for its 0, 1 and 2,
 * where -1 keeps ours.
 */
MUST_CHECK struct error *workload_new(const struct kernel *kernel, char *const *argv,
				      const int *stdio, struct workload **workload);
/* A command still held never runs. One still running is stopped: so close its events first. */
void workload_free(struct workload *workload);

pid_t workload_pid(const struct workload *workload);
/* The file that it will run, as found in $PATH; NULL if there is none, and starting will fail. */
const char *workload_path(const struct workload *workload);

/* Says so if the kernel will take its events away at the exec. */
void workload_tell_if_hidden(const struct workload *workload, struct notices *notices);

/* Lets it go, and waits for the exec. After an error workload_status() is 127 or 126. */
MUST_CHECK struct error *workload_start(struct workload *workload);

/* Readable once it has exited. -1 before Linux 5.3, so poll with a timeout. */
int workload_fd(const struct workload *workload);
/* Reaps it if so, without waiting. */
bool workload_has_exited(struct workload *workload);
/*
 * Ends it and reaps it: sends @signal, unless that is 0 because the terminal already has, then
 * after a grace each SIGTERM and SIGKILL. It tells of the last.
 */
void workload_stop(struct workload *workload, int signal, struct notices *notices);
/* Only sends it, unless the command has been reaped. Safe in a signal handler. */
void workload_signal(const struct workload *workload, int signal);

/* Once it has exited: as a shell gives it, 128+N for signal N. */
int workload_status(const struct workload *workload);
/* Says which signal killed it, if a shell would have. */
void workload_tell_of_signal(const struct workload *workload, struct notices *notices);
const struct rusage *workload_usage(const struct workload *workload);
