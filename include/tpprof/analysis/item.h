/* The things that reports count: samples, and intervals made from pairs of them. */
#pragma once

#include "tpprof/replay/replay.h"

struct format;
struct syscall;

enum item_kind {
	ITEM_SAMPLE,
	ITEM_CALL, /* a syscall, from enter to exit */
	ITEM_SPAN, /* from START to END of --pair */
	ITEM_WAIT, /* a thread off the CPU */
};

/* How much of an interval was seen. */
enum item_extent {
	EXTENT_WHOLE,
	EXTENT_UNFINISHED, /* no end came: @duration is the time so far */
	EXTENT_LATE_START, /* it began before the recording: @duration is the part seen */
	EXTENT_THROUGHOUT, /* both of those */
	EXTENT_NO_RETURN,  /* exit_group and its like: no duration and no result */
	EXTENT_END_LOST,   /* its end is unknown or may be another's: no duration and no result */
	EXTENT_END_ONLY, /* a result with no start, as of the first execve: not counted as a call */
};

enum thread_state {
	STATE_RUNNING,
	STATE_BLOCKED,   /* from going to sleep until running again */
	STATE_PREEMPTED, /* runnable all along */
};

/* A tracepoint's bytes; @format is NULL if there are none. */
struct payload {
	const struct format *format;
	struct byte_span raw;
};

/* Lasts for the call that passes it. @comm, @host and @syscall last as long as the dataset. */
struct item {
	enum item_kind kind;
	enum item_extent extent;
	u32 topic;    /* an index into dataset_topics() */
	u32 stack;    /* STACK_EMPTY unless the sink asks for stacks */
	u64 time;     /* of the start */
	u64 duration; /* also of a sample of a clock */
	u64 period;   /* 1 for an interval */
	s32 pid, tid, cpu;
	enum thread_state state;
	const char *comm, *host;

	/* Of a call, of a sample of a syscall tracepoint, or of the call that a wait is in. */
	const struct syscall *syscall;
	bool compat, has_args, has_ret;
	int errnum; /* of a failed call, else 0 */
	u64 args[6];
	s64 ret;

	/* For a call, @start is its sys_enter_NAME where there is one, which may hold strings. */
	struct payload start, end;

	/* Only for ITEM_SAMPLE: for replay_stack(), the sample's AUX data and so on. */
	struct replay *replay;
	const struct step *step;
};

/* Whether its duration was measured, at least in part. */
static inline bool extent_is_timed(enum item_extent extent)
{
	return extent <= EXTENT_THROUGHOUT;
}

static inline bool extent_is_unfinished(enum item_extent extent)
{
	return extent == EXTENT_UNFINISHED || extent == EXTENT_THROUGHOUT;
}

static inline bool extent_began_earlier(enum item_extent extent)
{
	return extent == EXTENT_LATE_START || extent == EXTENT_THROUGHOUT;
}

static inline bool item_is_timed(const struct item *item)
{
	return item->kind != ITEM_SAMPLE && extent_is_timed(item->extent);
}

static inline bool item_is_unfinished(const struct item *item)
{
	return extent_is_unfinished(item->extent);
}

enum weight_kind {
	WEIGHT_COUNT,
	WEIGHT_PERIOD,
	WEIGHT_TIME,
	WEIGHT_FIELD,
	WEIGHT_KINDS,
};

enum topic_kind {
	TOPIC_SAMPLES,
	TOPIC_CALLS,
	TOPIC_SPANS,
	TOPIC_OFF_CPU,
	TOPIC_WALL, /* samples and waits */
};

/* What the user calls an event. All paired syscalls are one topic, and so is --wall. */
struct topic {
	char *name;
	enum topic_kind kind;
	enum weight_kind default_weight;
	bool has_time; /* WEIGHT_TIME means something */
	bool has_stacks;
	bool is_tracepoint;
	bool is_raw_syscalls; /* plain samples of many syscalls */
};
