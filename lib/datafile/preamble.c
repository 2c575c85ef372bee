/* The preamble's codec: a list of entries, each a tag, a size and that many bytes. */
#include "lib/datafile/preamble.h"

#include "lib/datafile/hidden.h"

/* These numbers are part of the recording format. */
enum tag {
	TAG_DISTANCE = 1,
	TAG_EVENT,
	TAG_EVENT_FILTER, /* this and the next add to the latest event */
	TAG_EVENT_SYSCALLS,
	TAG_FORMAT,
	TAG_BUILD_ID,
	TAG_PMU,
	TAG_ARGUMENT,
	TAG_EVENT_FRAME_POINTERS, /* of the latest event too */
	TAG_EVENT_EXIT,           /* likewise */
	TAG_FIRST_STRING = 0x100, /* plus an index in string_members */
	TAG_FIRST_NUMBER = 0x200, /* plus an index in number_members */
};

/* A reader steps over an unknown tag, unless it has this bit. */
#define TAG_ESSENTIAL (1U << 31)

/* So is the order of these two tables: add only at their ends. */
static const size_t string_members[] = {
	offsetof(struct metadata, writer),         offsetof(struct metadata, hostname),
	offsetof(struct metadata, kernel_release), offsetof(struct metadata, arch),
	offsetof(struct metadata, boot_id),        offsetof(struct metadata, cpu_model),
	offsetof(struct metadata, cpu_id),         offsetof(struct metadata, printk_formats),
	offsetof(struct metadata, trigger),        offsetof(struct metadata, trigger_cause),
};

#define NUMBER(member)                                                                             \
	{                                                                                          \
		offsetof(struct metadata, member), sizeof(((struct metadata *)0)->member)          \
	}

static const struct number_member {
	size_t offset, size;
} number_members[] = {
	NUMBER(cpus_online),    NUMBER(cpus_possible),    NUMBER(memory_kib),
	NUMBER(long_size),      NUMBER(kernel_max_stack), NUMBER(unwind_max_stack),
	NUMBER(clock_realtime), NUMBER(clock_sample),     NUMBER(has_outsiders),
	NUMBER(trigger_tid),    NUMBER(trigger_time),     NUMBER(trigger_duration),
};

static u64 get_number(const struct metadata *metadata, const struct number_member *member)
{
	const u8 *at = (const u8 *)metadata + member->offset;

	return member->size == 1 ? *at : member->size == 4 ? load_u32(at) : load_u64(at);
}

static void set_number(struct metadata *metadata, const struct number_member *member, u64 value)
{
	void *at = (u8 *)metadata + member->offset;

	if (member->size == 1)
		*(u8 *)at = (u8)value;
	else if (member->size == 4)
		*(u32 *)at = (u32)value;
	else
		*(u64 *)at = value;
}

static size_t entry_begin(struct outbuf *out, u32 tag)
{
	put_u32(out, tag);
	put_u32(out, 0);
	return out->size;
}

static void entry_end(struct outbuf *out, size_t start)
{
	u32 size = (u32)(out->size - start);

	memcpy(out->data + start - sizeof(size), &size, sizeof(size));
}

static void write_string(struct outbuf *out, u32 tag, const char *text)
{
	size_t start;

	if (!text)
		return;
	start = entry_begin(out, tag);
	put_string(out, text);
	entry_end(out, start);
}

static void write_number(struct outbuf *out, u32 tag, u64 value)
{
	size_t start = entry_begin(out, tag);

	put_u64(out, value);
	entry_end(out, start);
}

static void write_event(struct outbuf *out, const struct event_desc *event)
{
	size_t start = entry_begin(out, TAG_EVENT);

	put_u32(out, event->role);
	put_u32(out, event->leader);
	put_u32(out, STORED_ATTR_SIZE);
	put_u32(out, (u32)event->ids.count);
	attr_write(out, &event->attr);
	out_bytes(out, event->ids.items, event->ids.count * sizeof(u64));
	put_string(out, event->name ?: "");
	entry_end(out, start);
	write_string(out, TAG_EVENT_FILTER, event->filter);
	write_string(out, TAG_EVENT_SYSCALLS, event->syscalls);
	if (event->exit)
		write_number(out, TAG_EVENT_EXIT, event->exit - 1);
	if (event->frame_pointers)
		entry_begin(out, TAG_EVENT_FRAME_POINTERS);
}

static void write_lists(struct outbuf *out, const struct metadata *metadata)
{
	size_t start;

	vec_for_each(event, &metadata->events)
		write_event(out, *event);
	vec_for_each(format, &metadata->formats) {
		start = entry_begin(out, TAG_FORMAT);
		put_string(out, format->system);
		put_string(out, format->text);
		entry_end(out, start);
	}
	vec_for_each(listed, &metadata->build_ids) {
		start = entry_begin(out, TAG_BUILD_ID);
		out_char(out, listed->kernel);
		out_char(out, (char)listed->id.size);
		out_bytes(out, listed->id.bytes, listed->id.size);
		put_string(out, listed->path);
		entry_end(out, start);
	}
	vec_for_each(pmu, &metadata->pmus) {
		start = entry_begin(out, TAG_PMU);
		put_u32(out, pmu->type);
		put_string(out, pmu->name);
		entry_end(out, start);
	}
	vec_for_each(word, &metadata->command_line)
		write_string(out, TAG_ARGUMENT, *word);
}

void preamble_write(struct outbuf *out, const struct metadata *metadata, u64 distance)
{
	struct preamble_head head = { .version = FORMAT_VERSION };
	size_t start = out->size, entries = start + sizeof(head);

	out_bytes(out, &head, sizeof(head));
	write_number(out, TAG_DISTANCE, distance);
	for (u32 i = 0; i < ARRAY_SIZE(string_members); i++)
		write_string(out, TAG_FIRST_STRING + i,
			     *(char *const *)((const u8 *)metadata + string_members[i]));
	for (u32 i = 0; i < ARRAY_SIZE(number_members); i++)
		write_number(out, TAG_FIRST_NUMBER + i, get_number(metadata, &number_members[i]));
	write_lists(out, metadata);
	/* Fewer than 8 bytes are too few for an entry. */
	out_repeat(out, '\0', (long)((start - out->size) % sizeof(u64)));

	memcpy(head.magic, PREAMBLE_MAGIC, sizeof(head.magic));
	head.size = (u32)(out->size - entries);
	head.checksum = checksum_of(out->data + entries, head.size, head.version);
	memcpy(out->data + start, &head, sizeof(head));
}

bool preamble_is_intact(const void *data, size_t size)
{
	struct preamble_head head;

	if (size < sizeof(head))
		return false;
	memcpy(&head, data, sizeof(head));
	return !memcmp(head.magic, PREAMBLE_MAGIC, sizeof(head.magic)) &&
	       head.size <= size - sizeof(head) &&
	       head.checksum ==
		       checksum_of((const u8 *)data + sizeof(head), head.size, head.version);
}

static void read_event(struct description *description, struct cursor *entry)
{
	u32 role = cursor_u32(entry), leader = cursor_u32(entry);
	u32 attr_size = cursor_u32(entry), id_count = cursor_u32(entry);
	struct event_desc *event = describe_event(description, cursor_part(entry, attr_size));
	const char *name;

	if (!event)
		return;
	describe_ids(description, event, cursor_part(entry, (u64)id_count * sizeof(u64)));
	name = cursor_string(entry);
	event->name = *name ? mem_strdup(name) : NULL;
	event->role = role <= ROLE_CONTEXT ? role : ROLE_PLAIN;
	event->leader = MIN(leader, event->index);
}

static void read_build_id(struct description *description, struct cursor *entry)
{
	bool kernel = cursor_u8(entry);
	struct cursor id = cursor_part(entry, cursor_u8(entry));
	const char *path = cursor_string(entry);

	if (!entry->overrun)
		describe_build_id(description, path, build_id_from(id.at, id.left), kernel);
}

static void read_string(char **string, struct cursor *entry)
{
	free(*string);
	*string = mem_strdup(cursor_string(entry));
}

/* False if the tag is unknown. An entry may be longer than what is read of it. */
static bool read_entry(struct description *description, u32 tag, struct cursor *entry)
{
	struct metadata *metadata = description->metadata;
	u32 string = tag - TAG_FIRST_STRING, number = tag - TAG_FIRST_NUMBER;

	if (string < ARRAY_SIZE(string_members)) {
		read_string((char **)((u8 *)metadata + string_members[string]), entry);
	} else if (number < ARRAY_SIZE(number_members)) {
		set_number(metadata, &number_members[number], cursor_u64(entry));
	} else if (tag == TAG_EVENT) {
		read_event(description, entry);
	} else if (tag == TAG_EVENT_FILTER && metadata->events.count) {
		read_string(&vec_last(&metadata->events)->filter, entry);
	} else if (tag == TAG_EVENT_SYSCALLS && metadata->events.count) {
		read_string(&vec_last(&metadata->events)->syscalls, entry);
	} else if (tag == TAG_EVENT_FRAME_POINTERS && metadata->events.count) {
		vec_last(&metadata->events)->frame_pointers = true;
	} else if (tag == TAG_EVENT_EXIT && metadata->events.count) {
		vec_last(&metadata->events)->exit = (u32)cursor_u64(entry) + 1;
	} else if (tag == TAG_FORMAT) {
		const char *system = cursor_string(entry);

		describe_format(description, system, *entry);
	} else if (tag == TAG_BUILD_ID) {
		read_build_id(description, entry);
	} else if (tag == TAG_PMU) {
		u32 type = cursor_u32(entry);

		describe_pmu(description, type, *entry);
	} else if (tag == TAG_ARGUMENT) {
		describe_argument(description, *entry);
	} else {
		return false;
	}
	return true;
}

static struct error *too_new(struct error *error)
{
	return error_remedy(error, "read it with a newer tpprof, or with perf");
}

struct error *preamble_read(struct description *description, const void *data, u64 *distance)
{
	struct preamble_head head;
	struct cursor entries;

	memcpy(&head, data, sizeof(head));
	if (head.version > FORMAT_VERSION)
		return too_new(error_new("it has format version %u, newer than this tpprof's %u",
					 head.version, FORMAT_VERSION));
	description->metadata->format_version = head.version;
	entries = cursor_over((const u8 *)data + sizeof(head), head.size);
	while (entries.left >= 2 * sizeof(u32)) {
		u32 tag = cursor_u32(&entries);
		struct cursor entry = cursor_part(&entries, cursor_u32(&entries));

		if (tag == TAG_DISTANCE)
			*distance = cursor_u64(&entry);
		else if (read_entry(description, tag, &entry))
			continue;
		else if (tag & TAG_ESSENTIAL)
			return too_new(
				error_new("it needs a newer part of the format (tag %#x)", tag));
		else
			description->unknown_features++;
	}
	return NULL;
}
