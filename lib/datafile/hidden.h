/* Records that perf must not see, and the other small things that both directions share. */
#pragma once

#include "lib/datafile/layout.h"
#include "tpprof/abi/metadata.h"
#include "tpprof/base/cursor.h"

static inline bool record_is_hidden_as(const struct record *record, enum hidden_kind kind)
{
	return record->type == RECORD_HIDDEN && record->misc == kind;
}

/* Changes the header in place, if perf would not accept it. */
void record_hide(struct record *record);
/* Undoes that. False for the container's own records, and for a real HEADER_EVENT_TYPE. */
bool record_reveal(struct record *record);

/* Appends bytes of any length as a run of hidden records. */
void pieces_write(struct outbuf *out, enum hidden_kind kind, const void *data, size_t size);
/* Appends the bytes of one such record. */
void piece_read(struct outbuf *out, const struct record *record);

u64 checksum_of(const void *data, size_t size, u64 seed);
/* Of what lies between the preamble and the first block of a file. */
u64 ids_and_attrs_size(const struct metadata *metadata);
/* Appends @attr, cut to STORED_ATTR_SIZE. */
void attr_write(struct outbuf *out, const struct perf_event_attr *attr);
