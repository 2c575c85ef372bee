/*
 * The functions that one process has made at run time. A runtime frees code and reuses its
 * addresses, so several functions may cover an address, and the time of a sample decides between
 * them. A jitdump gives the exact time of each function. A perf map gives none, so all that is
 * known is that a line was written between two looks at the file. A sample that falls between
 * them, at an address that had another name before, gets no name. Ready when zeroed.
 */
#pragma once

#include "ranges.h"
#include "tpprof/base/arena.h"
#include "tpprof/symbol/binary.h"

/* Most trusted first. The numbers are part of the recording format. */
enum jit_timing {
	JIT_TIMED,   /* by the runtime itself */
	JIT_WATCHED, /* by when it appeared in a file */
	JIT_UNTIMED, /* read after the recording */
	JIT_TIMING_COUNT,
};

/* When a function took its place: not before @from, and not after @until. */
struct jit_arrival {
	enum jit_timing timing;
	u64 from, until;
	u64 written; /* when its file was last written to, which lies between the two */
};

struct jit_line {
	u32 offset; /* in the function; the line goes on to the next offset */
	u32 line;
	const char *file;
};

struct jit_function {
	u64 start, size;
	const char *name; /* NULL for the gap that moved code leaves behind */
	struct jit_arrival arrival;
	u32 serial; /* its place in the runtime's files */
	u32 line_count;
	const struct jit_line *lines;
	u64 learnt;  /* how far the replay had come when this became known */
	bool queued; /* to be carried in this file */
};

struct jit_code {
	VEC(struct jit_function) functions;
	struct ranges ranges; /* to functions */
	struct arena arena;   /* for their names and lines */
};

/* Drops one that is empty, or wraps around. */
void jit_code_add(struct jit_code *code, const struct jit_function *function);
void jit_code_release(struct jit_code *code);

struct jit_choice {
	const struct jit_function *function; /* or NULL; it lasts until the next addition */
	u32 turn;              /* 1 if it was the first known at the address, and so on */
	bool in_doubt;         /* there is no function because there are several */
	struct time_span span; /* in which the answer stays the same */
};

struct jit_choice jit_code_choose(struct jit_code *code, u64 address, u64 time);
/* Whether another function took @address after @time, but became known too late for its samples. */
bool jit_code_was_late(struct jit_code *code, u64 address, u64 time);
/* Whether any function, at any time, lies in that range. */
bool jit_code_overlaps(struct jit_code *code, u64 start, u64 end);
/* NULL if there is none. */
const struct jit_line *jit_line_at(const struct jit_function *function, u64 address);
