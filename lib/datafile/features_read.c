/* Reads the feature sections of perf and simpleperf. */
#include "lib/datafile/description.h"
#include "lib/datafile/layout.h"
#include "lib/datafile/swap.h"
#include "lib/datafile/tracing_data.h"
#include "tpprof/base/words.h"

/* Each leaves @data overrun if it is malformed. */
typedef void feature_reader(struct description *description, struct cursor *data);

static struct cursor take_text(struct cursor *data)
{
	return cursor_part(data, cursor_u32(data));
}

static void read_tracing_data(struct description *description, struct cursor *data)
{
	data->overrun = !tracing_data_read(description, *data);
}

bool build_id_record_decode(u16 misc, struct cursor body, struct listed_build_id *listed)
{
	u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const u8 *field;

	cursor_u32(&body); /* the pid of a guest machine */
	field = cursor_bytes(&body, BUILD_ID_FIELD_SIZE);
	listed->path = (char *)cursor_string(&body);
	if (body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return false;
	listed->id = build_id_from(field, misc & MISC_BUILD_ID_HAS_SIZE ? field[BUILD_ID_MAX]
									: BUILD_ID_MAX);
	listed->kernel = mode == PERF_RECORD_MISC_KERNEL;
	return true;
}

/* Before 2010 the entries had no pid, which puts every path four bytes earlier. */
static bool build_ids_lack_pids(struct cursor data)
{
	const char *path;

	cursor_bytes(&data, sizeof(struct record) + BUILD_ID_FIELD_SIZE);
	path = cursor_string(&data);
	return starts_with(path, "[kernel.") || *path == '/';
}

static void read_build_ids(struct description *description, struct cursor *data)
{
	size_t missing = build_ids_lack_pids(*data) ? sizeof(u32) : 0;

	while (data->left) {
		struct record header = take_record_header(data);
		struct cursor body = cursor_part(data, (u64)header.size - sizeof(header));
		struct listed_build_id listed;

		if (data->overrun)
			return;
		body.at -= missing;
		body.left += missing;
		if (build_id_record_decode(header.misc, body, &listed))
			describe_build_id(description, listed.path, listed.id, listed.kernel);
	}
}

static void read_hostname(struct description *description, struct cursor *data)
{
	replace_text(&description->metadata->hostname, take_text(data));
}

static void read_release(struct description *description, struct cursor *data)
{
	replace_text(&description->metadata->kernel_release, take_text(data));
}

static void set_writer(struct metadata *metadata, const char *program, const char *version)
{
	/* Where it names a program already, this is a copy of another tool's recording. */
	bool is_whole = starts_with(version, "tpprof") || starts_with(version, "simpleperf");

	free(metadata->writer);
	metadata->writer = is_whole ? mem_strdup(version) : mem_printf("%s %s", program, version);
}

static void read_version(struct description *description, struct cursor *data)
{
	char *version = NULL;

	replace_text(&version, take_text(data));
	if (version)
		set_writer(description->metadata, "perf", version);
	free(version);
}

static void read_arch(struct description *description, struct cursor *data)
{
	replace_text(&description->metadata->arch, take_text(data));
}

/* Versions of perf disagree on which of the two comes first. */
static void read_cpu_counts(struct description *description, struct cursor *data)
{
	u32 first = cursor_u32(data), second = cursor_u32(data);

	description->metadata->cpus_possible = MAX(first, second);
	description->metadata->cpus_online = MIN(first, second);
}

static void read_cpu_model(struct description *description, struct cursor *data)
{
	replace_text(&description->metadata->cpu_model, take_text(data));
}

static void read_cpu_id(struct description *description, struct cursor *data)
{
	replace_text(&description->metadata->cpu_id, take_text(data));
}

static void read_memory(struct description *description, struct cursor *data)
{
	description->metadata->memory_kib = cursor_u64(data);
}

static void read_command_line(struct description *description, struct cursor *data)
{
	for (u32 count = cursor_u32(data); count && !data->overrun; count--) {
		struct cursor word = take_text(data);

		if (!word.overrun)
			describe_argument(description, word);
	}
}

static void keep_event_descs(struct description *description, struct cursor *data)
{
	description->event_descs.size = 0;
	out_bytes(&description->event_descs, data->at, data->left);
}

static void keep_group_descs(struct description *description, struct cursor *data)
{
	description->group_descs.size = 0;
	out_bytes(&description->group_descs, data->at, data->left);
}

static void read_pmus(struct description *description, struct cursor *data)
{
	for (u32 count = cursor_u32(data); count && !data->overrun; count--) {
		u32 type = cursor_u32(data);
		struct cursor name = take_text(data);

		if (!name.overrun)
			describe_pmu(description, type, name);
	}
}

static void read_clock(struct description *description, struct cursor *data)
{
	u32 version = cursor_u32(data);

	if (version != 1)
		return;
	cursor_u32(data); /* which clock */
	description->metadata->clock_realtime = cursor_u64(data);
	description->metadata->clock_sample = cursor_u64(data);
}

/* Lines of "name,type,config". */
static void read_event_types(struct description *description, const char *text)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		const char *config = memrchr(text, ',', length);
		const char *type = config ? memrchr(text, ',', (size_t)(config - text)) : NULL;

		if (type)
			describe_name_hint(description, (u32)strtoul(type + 1, NULL, 10),
					   strtoull(config + 1, NULL, 10),
					   cursor_over(text, (size_t)(type - text)));
		text += length + !!text[length];
	}
}

static void read_meta_info(struct description *description, struct cursor *data)
{
	while (data->left) {
		const char *key = cursor_string(data), *value = cursor_string(data);

		if (!strcmp(key, "event_type_info"))
			read_event_types(description, value);
		else if (!strcmp(key, "simpleperf_version"))
			set_writer(description->metadata, "simpleperf", value);
	}
}

static feature_reader *const readers[FEATURE_BITS] = {
	[FEATURE_TRACING_DATA] = read_tracing_data,
	[FEATURE_BUILD_ID] = read_build_ids,
	[FEATURE_HOSTNAME] = read_hostname,
	[FEATURE_OSRELEASE] = read_release,
	[FEATURE_VERSION] = read_version,
	[FEATURE_ARCH] = read_arch,
	[FEATURE_NRCPUS] = read_cpu_counts,
	[FEATURE_CPUDESC] = read_cpu_model,
	[FEATURE_CPUID] = read_cpu_id,
	[FEATURE_TOTAL_MEM] = read_memory,
	[FEATURE_CMDLINE] = read_command_line,
	[FEATURE_EVENT_DESC] = keep_event_descs,
	[FEATURE_PMU_MAPPINGS] = read_pmus,
	[FEATURE_GROUP_DESC] = keep_group_descs,
	[FEATURE_CLOCK_DATA] = read_clock,
	[FEATURE_SIMPLEPERF_META_INFO] = read_meta_info,
};

bool feature_is_read(unsigned feature)
{
	return feature < FEATURE_BITS && readers[feature];
}

void describe_feature(struct description *description, unsigned feature, struct cursor data)
{
	if (!feature_is_read(feature)) {
		description->unknown_features += feature >= FEATURE_FIRST_UNKNOWN;
		return;
	}
	if (!data.left)
		return;
	readers[feature](description, &data);
	description->damaged_parts += data.overrun;
}

static struct cursor cursor_over_kept(const struct description *description,
				      const struct outbuf *kept)
{
	return (struct cursor){ (const u8 *)kept->data, kept->size, .swap = description->swap };
}

/* Compares the part that every attr has, but for its size. */
static bool repeats_attr(struct cursor bytes, const struct perf_event_attr *attr)
{
	struct perf_event_attr repeated = { 0 };

	memcpy(&repeated, bytes.at, MIN(bytes.left, PERF_ATTR_SIZE_VER0));
	if (bytes.swap)
		attr_swap(&repeated);
	repeated.size = attr->size;
	return !memcmp(&repeated, attr, PERF_ATTR_SIZE_VER0);
}

static void apply_event_descs(struct description *description)
{
	struct cursor data = cursor_over_kept(description, &description->event_descs);
	u32 count = cursor_u32(&data), attr_size = cursor_u32(&data);

	if (description->event_descs.size && !count)
		description->damaged_parts = 1;
	for (u32 i = 0; i < count && i < description->metadata->events.count; i++) {
		struct event_desc *event = description->metadata->events.items[i];
		struct cursor attr, name, ids;
		u64 id_count;

		attr = cursor_part(&data, attr_size);
		id_count = cursor_u32(&data);
		name = take_text(&data);
		ids = cursor_part(&data, id_count * sizeof(u64));
		if (data.overrun) {
			description->damaged_parts++;
			return;
		}
		if (description->attrs_are_repeated && !repeats_attr(attr, &event->attr))
			description->damaged_parts = 1;
		if (!event->name)
			replace_text(&event->name, name);
		if (!event->ids.count)
			describe_ids(description, event, ids);
	}
}

static void apply_group_descs(struct description *description)
{
	struct cursor data = cursor_over_kept(description, &description->group_descs);
	struct metadata *metadata = description->metadata;
	u64 next = 0;

	for (u32 count = cursor_u32(&data); count && !data.overrun; count--) {
		u64 leader, end;

		take_text(&data);
		leader = cursor_u32(&data);
		end = leader + cursor_u32(&data);
		if (leader < next || end > metadata->events.count)
			return;
		for (next = leader; next < end; next++)
			metadata->events.items[next]->leader = (u32)leader;
	}
}

static u8 long_size_of(const char *arch)
{
	return strstr(arch, "64") || !strcmp(arch, "s390x") || !strcmp(arch, "alpha") ? 8 : 4;
}

void description_finish(struct description *description)
{
	struct metadata *metadata = description->metadata;

	apply_event_descs(description);
	apply_group_descs(description);
	name_events(description);
	if (metadata->long_size != 4 && metadata->long_size != 8)
		metadata->long_size = metadata->arch ? long_size_of(metadata->arch) : 0;
}
