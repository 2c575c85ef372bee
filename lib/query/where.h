/* The expressions of --where. */
#pragma once

#include "tpprof/query/value.h"

enum where_op {
	WHERE_ANY,  /* of its children */
	WHERE_ALL,  /* of its children */
	WHERE_TRUE, /* a bare key: it has a value other than 0 or "" */
	WHERE_EQUAL,
	WHERE_LESS,
	WHERE_LESS_EQUAL,
	WHERE_GREATER,
	WHERE_GREATER_EQUAL,
	WHERE_BITS,
	WHERE_GLOB,
};

struct where {
	enum where_op op;
	bool negated;
	struct where *children, *next;

	struct value_reader reader;
	bool any_frame; /* the key "stack" */
	char *text;
	bool is_number, is_negative;
	u64 number;
	bool told_of_cuts;
	struct map verdicts; /* by frame: 1 for false and 2 for true */
	struct outbuf scratch;
};

/* where_parse.c */
MUST_CHECK struct error *where_parse(struct session *session, const char *text,
				     struct where **where);

/* where.c */
void where_free(struct where *where);
bool where_holds(struct where *where, struct session *session, const struct sample *sample);
bool where_reads(const struct where *where, bool (*is_sought)(const struct key *key));
bool where_needs_stacks(const struct where *where);
/* The part of @name that counts: binaries go by their file's name, but script shows paths. */
const char *where_name_for(enum key_kind kind, const char *name);
/* A comparison that holds for any of the comma-separated names or globs of @list. */
struct where *where_one_of(enum key_kind kind, const char *list);
