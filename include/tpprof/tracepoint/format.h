/*
 * Tracepoint formats and the fields of their payloads. Both are untrusted: every access is checked
 * against the payload, and integers come out in this machine's byte order. Not thread-safe.
 */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/abi/sample.h"

/* Formats beyond these are refused. The kernel's own are a fortieth of that. */
#define FORMAT_TEXT_MAX (256 * KIB)
#define FORMAT_FIELDS_MAX 1024

enum field_kind {
	FIELD_INTEGER,
	FIELD_POINTER, /* an integer that is best read in hexadecimal */
	FIELD_STRING,
	FIELD_ARRAY, /* of integers; also any structure, as bytes */
};

/* Where the bytes of a field are. Integers and pointers are always inline. */
enum field_place {
	FIELD_INLINE,
	FIELD_DATA_LOC, /* the field holds a length and an offset from the start of the payload */
	FIELD_REL_LOC,  /* the same, with the offset from the end of the field */
	FIELD_TAIL,     /* from the field's offset to the end of the payload */
};

struct field {
	const char *name;
	const char *type; /* as declared: "const char *", "__data_loc char[]" */
	enum field_kind kind;
	enum field_place place;
	u32 offset, size;
	u8 item_size; /* of the integer, or of one item: 1, 2, 4 or 8 */
	bool is_signed;
	bool holds_int; /* a syscall's int argument, which is stored as an unsigned long */
	bool swap;      /* recorded in the other byte order */
	bool common;    /* common_type and the like, which every event has */
	bool user_copy; /* a __NAME_val: the kernel's copy of what the argument NAME points to */
	const struct field *copy;       /* for that argument, its __NAME_val; else NULL */
	const struct field *whole_size; /* for a copy of bytes, not text: how many there were */
};

struct format {
	const char *system, *name;
	u32 id;
	const struct field *fields; /* in the order declared, the common ones first */
	u32 field_count;
	u32 common_count;
};

/* One format on its own, of this machine. @text is a tracefs "format" file. */
MUST_CHECK struct error *format_parse(const char *system, const char *text, struct format **format);
/* Only for what format_parse() gave. */
void format_free(struct format *format);

/* The formats of a recording. Borrows @metadata. A format that is refused adds to @notices. */
struct formats *formats_new(const struct metadata *metadata, struct notices *notices);
void formats_free(struct formats *formats);
/* Parses on first use; lives as long as @formats. NULL if absent or refused. */
const struct format *formats_get(struct formats *formats, u64 id);
/* The same for an event, which need not be a tracepoint. */
const struct format *formats_of_event(struct formats *formats, const struct event_desc *event);

/* NULL if there is none, or if @format is NULL. */
const struct field *format_field(const struct format *format, const char *name);
/* The field that has the text of @name: itself if it is a string, else its copy, else NULL. */
const struct field *format_string_field(const struct format *format, const char *name);

static inline bool field_is_scalar(const struct field *field)
{
	return field->kind == FIELD_INTEGER || field->kind == FIELD_POINTER;
}

/* One item of @field at @at, unchecked. A signed one is extended. */
static inline u64 field_load(const struct field *field, const u8 *at)
{
	u32 word;
	u16 half;

	switch (field->item_size) {
	case 8:
		return unlikely(field->swap) ? __builtin_bswap64(load_u64(at)) : load_u64(at);
	case 4:
		word = unlikely(field->swap) ? __builtin_bswap32(load_u32(at)) : load_u32(at);
		return field->is_signed ? (u64)(s32)word : word;
	case 2:
		half = unlikely(field->swap) ? __builtin_bswap16(load_u16(at)) : load_u16(at);
		return field->is_signed ? (u64)(s16)half : half;
	default:
		return field->is_signed ? (u64)(s8)*at : *at;
	}
}

/* Whether the payload is long enough for the fixed part of @field. */
static inline bool field_present(const struct field *field, struct byte_span raw)
{
	return (u64)field->offset + field->size <= raw.size;
}

/* The value of an integer or a pointer. 0 for other kinds, and if it is not present. */
static inline u64 field_integer(const struct field *field, struct byte_span raw)
{
	if (unlikely(!field_is_scalar(field) || !field_present(field, raw)))
		return 0;
	return field_load(field, raw.data + field->offset);
}

/* The bytes of any field, wherever they are. Their data is NULL if they lie outside @raw. */
struct byte_span field_bytes(const struct field *field, struct byte_span raw);

/* Item @index of an array, or 0 past its end. */
static inline u64 field_item(const struct field *field, struct byte_span raw, u64 index)
{
	struct byte_span bytes;

	if (likely(field->place == FIELD_INLINE && field_present(field, raw)))
		bytes = (struct byte_span){ raw.data + field->offset, field->size };
	else
		bytes = field_bytes(field, raw);
	if (index >= bytes.size || (index + 1) * field->item_size > bytes.size)
		return 0;
	return field_load(field, bytes.data + index * field->item_size);
}

/* The first @count of those. */
static inline void field_items(const struct field *field, struct byte_span raw, u64 *items,
			       size_t count)
{
	if (likely(field->place == FIELD_INLINE && field->item_size == sizeof(u64) &&
		   !field->swap && field->size >= count * sizeof(u64) &&
		   field_present(field, raw))) {
		memcpy(items, raw.data + field->offset, count * sizeof(u64));
		return;
	}
	for (size_t i = 0; i < count; i++)
		items[i] = field_item(field, raw, i);
}

/* Borrows from the payload. @text is never NULL and has no NUL at its end. */
struct field_text {
	const char *text;
	u32 size;
	bool cut;        /* the kernel kept only the start; its "..." is not in @text */
	bool unreadable; /* the kernel could not copy it, or it lies outside the payload */
};

#define FIELD_CUT_MARK "..."
#define FIELD_UNREADABLE_MARK "(unreadable)"

/* The bytes of @field up to their first NUL; for a copy of bytes, all of them. */
struct field_text field_string(const struct field *field, struct byte_span raw);
