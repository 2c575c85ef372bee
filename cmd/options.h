/*
 * One table a command drives its parsing, its --help and shell completion:
 *
 *	static const struct option options[] = {
 *		{ 'o', "output", "FILE", "write to FILE", OPTION_STRING(struct settings, output),
 *		  .complete = COMPLETE_FILE },
 *		{ 'A', "no-aggr", NULL, "a row a CPU", OPTION_FLAG(struct settings, per_cpu) },
 *		{ .help = "Target", OPTION_GROUP(struct settings, target, target_options) },
 *		{ 0 },
 *	};
 *
 * Spelling follows perf: -eX, -e X, --event=X, --event X, bundled flags, and any unambiguous
 * beginning of a long name.
 */
#pragma once

#include "tpprof/base/error.h"
#include "tpprof/base/words.h"

enum option_type {
	OPTION_TYPE_END,
	OPTION_TYPE_FLAG,
	OPTION_TYPE_CONSTANT,
	OPTION_TYPE_STRING,
	OPTION_TYPE_NUMBER,
	OPTION_TYPE_DURATION,
	OPTION_TYPE_SIZE,
	OPTION_TYPE_PERCENT,
	OPTION_TYPE_CHOICE,
	OPTION_TYPE_LIST,
	OPTION_TYPE_REPEATED,
	OPTION_TYPE_CALLBACK,
	OPTION_TYPE_GROUP,
};

/* What the shell offers for a value or an operand, besides the option's own words. */
enum completion {
	COMPLETE_NOTHING,
	COMPLETE_FILE,
	COMPLETE_DIRECTORY,
	COMPLETE_PROGRAM,
	COMPLETE_EVENT,
	COMPLETE_SYSCALL,
	COMPLETE_PID,
	COMPLETE_KEY, /* --help then lists the keys too */
};

struct option {
	char letter;            /* or 0 */
	const char *name;       /* without dashes; or NULL */
	const char *value_name; /* "FILE"; NULL exactly when the option takes no value */
	const char *help;       /* lower case, no full stop; NULL hides a second spelling */

	/* Set by one of the macros below. */
	enum option_type type;
	size_t offset;
	int constant;
	struct error *(*callback)(void *field, const char *value);
	const struct option *group;

	const char *const *words; /* ends in NULL: a choice's values, or what completion offers */
	enum completion complete;
	/*
	 * Makes the value optional, and stands for it when it is absent. A value must then be
	 * attached (--name=X, -nX), unless it begins with one of @words (-g caller).
	 */
	const char *implied;
	u64 min, max;   /* for numbers, times and sizes; a @max of 0 is no limit */
	u64 unit;       /* the nanoseconds in a time without a unit; 0 refuses such a time */
	bool negatable; /* --help shows --[no-]NAME; every flag accepts it anyway */
};

/* The offset of a member, which must be of type @wanted. */
#define OPTION_FIELD(kind, owner, member, wanted)                                                  \
	.type = (kind), .offset = _Generic(((owner *)0)->member, wanted : offsetof(owner, member))
/* The same for an int or any enum. */
#define OPTION_ENUM_FIELD(kind, owner, member)                                                     \
	.type = (kind),                                                                            \
	.offset = __builtin_choose_expr(sizeof(((owner *)0)->member) == sizeof(int),               \
					offsetof(owner, member), (void)0)

/* Sets a bool. The opposite spelling, with or without "no-", clears it. */
#define OPTION_FLAG(owner, member) OPTION_FIELD(OPTION_TYPE_FLAG, owner, member, bool)
/* Stores @value in an enum. Two options that store different values there exclude each other. */
#define OPTION_CONSTANT(owner, member, value)                                                      \
	OPTION_ENUM_FIELD(OPTION_TYPE_CONSTANT, owner, member), .constant = (value)
/* Borrowed from argv. The last one wins. */
#define OPTION_STRING(owner, member) OPTION_FIELD(OPTION_TYPE_STRING, owner, member, const char *)
#define OPTION_NUMBER(owner, member) OPTION_FIELD(OPTION_TYPE_NUMBER, owner, member, u64)
/* In nanoseconds. */
#define OPTION_DURATION(owner, member) OPTION_FIELD(OPTION_TYPE_DURATION, owner, member, u64)
#define OPTION_SIZE(owner, member) OPTION_FIELD(OPTION_TYPE_SIZE, owner, member, u64)
/* "0.5" or "0.5%": finite, not negative, and at most .max if that is set. */
#define OPTION_PERCENT(owner, member) OPTION_FIELD(OPTION_TYPE_PERCENT, owner, member, double)
/* Stores in an enum the index of the value among @list, in any letter case. "" skips an index. */
#define OPTION_CHOICE(owner, member, list)                                                         \
	OPTION_ENUM_FIELD(OPTION_TYPE_CHOICE, owner, member), .words = (list)
/* Appends the comma-separated parts of each use. options_release() frees them. */
#define OPTION_LIST(owner, member) OPTION_FIELD(OPTION_TYPE_LIST, owner, member, struct words)
/* Appends the whole value of each use. options_release() frees them. */
#define OPTION_REPEATED(owner, member)                                                             \
	OPTION_FIELD(OPTION_TYPE_REPEATED, owner, member, struct words)
/*
 * Calls @function with the member's address, in command-line order. The value is NULL if the option
 * takes none. The parser puts the option's name before the cause of a usage error.
 */
#define OPTION_CALLBACK(owner, member, function)                                                   \
	.type = OPTION_TYPE_CALLBACK, .offset = offsetof(owner, member), .callback = (function)
/* The same, with the address of the whole struct that the table describes. */
#define OPTION_HANDLER(function) .type = OPTION_TYPE_CALLBACK, .callback = (function)
/*
 * Includes a shared @table, whose offsets count from the member; groups nest. .help is its heading.
 * Where two options have one letter or one name, the earlier keeps it.
 */
#define OPTION_GROUP(owner, member, table)                                                         \
	.type = OPTION_TYPE_GROUP, .offset = offsetof(owner, member), .group = (table)

/* An option as one command has it. */
struct option_use {
	const struct option *option;
	char letter; /* 0 and NULL where an earlier option has taken them */
	const char *name;
	size_t offset;       /* from the start of the command's settings */
	const char *heading; /* of its group, or NULL */
};

/* A table with its groups spread out. */
struct option_set {
	struct option_use *items;
	size_t count, capacity;
};

void option_set_add(struct option_set *set, const struct option *table);
const struct option_use *option_set_find_letter(const struct option_set *set, char letter);
/* By its exact name. */
const struct option_use *option_set_find_name(const struct option_set *set, const char *name);

struct parse_request {
	const char *command;  /* for messages */
	bool stop_at_operand; /* what follows the first operand is a program's own business */
	bool split_list;      /* set if the first operand follows a value that ends in a comma */
	bool wants_help;      /* set at --help, or -h, which end the parsing */
};

/* Stores the options of @argv in @settings, and leaves just the operands in @argv, then NULL. */
MUST_CHECK struct error *options_parse(const struct option_set *set, struct parse_request *request,
				       char **argv, void *settings);
/* Frees the lists that parsing made. */
void options_release(const struct option_set *set, void *settings);
