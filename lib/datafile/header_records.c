/* Reads the records that describe a recording instead of being part of it. */
#include "lib/datafile/description.h"
#include "lib/datafile/layout.h"
#include "lib/datafile/tracing_data.h"

bool is_header_record(u32 type)
{
	switch (type) {
	case RECORD_HEADER_ATTR:
	case RECORD_HEADER_EVENT_TYPE:
	case RECORD_HEADER_TRACING_DATA:
	case RECORD_HEADER_BUILD_ID:
	case RECORD_EVENT_UPDATE:
	case RECORD_HEADER_FEATURE:
	case SIMPLEPERF_RECORD_SPLIT:
	case SIMPLEPERF_RECORD_SPLIT_END:
	case SIMPLEPERF_RECORD_EVENT_ID:
	case SIMPLEPERF_RECORD_TRACING_DATA:
		return true;
	default:
		return false;
	}
}

static void read_attr(struct description *description, struct cursor body)
{
	struct cursor ahead = body;
	struct event_desc *event;

	cursor_u32(&ahead); /* the type */
	event = describe_event(description,
			       cursor_part(&body, cursor_u32(&ahead) ?: PERF_ATTR_SIZE_VER0));
	if (event)
		describe_ids(description, event, body);
}

static void read_event_update(struct description *description, struct cursor body)
{
	u64 kind = cursor_u64(&body);
	struct event_desc *event = map_get(&description->metadata->event_by_id, cursor_u64(&body));

	if (event && kind == EVENT_UPDATE_NAME)
		replace_text(&event->name, body);
}

static void read_feature(struct description *description, struct cursor body)
{
	u64 feature = cursor_u64(&body);

	/* An empty one with the next free number marks the end of the features. */
	if (body.left)
		describe_feature(description, (unsigned)MIN(feature, FEATURE_BITS), body);
}

/* Pairs of an event's index and one more id of it. */
static void read_event_ids(struct description *description, struct cursor body)
{
	struct metadata *metadata = description->metadata;

	for (u64 count = cursor_u64(&body); count; count--) {
		u64 index = cursor_u64(&body), id = cursor_u64(&body);

		if (body.overrun)
			return;
		if (index < metadata->events.count && !map_find(&metadata->event_by_id, id))
			describe_id(description, metadata->events.items[index], id);
	}
}

static void read_simpleperf_record(struct description *description, u32 type, struct cursor body)
{
	if (type == SIMPLEPERF_RECORD_EVENT_ID)
		read_event_ids(description, body);
	else if (type == SIMPLEPERF_RECORD_TRACING_DATA || type == RECORD_HEADER_TRACING_DATA)
		describe_feature(description, FEATURE_TRACING_DATA,
				 cursor_part(&body, cursor_u32(&body)));
}

/* simpleperf cuts a record of more than 64 KiB, header and all, into pieces. */
static void read_split(struct description *description, u32 type, struct cursor body)
{
	struct outbuf *split = &description->split;
	struct cursor whole = cursor_over(split->data, split->size);

	if (type == SIMPLEPERF_RECORD_SPLIT) {
		if (split->size + body.left <= SECTION_SIZE_MAX)
			out_bytes(split, body.at, body.left);
		return;
	}
	whole.swap = body.swap;
	type = cursor_u32(&whole);
	cursor_u32(&whole); /* its size */
	read_simpleperf_record(description, type, whole);
	split->size = 0;
}

void describe_record(struct description *description, const struct record *header,
		     struct cursor body)
{
	struct listed_build_id listed;
	u64 config;

	switch (header->type) {
	case RECORD_HEADER_ATTR:
		read_attr(description, body);
		break;
	case RECORD_HEADER_EVENT_TYPE:
		/* It gives no type, and only a tracepoint's number says nothing by itself. */
		config = cursor_u64(&body);
		describe_name_hint(description, PERF_TYPE_TRACEPOINT, config, body);
		break;
	case RECORD_HEADER_TRACING_DATA:
		describe_feature(description, FEATURE_TRACING_DATA, body);
		break;
	case RECORD_HEADER_BUILD_ID:
		if (build_id_record_decode(header->misc, body, &listed))
			describe_build_id(description, listed.path, listed.id, listed.kernel);
		break;
	case RECORD_EVENT_UPDATE:
		read_event_update(description, body);
		break;
	case RECORD_HEADER_FEATURE:
		read_feature(description, body);
		break;
	case SIMPLEPERF_RECORD_SPLIT:
	case SIMPLEPERF_RECORD_SPLIT_END:
		read_split(description, header->type, body);
		break;
	default:
		read_simpleperf_record(description, header->type, body);
	}
}
