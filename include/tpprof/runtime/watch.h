/*
 * The part of reading runtimes that cannot wait for the replay. A live source shows the watch each
 * new mapping and task, and it has a BPF program walk the frames of CPython at every sample of such
 * a process. What it learns goes among the source's records, as RECORD_RUNTIME. A problem, such as
 * a missing privilege, is told that way too, and only once a process runs Python.
 *
 * It may be used from several threads.
 */
#pragma once

#include "tpprof/abi/records.h"

struct runtime_watch;

/* With @at_syscalls it also walks at each system call, from a tracepoint that all tasks run. */
struct runtime_watch *runtime_watch_new(bool at_syscalls);
void runtime_watch_free(struct runtime_watch *watch);

/* The program for PERF_EVENT_IOC_SET_BPF, or -1. */
int runtime_watch_program(const struct runtime_watch *watch);

/* Each of these appends any records to @out. */
void runtime_watch_follow(struct runtime_watch *watch, const struct record *record, u64 time,
			  struct outbuf *out);
/* Walks a thread that is asleep, for its RECORD_BLOCKED. */
void runtime_watch_sleeper(struct runtime_watch *watch, s32 pid, s32 tid, struct outbuf *out);
/* Takes the walks so far: those of all samples that have been read. */
void runtime_watch_collect(struct runtime_watch *watch, struct outbuf *out);

/* Whether one of those records serves more than one sample. */
bool runtime_record_is_lasting(const struct record *record);
