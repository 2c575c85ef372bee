/* The fields of tracepoints and the arguments of syscalls, as keys. */
#pragma once

#include "lib/query/input.h"
#include "tpprof/query/key.h"

#define FIELD_PREFIX "field."

/* The name under which an event would have the key as a field. */
static inline const char *key_field_name(const struct key *key)
{
	return skip_prefix(key->name, FIELD_PREFIX) ?: key->name;
}

/* value.c: the argument that the reader's key names, and the first path or else @if_missing. */
struct datum read_argument(struct key_reader *reader, const struct sample *sample);
struct datum read_path_argument(struct key_reader *reader, const struct sample *sample,
				const char *if_missing);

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
