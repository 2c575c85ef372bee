/*
 * Prints one syscall for trace, as a line of text or a JSON object. The arguments are formatted at
 * the enter, while their data is at hand, and the result is added at the exit.
 */
#pragma once

#include "tpprof/interval/engine.h"
#include "tpprof/syscall/decode.h"
#include "ui/stack_text.h"

enum line_kind {
	LINE_CALL,
	LINE_WAITING, /* text only: the call has started, and takes long */
	LINE_RESUMED, /* text only: the end of such a call */
	LINE_EVENT,   /* a signal or an exit */
};

/* A call that waits to be printed. Start with a zeroed one; it can be used again. */
struct call_line {
	struct outbuf text; /* the thread, the name and the arguments */
	/* For a probed function: appends its outcome to @text. Else NULL. */
	void (*add_outcome)(const struct sample *call, struct outbuf *out);
	const struct syscall *syscall;
	enum syscall_abi abi;
	bool compat;
	u64 registers[SYSCALL_ARGS_MAX]; /* they can decide how the result reads */
	u32 stack;
	u32 copied; /* the bytes of --args that @text shows */
	u64 time;

	enum extent extent;
	bool has_result;
	s64 result;
	u64 duration;
};

enum line_time {
	STAMP_MONOTONIC,
	STAMP_OF_DAY,
	STAMP_SINCE_EPOCH,
	STAMP_RELATIVE, /* to the line before */
};

struct line_style {
	bool json;
	enum line_time time;
	u64 boot_time;             /* time of day less sample time */
	u64 previous;              /* the time of the last line, or 0 */
	struct stack_text *stacks; /* or NULL */
};

void call_line_begin(struct call_line *line, const struct line_style *style,
		     const struct sample *call, const struct call_entry *entry);
void call_line_end(struct call_line *line, const struct sample *call);
void call_line_of_event(struct call_line *line, const struct line_style *style,
			const struct process_event *event);
/* A LINE_RESUMED is stamped @now, and the others with the start of the call. */
void call_line_print(const struct call_line *line, struct line_style *style, enum line_kind kind,
		     u64 now, struct outbuf *out);
