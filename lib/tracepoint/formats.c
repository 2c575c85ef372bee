/* The formats of one recording, each parsed when it is first asked for. */
#include "parsed_format.h"

struct format_entry {
	const char *system, *text;
	struct format *format;
	bool tried;
};

struct formats {
	const struct metadata *metadata;
	struct notices *notices;
	size_t indexed;     /* how many of the metadata's formats are in @entries */
	struct map entries; /* by id */
	struct map strings;
	struct arena arena;
};

/* Reads lines of the form: 0xffffffff82825f24 : "text" */
static void index_strings(struct formats *formats, const char *line)
{
	for (; *line; line += strcspn(line, "\n"), line += !!*line) {
		size_t length = strcspn(line, "\n");
		const char *open = memchr(line, '"', length);
		const char *close = memrchr(line, '"', length);

		if (open && close > open)
			map_insert(&formats->strings, strtoull(line, NULL, 16))->pointer =
				arena_copy(&formats->arena, open + 1, close - open - 1);
	}
}

struct formats *formats_new(const struct metadata *metadata, struct notices *notices)
{
	struct formats *formats = mem_new(struct formats);

	formats->metadata = metadata;
	formats->notices = notices;
	if (metadata->printk_formats)
		index_strings(formats, metadata->printk_formats);
	return formats;
}

void formats_free(struct formats *formats)
{
	if (!formats)
		return;
	map_for_each(slot, &formats->entries)
		format_free(((struct format_entry *)slot->pointer)->format);
	map_release(&formats->entries);
	map_release(&formats->strings);
	arena_release(&formats->arena);
	free(formats);
}

static void index_formats(struct formats *formats)
{
	while (formats->indexed < formats->metadata->formats.count) {
		const struct format_text *source =
			&formats->metadata->formats.items[formats->indexed++];
		struct format_entry *entry;
		u32 id;

		if (!format_text_id(source->text, &id) || map_find(&formats->entries, id))
			continue;
		entry = arena_new(&formats->arena, struct format_entry);
		entry->system = source->system;
		entry->text = source->text;
		map_insert(&formats->entries, id)->pointer = entry;
	}
}

static void parse_entry(struct formats *formats, struct format_entry *entry)
{
	u8 long_size = formats->metadata->long_size;
	struct kernel_traits kernel = {
		.big_endian = formats->metadata->big_endian,
		.long_size = long_size == 4 ? 4 : 8,
		.strings = &formats->strings,
	};
	struct error *error = format_parse_for(&kernel, entry->system, entry->text, &entry->format);

	notices_add_error(formats->notices, error_remedy(error, "its fields are not available"));
	entry->tried = true;
}

const struct format *formats_get(struct formats *formats, u64 id)
{
	struct format_entry *entry;

	index_formats(formats);
	entry = map_get(&formats->entries, id);
	if (entry && !entry->tried)
		parse_entry(formats, entry);
	return entry ? entry->format : NULL;
}

const struct format *formats_of_event(struct formats *formats, const struct event_desc *event)
{
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	return formats_get(formats, event->attr.config);
}
