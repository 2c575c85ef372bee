/* The names that --sort, --where and --weight share, and their values for an item. */
#pragma once

#include "tpprof/query/session.h"

enum key_kind {
	/* Of a frame: the innermost, unless a view says otherwise. */
	KEY_SYM,
	KEY_DSO,
	KEY_SRCLINE,
	/* Kept by every profile. */
	KEY_EVENT,
	KEY_COMM,
	KEY_SYSCALL,
	KEY_ERRNO,
	KEY_STATE,
	/* Kept by a profile by thread. */
	KEY_PID,
	KEY_TID,
	/* Kept on request. */
	KEY_CPU,
	KEY_HOST,
	KEY_RET,
	KEY_PATH, /* a call's first string argument */
	KEY_DURATION,
	KEY_PERIOD,
	KEY_UNFINISHED,
	KEY_FIELD, /* of a tracepoint, or a syscall's argument */
};

#define KEY_NAME_MAX 64
#define KEYS_MAX 16

struct key {
	enum key_kind kind;
	char name[KEY_NAME_MAX]; /* as it would be typed: "field.pid" for a hidden field */
};

struct key_list {
	struct key items[KEYS_MAX];
	u32 count;
};

/* The built-in names, ending in NULL. "field.pid" names a field that one of them hides. */
extern const char *const key_names[];

/* Refuses a field that none of the session's events has, giving the nearest names. */
MUST_CHECK struct error *key_parse(struct session *session, const char *name, struct key *key);
/* "comm, sym" */
MUST_CHECK struct error *key_list_parse(struct session *session, const char *text,
					struct key_list *keys);
/* Rows that mean something for @event. */
void key_list_default(const struct event *event, struct key_list *keys);
/* Adds the name of each field of @event as a key, or of each numeric one as a weight. */
void event_field_names(struct session *session, u32 event, bool numeric, struct words *names);

static inline bool key_is_of_frame(const struct key *key)
{
	return key->kind <= KEY_SRCLINE;
}

enum datum_kind {
	DATUM_NONE, /* the item has no such thing */
	DATUM_SIGNED,
	DATUM_UNSIGNED,
	DATUM_POINTER,
	DATUM_TEXT,
};

struct datum {
	enum datum_kind kind;
	u32 size; /* of @text */
	u64 number;
	const char *text; /* untrusted; ends in a NUL only in a profile's or a row's values */
};

/* Unescaped, and "-" for none. */
void datum_write(const struct datum *datum, struct outbuf *out);
void datum_write_json(const struct datum *datum, struct outbuf *out);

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
