/*
 * How a recording describes probed functions. Each function has a tracepoint for its entry, and all
 * share one for their exits. The payloads carry everything that pairing them takes, so no binary is
 * needed later. All of this is part of the recording format.
 */
#pragma once

#include "tpprof/base/types.h"

#define FUNC_PREFIX "func:"
#define KFUNC_PREFIX "kfunc:"
#define USDT_PREFIX "usdt:"
#define HEAP_PREFIX "heap:" /* for the functions of --heap */

/*
 * Entries and exits both start with these fields. An exit belongs to the entry that had the same
 * frame, less the same base. In the kernel, the frame is a number that stands for the function.
 */
#define FIELD_FRAME "__frame" /* the stack pointer */
#define FIELD_BASE "__base"   /* the top of a goroutine's stack, which may move; else 0 */
#define FIELD_TASK "__task"   /* the goroutine, which may change threads; else 0 */
/* An entry goes on with these two, and then its arguments. */
#define FIELD_CALLER "__caller" /* the return address */
#define FIELD_TRAITS "__traits"
/* An exit goes on with these. */
#define FIELD_EXIT "__exit"
#define FIELD_RESULT "__result"

enum function_trait {
	TRAIT_RESULT_SIZE = 0xf, /* a mask: the bytes of its result, or 0 if it has none */
	TRAIT_RESULT_SIGNED = 1 << 4,
	TRAIT_RESULT_ADDRESS = 1 << 5,
	TRAIT_UNTYPED = 1 << 6,    /* the arguments and the result are just registers */
	TRAIT_LOOPS = 1 << 7,      /* it may jump back to its entry */
	TRAIT_TAIL_CALLS = 1 << 8, /* it may jump to the entry of another probed function */
	TRAIT_KERNEL = 1 << 9,
	TRAIT_CALLS_ITSELF = 1 << 10,     /* its tail calls may lead to itself, or to an overload */
	TRAIT_ARGUMENT_ADDRESS = 1 << 16, /* for the first argument; the next bits, for the rest */
};

enum exit_kind {
	EXIT_RETURN,
	EXIT_JUMP,  /* a tail call whose target is not known, so its result is not seen */
	EXIT_CATCH, /* an exception is being caught, which ends every call from this frame down */
	EXIT_KERNEL,
	EXIT_COPY, /* a jump to memcpy() or the like, whose first argument will be the result */
};

enum heap_action {
	HEAP_ALLOCATES,
	HEAP_ALLOCATES_ARRAY,   /* the first argument is a count */
	HEAP_ALLOCATES_THROUGH, /* the block is stored where the first argument points */
	HEAP_REALLOCATES,
	HEAP_MAPS,
	HEAP_REMAPS,
	HEAP_STORES, /* not a function: an instruction that stores arg1 at arg0 */
	HEAP_FREES,
	HEAP_UNMAPS,
};

#define HEAP_STORE_NAME "(stores)"
/* --heap is the event "heap:BINARY", or with this for the target's own files. */
#define HEAP_OF_TARGET "*"

struct heap_function {
	const char *name;
	enum heap_action action;
	u32 size_argument;
};

/* NULL if there is none, or if @name is NULL. */
const struct heap_function *heap_function_named(const char *name);

/* If not, only its entry is probed, and it has no fields but its arguments. */
static inline bool heap_allocates(const struct heap_function *function)
{
	return function->action < HEAP_STORES;
}
