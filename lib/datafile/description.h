/* Builds the metadata from whatever a file says about itself, within the stated limits. */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/base/cursor.h"

struct description {
	struct metadata *metadata;
	bool swap;           /* the file is in the other byte order */
	struct error *error; /* the first limit that was passed */
	u64 unknown_features, unknown_attr_tails;
	u64 damaged_parts;
	bool attrs_are_repeated; /* by EVENT_DESC; in a pipe, perf inject may have changed them */
	size_t id_count, format_bytes;

	/* Features that can come before the events that they are about. */
	struct outbuf event_descs, group_descs;
	struct map name_hints; /* by event_key(), from sources of little weight */
	struct outbuf split;   /* the pieces of one of simpleperf's long records */
};

static inline u64 event_key(u32 type, u64 config)
{
	return config ^ (u64)type << 56;
}

/* Notes that @what is beyond @limit, unless there is an error already. */
void refuse_size(struct description *description, const char *what, u64 size, u64 limit);

/* Each takes all of its cursor; text ends there or at a NUL. */
struct event_desc *describe_event(struct description *description, struct cursor attr);
void describe_id(struct description *description, struct event_desc *event, u64 id);
void describe_ids(struct description *description, struct event_desc *event, struct cursor ids);
void describe_format(struct description *description, const char *system, struct cursor text);
void describe_build_id(struct description *description, const char *path, struct build_id id,
		       bool kernel);
void describe_pmu(struct description *description, u32 type, struct cursor name);
void describe_argument(struct description *description, struct cursor word);
void describe_name_hint(struct description *description, u32 type, u64 config, struct cursor name);
const char *name_hint_for(const struct description *description,
			  const struct perf_event_attr *attr);

/* Empty text changes nothing. */
void replace_text(char **string, struct cursor text);

/* Leaves the metadata and the error, which are the caller's. */
void description_release(struct description *description);

/* features_read.c: perf's and simpleperf's forms. */

bool feature_is_read(unsigned feature);
void describe_feature(struct description *description, unsigned feature, struct cursor data);
/* One BUILD_ID record, or an entry of that feature. @path borrows from @body. */
bool build_id_record_decode(u16 misc, struct cursor body, struct listed_build_id *listed);
/* Applies what had to wait for the events, and fills in what the file did not say. */
void description_finish(struct description *description);

/* header_records.c: the same, when it comes among the data. */

bool is_header_record(u32 type);
/* For tracing data, @body is the payload. */
void describe_record(struct description *description, const struct record *header,
		     struct cursor body);

/* event_names.c */

/* Gives each event that has no name the one that perf would. */
void name_events(struct description *description);
