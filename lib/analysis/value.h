/* Reads the value of a key from items and frames. */
#pragma once

#include "tpprof/analysis/key.h"

/* Ready when zeroed but for @key. */
struct value_reader {
	struct key key;
	struct map fields;    /* by format */
	struct map arguments; /* by syscall: the position, plus 2 */
	struct outbuf text;
};

void value_reader_release(struct value_reader *reader);

/* The text of both lasts until the next read. @stacks is needed only for the keys of a frame. */
struct datum value_read(struct value_reader *reader, struct stacks *stacks,
			const struct item *item);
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

/* How some event of a dataset has a field. */
enum field_form {
	FORM_NUMBER = 1 << 0,
	FORM_TEXT = 1 << 1,
	FORM_PATH = 1 << 2, /* with FORM_TEXT, a path; with FORM_NUMBER, its mere pointer */
};

/* fields.c: all the forms of the field @name, or if that is NULL of all paths; 0 if none. */
unsigned dataset_field_forms(struct dataset *dataset, const char *name);
bool topic_has_number(struct dataset *dataset, u32 topic, const char *name);
