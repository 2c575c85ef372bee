/*
 * Stacks as lists of names, free of addresses and of any one session, so that those of two
 * recordings can stand side by side. Ready when zeroed.
 */
#pragma once

#include "tpprof/base/intern.h"
#include "tpprof/profile/slice.h"

/* A lone recording is SIDE_NEW. */
enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDES,
};

struct amount {
	u64 weights[SIDES], counts[SIDES];
};

enum name_kind {
	NAME_KEY, /* the value of a key, such as a thread's name */
	NAME_USER,
	NAME_KERNEL,
	NAME_UNKNOWN, /* code without a name, and "[truncated]" */
	NAME_WAIT,    /* "[blocked in read]" */
	NAME_CALL,    /* "[openat]", innermost in the stack of a paired call */
	NAME_FAILURE, /* "[openat: ENOENT]" */
	NAME_KINDS,
};

/* Equal texts of one kind are one name, whichever binary they are in. */
struct stack_name {
	const char *text; /* untrusted */
	const char *dso;  /* the session's; "" unless it is in exactly one */
	enum name_kind kind;
};

struct named_stacks {
	VEC(struct stack_name) names;
	VEC(struct amount) amounts; /* by stack id */
	struct intern_table name_ids, stack_ids;
};

struct stack_shape {
	struct key_list keys; /* their values come before the frames; the profile has them all */
	bool reversed;        /* frames run from the innermost, not towards it */
	bool folded; /* names are told apart by text alone and hold no ';'; a call adds no frame */
};

/* Unless it is NULL, @ids gets the stack id of each member of @slice. */
void named_stacks_add(struct named_stacks *stacks, const struct slice *slice, enum side side,
		      const struct stack_shape *shape, u32 *ids);
/* Indexes into @names. */
struct id_list named_stack(const struct named_stacks *stacks, u32 id);
void named_stacks_release(struct named_stacks *stacks);

static inline void amount_add(struct amount *amount, enum side side, u64 weight, u64 count)
{
	amount->weights[side] += weight;
	amount->counts[side] += count;
}
