/* Which calls trace shows. */
#pragma once

#include "tpprof/interval/sample.h"
#include "tpprof/kernel/process.h"
#include "tpprof/syscall/syscalls.h"

/* Zeroed, it passes every call. */
struct call_filter {
	struct syscall_selection syscalls;
	const struct pid_list *pids, *tids; /* both or neither; a call must be in one of them */
	bool failed;
	u64 min_time;

	struct map selected; /* what @syscalls says, by the address of the syscall */
};

/* By what is known when @call starts. */
bool call_filter_admits(struct call_filter *filter, const struct sample *call);
/* By how it ended. */
bool call_filter_keeps(const struct call_filter *filter, const struct sample *call);
/* At the end: if none of the chosen calls came, says what programs use in their place. */
void call_filter_explain(const struct call_filter *filter, struct notices *notices);
void call_filter_release(struct call_filter *filter);
