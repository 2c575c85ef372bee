/* The types of events. */
#include "tpprof/interval/sample.h"

const struct event_type sample_type = {
	.noun = "sample",
	.nouns = "samples",
	.time_meaning = "CPU time",
	.default_keys = "comm,dso,sym",
	.category = "sample",
	.pprof = { "samples", "cpu" },
};

const struct event_type call_type = {
	.noun = "call",
	.nouns = "calls",
	.time_meaning = "wall time in the calls",
	.default_keys = "comm,syscall",
	.table_title = "Syscalls",
	.table_name = "syscalls",
	.category = "syscall",
	.pprof = { "calls", "time", "syscalls" },
	.has_durations = true,
	.has_results = true,
};

const struct event_type pair_type = {
	.noun = "pair",
	.nouns = "pairs",
	.time_meaning = "wall time from start to end",
	.default_keys = "comm,dso,sym",
	.table_title = "Pairs",
	.table_name = "pairs",
	.category = "span",
	.pprof = { "pairs", "time", "pairs" },
	.has_durations = true,
	.may_overlap = true,
};

const struct event_type wait_type = {
	.noun = "wait",
	.nouns = "waits",
	.time_meaning = "wall time off the CPU",
	.default_keys = "comm,sym",
	.table_title = "Waits",
	.category = "off-cpu",
	.pprof = { "waits", "time", "off_cpu" },
	.has_durations = true,
	.has_waits = true,
};

const struct event_type wall_type = {
	.noun = "sample or wait",
	.nouns = "samples and waits",
	.time_meaning = "wall time on and off the CPU",
	.default_keys = "comm,sym",
	.table_title = "Waits",
	.pprof = { "samples", "wall" },
	.has_durations = true,
	.has_waits = true,
	.has_thread_times = true,
};
