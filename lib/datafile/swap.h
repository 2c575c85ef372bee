/* Turns what a machine of the other byte order wrote into this machine's. */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/base/cursor.h"

static inline struct record take_record_header(struct cursor *cursor)
{
	struct record header;

	header.type = cursor_u32(cursor);
	header.misc = cursor_u16(cursor);
	header.size = cursor_u16(cursor);
	return header;
}

void attr_swap(struct perf_event_attr *attr);
/*
 * For a record whose header is swapped already. Raw tracepoint data, stack bytes and AUX data stay
 * as they are, and so does a record of an unknown type.
 */
void record_swap_body(const struct metadata *metadata, struct record *record);
