/* The kernel answers any bad filter with a bare EINVAL, so we read filters first. */
#pragma once

#include "tpprof/base/error.h"
#include "tpprof/tracepoint/format.h"

/* The kernel takes a page, and tpprof may add to it. */
#define FILTER_LENGTH_MAX 3800

enum operand_kind {
	OPERAND_NUMBER,
	OPERAND_STRING,
	OPERAND_WORD, /* a function's name, CPUS{...}, or a string that lacks its quotes */
};

/* FIELD[.SUFFIX] OPERATOR OPERAND. Owns its strings. */
struct filter_comparison {
	char *field, *suffix; /* the suffix is NULL if there is none */
	size_t position;      /* of the field, in the text */
	const char *relation;
	enum operand_kind kind;
	char *operand; /* as written */
};

struct filter {
	struct filter_comparison *items;
	size_t count, capacity;
};

/* Checks the syntax and lists the comparisons. Release @filter whatever the result. */
MUST_CHECK struct error *filter_scan(const char *text, struct filter *filter);
void filter_release(struct filter *filter);
