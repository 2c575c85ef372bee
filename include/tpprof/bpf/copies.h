/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What the BPF program of --args shares with tpprof. The program knows nothing of any syscall.
 * tpprof gives it a plan for each, whose rules say which pointers to follow, when, and how far. It
 * then writes up to two samples a call, one at the enter and one at the exit. Each is a header and
 * pieces of the task's memory. Headers and pieces are part of the recording format.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define COPY_RULES_MAX 8
#define COPY_NUMBERS 512     /* the syscall numbers of one ABI that can have a plan */
#define COPY_PIECE_MAX 16384 /* bytes */
#define COPY_STRING_MAX 4096 /* PATH_MAX */
#define COPY_VECTORS_MAX 32  /* of one iovec array */
#define COPY_MESSAGES_MAX 8  /* of one mmsghdr array */

enum copy_method {
	COPY_END,
	COPY_FIXED,       /* @size bytes */
	COPY_STRING,      /* up to a NUL */
	COPY_BY_ARGUMENT, /* as many items of @size as argument @count says */
	COPY_BY_RESULT,   /* the same, but no more than the call's result */
	COPY_BY_POINTER,  /* as many bytes as the integer that argument @count points to */
	COPY_BITS,        /* as many bits as argument @count says */
	COPY_STRINGS,     /* an array of strings that ends in NULL */
	COPY_LENGTH,      /* of such an array only the length, as a __u32 */
	COPY_VECTORS,     /* as many iovecs as argument @count says, and their data */
	COPY_MESSAGE,     /* a msghdr with its address, iovecs and control data */
	COPY_MESSAGES,    /* as many mmsghdrs as argument @count says */
	COPY_INDIRECT,    /* a pointer and a size, and @size bytes behind that pointer */
	COPY_FROM_STACK,  /* @size bytes, @count words above the stack pointer; no argument leads
			     there */
};

enum copy_time {
	COPY_IN = 1 << 0,          /* at the enter */
	COPY_OUT = 1 << 1,         /* at the exit, if the call succeeds */
	COPY_IF_POSITIVE = 1 << 2, /* at the exit, if its result is above 0 */
	COPY_IF_STOPPED = 1 << 3,  /* at the exit, if a signal interrupts it */
};

struct copy_rule {
	__u8 method, when;
	__u8 argument, count; /* positions */
	__u16 shape;          /* for the decoder: the program only passes it on */
	__u16 size;
	__u32 limit; /* in bytes */
};

/* Whether it has anything to follow, where its argument is @pointer. */
static inline bool copy_rule_leads_on(const struct copy_rule *rule, __u64 pointer)
{
	return pointer || rule->method == COPY_FROM_STACK;
}

struct copy_plan {
	/* If not 0, these bits of argument @selector pick the real plan, as for ioctl. */
	__u32 selector_mask;
	__u8 selector;
	__u8 checked;   /* a bit for each argument that copy_check() covers */
	__u8 in_memory; /* socketcall: argument 1 points to this many real arguments */
	__u8 unused;
	struct copy_rule rules[COPY_RULES_MAX];
};

/* The key of a plan. Without a selector, it is an index below 2 * COPY_NUMBERS. */
static inline __u64 copy_plan_key(bool compat, __u32 number)
{
	return compat * COPY_NUMBERS + number;
}

static inline __u64 copy_selected_key(__u64 key, __u32 selected)
{
	return (key + 1) << 32 | selected;
}

enum copy_kind {
	COPY_AT_ENTER,
	COPY_AT_EXIT,
	COPY_AT_EXEC,   /* in place of COPY_AT_EXIT: the new program's command line and path */
	COPY_AT_SIGNAL, /* one piece: the siginfo, in its 64-bit layout */
	COPY_AT_ATTACH, /* from tpprof: the inputs of the call in the BLOCKED record that follows */
};

struct copy_header {
	__u8 kind;
	__u8 will_retry; /* some input was not in memory, and is read again at the exit */
	__u16 call;      /* copy_plan_key(); or the signal */
	__u32 check;     /* copy_check(); or whether the signal has a handler */
	__u32 size;      /* of the pieces that follow */
};

/* What a piece is to its argument. */
enum piece_role {
	PIECE_VALUE,   /* what the argument points to */
	PIECE_ITEM,    /* a string of an array, or an iovec's data */
	PIECE_ADDRESS, /* of a message */
	PIECE_VECTORS,
	PIECE_CONTROL,
	PIECE_ARGUMENTS,    /* of socketcall */
	PIECE_COMMAND_LINE, /* strings in a row */
	PIECE_PROGRAM,
};

enum piece_flag {
	PIECE_OUTPUT = 1 << 0, /* the call wrote it */
	PIECE_CUT = 1 << 1,
	PIECE_UNREADABLE = 1 << 2,
};

/* Followed by @size bytes, with no padding. */
struct piece_header {
	__u8 argument, role, flags, shape;
	__u16 item; /* in messages: COPY_VECTORS_MAX times the message, plus the iovec */
	__u16 size;
};

/* Ties a copy to its call: a digest of the arguments that the plan reads. */
static inline __u32 copy_check(__u8 checked, const __u64 *arguments)
{
	__u32 check = 0;

	for (int i = 0; i < 6; i++)
		check = (check ^ ((__u32)arguments[i] & -(__u32)(checked >> i & 1))) * 0x01000193;
	return check;
}

/* The times at which a call that ends with @result is copied from, at its exit. */
static inline __u8 copy_times_of(__s64 result)
{
	if (result >= 0)
		return result ? COPY_OUT | COPY_IF_POSITIVE : COPY_OUT;
	/* EINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK */
	return result == -4 || result == -514 || result == -516 ? COPY_IF_STOPPED : 0;
}

/* The keys of the map "wanted": a thread's id, or a process's id plus this. */
#define COPY_WHOLE_PROCESS (1ULL << 32)

struct copy_settings {
	__u64 namespace_device, namespace_inode; /* of tpprof's pid namespace; 0 for the first */
	__u32 own_pid;
	__u32 data_limit;
	__u8 every_task, inherits, awaits_exec;
	__u8 unused[5];
};
