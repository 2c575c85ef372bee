/*
 * The strings, mappings, functions and locations of a pprof profile. Each is written when first
 * used, so ids run from 1 in the order of the file, as Parca demands.
 */
#pragma once

#include "protobuf.h"
#include "tpprof/base/intern.h"
#include "tpprof/base/map.h"
#include "tpprof/replay/stacks.h"

/* The field numbers of profile.proto's Profile. */
enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
};

struct pprof_tables {
	struct stacks *stacks;
	struct outbuf profile; /* the message so far */
	struct intern_table strings, functions;
	struct map mappings, locations;
	struct outbuf text, part, location;
};

void pprof_tables_init(struct pprof_tables *tables, struct stacks *stacks);
void pprof_tables_release(struct pprof_tables *tables);

/* Escaped, since the format wants valid UTF-8 and its readers print to terminals. */
u64 pprof_string(struct pprof_tables *tables, const char *text, size_t size);
/* The first mapping is taken for the main program. NULL is for code in no binary. */
u64 pprof_mapping(struct pprof_tables *tables, const struct binary *binary);
/* Appends the ids of the stack's locations to @ids, as a packed list. */
void pprof_stack(struct pprof_tables *tables, u32 stack, struct outbuf *ids);

static inline u64 pprof_text(struct pprof_tables *tables, const char *text)
{
	return pprof_string(tables, text, strlen(text));
}
