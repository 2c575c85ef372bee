/* The description of a record stream, and finding a record's event in it. */
#include "tpprof/abi/metadata.h"

struct metadata *metadata_new(void)
{
	return mem_new(struct metadata);
}

struct event_desc *metadata_add_event(struct metadata *metadata, const char *name,
				      const struct perf_event_attr *attr)
{
	struct event_desc *event = mem_new(struct event_desc);

	event->name = mem_strdup(name);
	event->attr = *attr;
	event->index = event->leader = (u32)metadata->events.count;
	vec_push(&metadata->events, event);
	return event;
}

void metadata_add_id(struct metadata *metadata, struct event_desc *event, u64 id)
{
	vec_push(&event->ids, id);
	map_insert(&metadata->event_by_id, id)->pointer = event;
}

void metadata_add_format(struct metadata *metadata, const char *system, const char *text)
{
	vec_push(&metadata->formats, (struct format_text){ mem_strdup(system), mem_strdup(text) });
}

#define STRINGS_OF(metadata)                                                                       \
	{                                                                                          \
		&(metadata)->printk_formats, &(metadata)->hostname, &(metadata)->kernel_release,   \
			&(metadata)->arch, &(metadata)->boot_id, &(metadata)->cpu_model,           \
			&(metadata)->cpu_id, &(metadata)->writer, &(metadata)->trigger,            \
			&(metadata)->trigger_cause                                                 \
	}

static void copy_event(struct metadata *metadata, const struct event_desc *from)
{
	struct event_desc *event = metadata_add_event(metadata, from->name, &from->attr);

	event->role = from->role;
	event->leader = from->leader;
	event->exit = from->exit;
	event->frame_pointers = from->frame_pointers;
	event->max_frames = from->max_frames;
	event->filter = mem_strdup(from->filter);
	event->syscalls = mem_strdup(from->syscalls);
	vec_for_each(id, &from->ids)
		metadata_add_id(metadata, event, *id);
}

struct metadata *metadata_copy(const struct metadata *metadata)
{
	struct metadata *copy = mem_dup(metadata, sizeof(*metadata));
	char **strings[] = STRINGS_OF(copy);

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		*strings[i] = mem_strdup(*strings[i]);
	memset(&copy->events, 0, sizeof(copy->events));
	memset(&copy->formats, 0, sizeof(copy->formats));
	memset(&copy->build_ids, 0, sizeof(copy->build_ids));
	memset(&copy->pmus, 0, sizeof(copy->pmus));
	memset(&copy->command_line, 0, sizeof(copy->command_line));
	memset(&copy->event_by_id, 0, sizeof(copy->event_by_id));

	vec_for_each(event, &metadata->events)
		copy_event(copy, *event);
	vec_for_each(format, &metadata->formats)
		metadata_add_format(copy, format->system, format->text);
	vec_for_each(listed, &metadata->build_ids) {
		vec_push(&copy->build_ids, *listed);
		vec_last(&copy->build_ids).path = mem_strdup(listed->path);
	}
	vec_for_each(pmu, &metadata->pmus)
		vec_push(&copy->pmus, (struct pmu_name){ pmu->type, mem_strdup(pmu->name) });
	vec_for_each(word, &metadata->command_line)
		vec_push(&copy->command_line, mem_strdup(*word));
	return copy;
}

static void event_free(struct event_desc *event)
{
	free(event->name);
	free(event->filter);
	free(event->syscalls);
	vec_release(&event->ids);
	free(event);
}

static void free_strings(struct metadata *metadata)
{
	char **strings[] = STRINGS_OF(metadata);

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		free(*strings[i]);
}

void metadata_free(struct metadata *metadata)
{
	if (!metadata)
		return;
	free_strings(metadata);
	vec_for_each(event, &metadata->events)
		event_free(*event);
	vec_for_each(format, &metadata->formats) {
		free(format->system);
		free(format->text);
	}
	vec_for_each(listed, &metadata->build_ids)
		free(listed->path);
	vec_for_each(pmu, &metadata->pmus)
		free(pmu->name);
	vec_for_each(word, &metadata->command_line)
		free(*word);
	vec_release(&metadata->events);
	vec_release(&metadata->formats);
	vec_release(&metadata->build_ids);
	vec_release(&metadata->pmus);
	vec_release(&metadata->command_line);
	map_release(&metadata->event_by_id);
	free(metadata);
}

/* Where @record keeps its id, or 0 if it has none. All the events of a stream agree on that. */
static long id_offset(const struct perf_event_attr *attr, const struct record *record)
{
	u64 parts = attr->sample_type;
	long before = 0, after = 0;

	if (!(parts & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	if (!(parts & PERF_SAMPLE_IDENTIFIER)) {
		before = !!(parts & PERF_SAMPLE_IP) + !!(parts & PERF_SAMPLE_TID) +
			 !!(parts & PERF_SAMPLE_TIME) + !!(parts & PERF_SAMPLE_ADDR);
		after = !!(parts & PERF_SAMPLE_STREAM_ID) + !!(parts & PERF_SAMPLE_CPU);
	}
	if (record->type == PERF_RECORD_SAMPLE)
		return (long)sizeof(u64) * (1 + before);
	return attr->sample_id_all ? record->size - (long)sizeof(u64) * (1 + after) : 0;
}

size_t metadata_sample_id_offset(const struct metadata *metadata)
{
	const struct record sample = { .type = PERF_RECORD_SAMPLE };

	return metadata->events.count ? (size_t)id_offset(&metadata->events.items[0]->attr, &sample)
				      : 0;
}

const struct event_desc *metadata_event_of(const struct metadata *metadata,
					   const struct record *record)
{
	const struct event_desc *first;
	long offset;
	u64 id;

	if (!metadata->events.count)
		return NULL;
	first = metadata->events.items[0];
	offset = metadata->events.count > 1 ? id_offset(&first->attr, record) : 0;
	if (!offset)
		return first;
	if (offset < 0 || (size_t)offset + sizeof(u64) > record->size)
		return NULL;
	id = load_u64((const u8 *)record + offset);
	return id ? map_get(&metadata->event_by_id, id) : first;
}
