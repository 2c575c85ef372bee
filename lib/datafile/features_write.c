/* Writes perf's feature sections, or the records that stand for them in a pipe. */
#include "lib/datafile/features_write.h"

#include "lib/datafile/block_writer.h"
#include "lib/datafile/hidden.h"
#include "lib/datafile/tracing_data.h"
#include "tpprof/base/words.h"

#define COMPRESSION_ZSTD 1
#define HOST_PID ((u32)-1)
#define PATH_SIZE_MAX 4096

/* Each returns false if there is nothing to say. */
typedef bool feature_writer(struct outbuf *out, const struct feature_facts *facts);

static bool write_text(struct outbuf *out, const char *text)
{
	size_t length = text ? strlen(text) : 0, room = ALIGN_UP(length + 1, sizeof(u64));

	put_u32(out, (u32)room);
	out_bytes(out, text, length);
	out_repeat(out, '\0', (long)(room - length));
	return text;
}

static bool write_tracing_data(struct outbuf *out, const struct feature_facts *facts)
{
	return tracing_data_write(out, facts->metadata);
}

static void write_build_id(struct outbuf *out, const struct listed_build_id *listed)
{
	u16 mode = listed->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = record_begin(out, RECORD_HEADER_BUILD_ID, mode | MISC_BUILD_ID_HAS_SIZE);
	u8 field[BUILD_ID_FIELD_SIZE] = { [BUILD_ID_MAX] = listed->id.size };

	memcpy(field, listed->id.bytes, BUILD_ID_MAX);
	put_u32(out, HOST_PID);
	out_bytes(out, field, sizeof(field));
	out_bytes(out, listed->path, strnlen(listed->path, PATH_SIZE_MAX - sizeof(u64) - 1));
	out_char(out, '\0');
	record_end(out, start);
}

static bool write_build_ids(struct outbuf *out, const struct feature_facts *facts)
{
	size_t start = out->size;

	vec_for_each(listed, &facts->metadata->build_ids)
		write_build_id(out, listed);
	vec_for_each(listed, &facts->mapped)
		if (listed->id.size)
			write_build_id(out, listed);
	return out->size > start;
}

static bool write_hostname(struct outbuf *out, const struct feature_facts *facts)
{
	return write_text(out, facts->metadata->hostname);
}

static bool write_release(struct outbuf *out, const struct feature_facts *facts)
{
	return write_text(out, facts->metadata->kernel_release);
}

static bool write_version(struct outbuf *out, const struct feature_facts *facts)
{
	const char *writer = facts->metadata->writer;

	return writer && write_text(out, skip_prefix(writer, "perf ") ?: writer);
}

static bool write_arch(struct outbuf *out, const struct feature_facts *facts)
{
	return write_text(out, facts->metadata->arch);
}

static bool write_cpu_counts(struct outbuf *out, const struct feature_facts *facts)
{
	put_u32(out, MAX(facts->metadata->cpus_possible, facts->metadata->cpus_online));
	put_u32(out, facts->metadata->cpus_online);
	return facts->metadata->cpus_online;
}

static bool write_cpu_model(struct outbuf *out, const struct feature_facts *facts)
{
	return write_text(out, facts->metadata->cpu_model);
}

static bool write_cpu_id(struct outbuf *out, const struct feature_facts *facts)
{
	return write_text(out, facts->metadata->cpu_id);
}

static bool write_memory(struct outbuf *out, const struct feature_facts *facts)
{
	put_u64(out, facts->metadata->memory_kib);
	return facts->metadata->memory_kib;
}

static bool write_command_line(struct outbuf *out, const struct feature_facts *facts)
{
	put_u32(out, (u32)facts->metadata->command_line.count);
	vec_for_each(word, &facts->metadata->command_line)
		write_text(out, *word);
	return facts->metadata->command_line.count;
}

static bool write_events(struct outbuf *out, const struct feature_facts *facts)
{
	put_u32(out, (u32)facts->metadata->events.count);
	put_u32(out, STORED_ATTR_SIZE);
	vec_for_each(event, &facts->metadata->events) {
		attr_write(out, &(*event)->attr);
		put_u32(out, (u32)(*event)->ids.count);
		write_text(out, (*event)->name);
		out_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(u64));
	}
	return true;
}

/* The bit alone says that there are branch stacks. */
static bool write_branch_stack(UNUSED struct outbuf *out, const struct feature_facts *facts)
{
	vec_for_each(event, &facts->metadata->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
		    !((*event)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
			return true;
	return false;
}

static bool write_pmus(struct outbuf *out, const struct feature_facts *facts)
{
	put_u32(out, (u32)facts->metadata->pmus.count);
	vec_for_each(pmu, &facts->metadata->pmus) {
		put_u32(out, pmu->type);
		write_text(out, pmu->name);
	}
	return facts->metadata->pmus.count;
}

/* perf can only describe a group whose members follow their leader. */
static bool write_groups(struct outbuf *out, const struct feature_facts *facts)
{
	struct event_desc *const *events = facts->metadata->events.items;
	u32 count = (u32)facts->metadata->events.count, groups = 0, size;
	size_t start = out->size;

	put_u32(out, 0);
	for (u32 leader = 0; leader < count; leader += size) {
		for (size = 1; leader + size < count && events[leader + size]->leader == leader;)
			size++;
		if (size == 1)
			continue;
		write_text(out, "{anon_group}");
		put_u32(out, leader);
		put_u32(out, size);
		groups++;
	}
	memcpy(out->data + start, &groups, sizeof(groups));
	return groups;
}

static bool write_auxtrace_index(struct outbuf *out, const struct feature_facts *facts)
{
	put_u64(out, facts->auxtrace.count);
	out_bytes(out, facts->auxtrace.items, facts->auxtrace.count * sizeof(struct file_section));
	return facts->auxtrace.count;
}

static bool write_compression(struct outbuf *out, const struct feature_facts *facts)
{
	const u32 version = 0, unknown_ratio = 0;

	put_u32(out, version);
	put_u32(out, COMPRESSION_ZSTD);
	put_u32(out, COMPRESSION_LEVEL);
	put_u32(out, unknown_ratio);
	put_u32(out, BLOCK_SIZE_MAX);
	return facts->compressed;
}

static bool write_clock(struct outbuf *out, const struct feature_facts *facts)
{
	const struct metadata *metadata = facts->metadata;
	const struct perf_event_attr *attr = &metadata->events.items[0]->attr;
	const u32 version = 1;

	put_u32(out, version);
	put_u32(out, (u32)attr->clockid);
	put_u64(out, metadata->clock_realtime);
	put_u64(out, metadata->clock_sample);
	return attr->use_clockid && metadata->clock_realtime;
}

/* In the order of their bits. */
static const struct {
	enum feature bit;
	feature_writer *write;
} writers[] = {
	{ FEATURE_TRACING_DATA, write_tracing_data },
	{ FEATURE_BUILD_ID, write_build_ids },
	{ FEATURE_HOSTNAME, write_hostname },
	{ FEATURE_OSRELEASE, write_release },
	{ FEATURE_VERSION, write_version },
	{ FEATURE_ARCH, write_arch },
	{ FEATURE_NRCPUS, write_cpu_counts },
	{ FEATURE_CPUDESC, write_cpu_model },
	{ FEATURE_CPUID, write_cpu_id },
	{ FEATURE_TOTAL_MEM, write_memory },
	{ FEATURE_CMDLINE, write_command_line },
	{ FEATURE_EVENT_DESC, write_events },
	{ FEATURE_BRANCH_STACK, write_branch_stack },
	{ FEATURE_PMU_MAPPINGS, write_pmus },
	{ FEATURE_GROUP_DESC, write_groups },
	{ FEATURE_AUXTRACE, write_auxtrace_index },
	{ FEATURE_COMPRESSED, write_compression },
	{ FEATURE_CLOCK_DATA, write_clock },
};

void features_write(struct outbuf *out, const struct feature_facts *facts,
		    struct file_header *header)
{
	struct file_section table[ARRAY_SIZE(writers)];
	struct outbuf sections = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		size_t start = sections.size;

		if (!writers[i].write(&sections, facts)) {
			sections.size = start;
			continue;
		}
		table[count++] = (struct file_section){ start, sections.size - start };
		header->features[writers[i].bit / 64] |= 1ULL << writers[i].bit % 64;
	}
	for (size_t i = 0; i < count; i++)
		table[i].offset += header->data.offset + header->data.size + count * sizeof(*table);
	out_bytes(out, table, count * sizeof(*table));
	out_bytes(out, sections.data, sections.size);
	out_release(&sections);
}

/* Ids that one record cannot hold go to a second event like the first: perf has no other way. */
static void write_attr_records(struct outbuf *out, const struct event_desc *event, size_t first,
			       size_t count)
{
	size_t start = record_begin(out, RECORD_HEADER_ATTR, 0);

	attr_write(out, &event->attr);
	if (count)
		out_bytes(out, event->ids.items + first, count * sizeof(u64));
	record_end(out, start);
	if (!count || !event->name)
		return;
	start = record_begin(out, RECORD_EVENT_UPDATE, 0);
	put_u64(out, EVENT_UPDATE_NAME);
	put_u64(out, event->ids.items[first]);
	out_bytes(out, event->name, strnlen(event->name, PATH_SIZE_MAX));
	out_char(out, '\0');
	record_end(out, start);
}

static void write_feature_record(struct outbuf *out, enum feature bit, const struct outbuf *body)
{
	size_t start, padded = ALIGN_UP(body->size, sizeof(u64));

	if (bit == FEATURE_TRACING_DATA) {
		start = record_begin(out, RECORD_HEADER_TRACING_DATA, 0);
		put_u32(out, (u32)padded);
		record_end(out, start);
		out_bytes(out, body->data, body->size);
		out_repeat(out, '\0', (long)(padded - body->size));
	} else if (bit == FEATURE_BUILD_ID) {
		out_bytes(out, body->data, body->size);
	} else if (padded <= RECORD_SIZE_MAX - sizeof(struct record) - sizeof(u64)) {
		start = record_begin(out, RECORD_HEADER_FEATURE, 0);
		put_u64(out, bit);
		out_bytes(out, body->data, body->size);
		record_end(out, start);
	}
}

void features_write_records(struct outbuf *out, const struct feature_facts *facts)
{
	const size_t ids_max =
		(RECORD_SIZE_MAX - sizeof(struct record) - STORED_ATTR_SIZE) / sizeof(u64);
	struct outbuf body = { 0 };

	vec_for_each(event, &facts->metadata->events)
		write_attr_records(out, *event, 0, MIN((*event)->ids.count, ids_max));
	vec_for_each(event, &facts->metadata->events)
		for (size_t first = ids_max; first < (*event)->ids.count; first += ids_max)
			write_attr_records(out, *event, first,
					   MIN((*event)->ids.count - first, ids_max));
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		body.size = 0;
		if (writers[i].write(&body, facts))
			write_feature_record(out, writers[i].bit, &body);
	}
	out_release(&body);
}
