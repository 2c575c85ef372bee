/*
 * A key is a name for one property of a sample, such as "comm" or "file". --sort, --where, --by,
 * --weight, the browser, --help and completion all take them from one table, in key_table.c. Any
 * other name is looked for among the fields of the tracepoints and the arguments of the syscalls.
 */
#pragma once

#include "tpprof/query/datum.h"
#include "tpprof/query/session.h"

/* What a profile has to keep to tell a key's value later. */
enum key_storage {
	KEY_OF_FRAME,   /* the stack: it is the innermost frame's, unless a view says otherwise */
	KEY_OF_STACK,   /* the stack */
	KEY_IN_ENTRY,   /* nothing more than every profile keeps */
	KEY_OF_THREAD,  /* the thread */
	KEY_ON_REQUEST, /* the value itself */
};

enum key_flag {
	KEY_TEXT = 1 << 0,
	KEY_AT_END = 1 << 1,      /* an interval has it only once it has ended */
	KEY_NEEDS_FILES = 1 << 2, /* it reads sample.names */
	KEY_READS_FIELD = 1 << 3, /* where it has no value, the field of its name stands in */
	KEY_YIELDS = 1 << 4,      /* its name means a field, if the recording has such a one */
	KEY_ZOOMS = 1 << 5,       /* the browser zooms to its values without reading again */
	KEY_NEEDS_FACTS = 1 << 6, /* it reads sample.process */
};

struct key_reader;

struct key_def {
	const char *name, *aliases; /* the latter separated by commas */
	const char *title;          /* of its column, if not its name */
	const char *help;
	enum key_storage storage;
	unsigned flags;
	unsigned details; /* the enum frame_detail that it needs */

	/* KEY_OF_FRAME has only the second. With both, --where tests each frame of the stack. */
	struct datum (*read)(struct key_reader *reader, const struct sample *sample);
	struct datum (*read_frame)(struct key_reader *reader, u32 frame);

	/* The rest are optional. A second value that --where accepts for the sample. */
	struct datum (*read_other)(struct key_reader *reader, const struct sample *sample);
	/* Each value that it can have, for an @index up to ERRNO_MAX; NULL where there is none. */
	const char *(*value_at)(size_t index);
	/* False if it says nothing about @event, whose field of that name is then meant. */
	bool (*applies)(const struct event *event);
};

/* Ends in a row without a name, which stands for all fields. */
extern const struct key_def key_table[];

#define KEY_NAME_MAX 64
#define KEYS_MAX 16

struct key {
	const struct key_def *def;
	char name[KEY_NAME_MAX]; /* as it would be typed: "field.pid" for a hidden field */
};

struct key_list {
	struct key items[KEYS_MAX];
	u32 count;
};

/* For tpprof's own use: the keys of the table with these @names, and any other name as a field. */
struct key key_named(const char *name);
struct key_list keys_named(const char *names);

/* Before there is a session: whether any word of an expression is a key that needs stacks. */
bool text_needs_stacks(const char *text);

/* Refuses a field that none of the session's events has, giving the nearest names. */
MUST_CHECK struct error *key_parse(struct session *session, const char *name, struct key *key);
/* "comm, sym" */
MUST_CHECK struct error *key_list_parse(struct session *session, const char *text,
					struct key_list *keys);
/* Adds the name of each field of @event as a key, or of each numeric one as a weight. */
void event_field_names(struct session *session, u32 event, bool numeric, struct words *names);

static inline bool key_is(const struct key *key, const char *name)
{
	return key->def->name && !strcmp(key->def->name, name);
}

static inline bool key_equals(const struct key *a, const struct key *b)
{
	return a->def == b->def && !strcmp(a->name, b->name);
}

static inline bool key_is_field(const struct key *key)
{
	return !key->def->name;
}

static inline bool key_is_of_frame(const struct key *key)
{
	return key->def->storage == KEY_OF_FRAME;
}

static inline bool key_needs_stacks(const struct key *key)
{
	return key->def->storage <= KEY_OF_STACK;
}

static inline bool key_needs_facts(const struct key *key)
{
	return key->def->flags & KEY_NEEDS_FACTS;
}

static inline const char *key_title(const struct key *key)
{
	return key->def->title ?: key->name;
}

/* Reads one key again and again. Start it with its first two members. */
struct key_reader {
	struct session *session;
	struct key key;
	bool names_constants; /* a syscall's flags get their text too */

	struct map fields;    /* by format */
	struct map arguments; /* by syscall and ABI: the position, plus 2 */
	struct outbuf text;
	bool met_cut_string;
};

/* Its text lasts until the next read. */
struct datum key_read(struct key_reader *reader, const struct sample *sample);
void key_reader_release(struct key_reader *reader);
/* The values of "sym" and "errno". The first has the function's id, plus 1, as its number. */
struct datum datum_of_function(const struct stacks *stacks, u32 function);
struct datum datum_of_errno(int errnum);

struct weight {
	bool is_default; /* each event's own */
	enum weight_kind kind;
	struct key field; /* for WEIGHT_FIELD */
};

/* "count", "period" and "time", then NULL. */
extern const char *const weight_names[];

/* One of those or a numeric field; NULL gives the default. */
MUST_CHECK struct error *weight_parse(struct session *session, const char *text,
				      struct weight *weight);
/* An event that lacks the chosen weight keeps its default. */
enum weight_kind weight_for_event(struct session *session, const struct weight *weight, u32 event);
/* "time", "bytes_req" */
const char *weight_name(const struct weight *weight, enum weight_kind kind);
