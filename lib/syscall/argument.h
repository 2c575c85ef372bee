/* The arguments of one call, each with its value and what is needed to show it. */
#pragma once

#include "constants.h"
#include "tpprof/syscall/decode.h"

struct argument {
	const char *name;
	int index; /* in the signature */
	/* Never one of the kinds that depend on another argument: that has been settled. */
	int kind;
	u64 value;
	const struct constant_set *constants; /* if it is shown by name; else NULL */
};

struct argument_list {
	struct argument items[SYSCALL_ARGS_MAX];
	int count;
};

/* Leaves out those that the call ignores, such as the mode of an open() that creates nothing. */
void call_arguments(const struct call_entry *call, struct argument_list *list);
/* The names for the bits of its result, or NULL. A call without registers has none. */
const struct constant_set *call_result_flags(const struct call_entry *call);
