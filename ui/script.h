/* Prints samples one by one, as perf script does or as JSON. */
#pragma once

#include "tpprof/query/query.h"
#include "ui/aux_printer.h"
#include "ui/record_text.h"

struct script;

/* The bits of a set of columns, in the order of script_column_names. */
enum script_column {
	SCRIPT_COMM = 1 << 0,
	SCRIPT_PID = 1 << 1,
	SCRIPT_TID = 1 << 2,
	SCRIPT_CPU = 1 << 3,
	SCRIPT_TIME = 1 << 4,
	SCRIPT_PERIOD = 1 << 5,
	SCRIPT_EVENT = 1 << 6,
	SCRIPT_TRACE = 1 << 7,
	SCRIPT_SYSCALL = 1 << 8,
	SCRIPT_ADDR = 1 << 9,
	SCRIPT_IP = 1 << 10,
	SCRIPT_SYM = 1 << 11,
	SCRIPT_SYMOFF = 1 << 12,
	SCRIPT_DSO = 1 << 13,
	SCRIPT_SRCLINE = 1 << 14,
};

/* Ends in NULL. */
extern const char *const script_column_names[];

/* Zeroed, it is each event's default. */
struct script_columns {
	u32 added, removed;
	bool replaced; /* @added are all the columns */
};

/* Applies "comm,time" or "+pid,-cpu". */
MUST_CHECK struct error *script_columns_parse(struct script_columns *columns, const char *text);

enum script_clock {
	SCRIPT_TIME_AS_RECORDED,
	SCRIPT_TIME_FROM_FIRST,
	SCRIPT_TIME_FROM_PREVIOUS,
};

struct script_options {
	struct script_columns columns;
	enum aux_format aux;
	enum script_clock clock;
	struct record_choice records;
	bool json;
	bool hide_stacks;
	bool nanoseconds;
};

/* @session is one recording, opened without pairing its events. */
MUST_CHECK struct error *script_new(struct session *session, const struct script_options *options,
				    struct outbuf *out, struct script **script);
void script_free(struct script *script);
struct sink *script_sink(struct script *script);
/* What has stopped the printing, or NULL. Ask after each step of the query. */
MUST_CHECK struct error *script_take_error(struct script *script);
/* At the end: says what was asked for and not shown. */
void script_explain(const struct script *script, struct notices *notices);
