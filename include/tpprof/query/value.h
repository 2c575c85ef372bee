/* Reads the value of a key from samples and frames. */
#pragma once

#include "tpprof/query/key.h"

/* Ready when zeroed but for @key. */
struct value_reader {
	struct key key;
	struct map fields;    /* by format */
	struct map arguments; /* by syscall: the position, plus 2 */
	struct outbuf text;
	bool met_cut_string;
};

void value_reader_release(struct value_reader *reader);

/* The text of both lasts until the next read. */
struct datum value_read(struct value_reader *reader, const struct session *session,
			const struct sample *sample);
struct datum value_of_frame(enum key_kind kind, const struct stacks *stacks, u32 id,
			    struct outbuf *text);

struct datum datum_of_text(const char *text);
struct datum datum_of_errno(int errnum);
struct datum datum_of_state(enum thread_state state);

static inline struct datum datum_of_id(s32 id)
{
	return id == -1 ? (struct datum){ 0 } : (struct datum){ DATUM_SIGNED, .number = (u64)id };
}

/* key.c. Without asking whether a field exists; false if the name is empty or too long. */
bool key_from_name(const char *name, struct key *key);
/* The name under which an event would have the key as a field. */
const char *key_field_name(const struct key *key);

/* How some event of a session has a field. */
enum field_form {
	FORM_NUMBER = 1 << 0,
	FORM_TEXT = 1 << 1,
	FORM_PATH = 1 << 2, /* with FORM_TEXT, a path; with FORM_NUMBER, its mere pointer */
};

/* fields.c: all the forms of the field @name, or if that is NULL of all paths; 0 if none. */
unsigned session_field_forms(struct session *session, const char *name);
bool event_has_number(struct session *session, u32 event, const char *name);
/* Adds the bare name of each field of @event that has one of @forms. */
void event_fields(struct session *session, u32 event, unsigned forms, struct words *names);
/* A chosen event, not a syscall's, that has the field @name; or NULL. */
const char *session_event_with_field(struct session *session, const char *name);
/* False for a built-in key that is the same for all of the session's samples, having no source. */
bool session_has_key(struct session *session, enum key_kind kind);
