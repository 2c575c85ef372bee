/* Reads and writes tracing data, whose integers are in the byte order that it states itself. */
#include "lib/datafile/tracing_data.h"

#include "lib/datafile/layout.h"
#include "tpprof/base/words.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
#define TRACING_MAGIC_SIZE (sizeof(TRACING_MAGIC) - 1)
#define TRACING_PAGE_SIZE 4096

void formats_by_id(const struct metadata *metadata, struct map *formats)
{
	vec_for_each(format, &metadata->formats) {
		const char *id = strstr(format->text, "\nID:");

		if (id)
			map_insert(formats, strtoull(id + strlen("\nID:"), NULL, 10))->pointer =
				format;
	}
}

char *format_event_name(const struct format_text *format)
{
	const char *name = skip_prefix(format->text, "name: ");

	if (!name)
		return NULL;
	return mem_printf("%s:%.*s", format->system, (int)MIN(strcspn(name, "\n"), KIB), name);
}

static void write_u32(struct outbuf *out, size_t value, bool swap)
{
	put_u32(out, swap ? __builtin_bswap32((u32)value) : (u32)value);
}

static void write_file(struct outbuf *out, const char *text, bool swap)
{
	put_u64(out, swap ? __builtin_bswap64(strlen(text)) : strlen(text));
	out_str(out, text);
}

/* perf refuses a tracepoint without a format, so one that is not known gets an empty one. */
static struct format_text empty_format(const struct event_desc *event)
{
	const char *name = event->name ?: "", *colon = strchr(name, ':');
	struct format_text format;
	char *word = mem_strdup(colon && colon[1] ? colon + 1 : "unknown");

	for (char *c = word; *c; c++)
		if (!(*c >= '0' && *c <= '9') && !((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z'))
			*c = '_';
	format.system = colon ? mem_strndup(name, (size_t)(colon - name)) : mem_strdup("unknown");
	format.text =
		mem_printf("name: %s\nID: %llu\nformat:\n"
			   "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			   "\n\nprint fmt: \"\"\n",
			   word, event->attr.config);
	free(word);
	return format;
}

/* Each format as a system of its own, which saves sorting them. Returns their number. */
static size_t write_systems(struct outbuf *out, const struct metadata *metadata, bool swap)
{
	struct metadata *missing = metadata_new();
	const struct metadata *both[] = { metadata, missing };
	struct map known = { 0 };
	size_t count;

	formats_by_id(metadata, &known);
	vec_for_each(event, &metadata->events) {
		if ((*event)->attr.type != PERF_TYPE_TRACEPOINT ||
		    map_find(&known, (*event)->attr.config))
			continue;
		map_insert(&known, (*event)->attr.config);
		vec_push(&missing->formats, empty_format(*event));
	}
	count = metadata->formats.count + missing->formats.count;
	write_u32(out, count, swap);
	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		vec_for_each(format, &both[i]->formats) {
			put_string(out, format->system);
			write_u32(out, 1, swap);
			write_file(out, format->text, swap);
		}
	}
	map_release(&known);
	metadata_free(missing);
	return count;
}

bool tracing_data_write(struct outbuf *out, const struct metadata *metadata)
{
	const char *printk_formats = metadata->printk_formats ?: "";
	bool swap = metadata->big_endian != HOST_IS_BIG_ENDIAN;
	unsigned long_size = metadata->long_size ?: sizeof(long);
	size_t count;
	/* Its readers take the size of a long from here. */
	char *page = mem_printf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				"\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
				"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				"\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:1;\n",
				long_size, 8 + long_size, TRACING_PAGE_SIZE - 8 - long_size);

	out_str(out, TRACING_MAGIC);
	put_string(out, "0.6");
	out_char(out, metadata->big_endian);
	out_char(out, (char)long_size);
	write_u32(out, TRACING_PAGE_SIZE, swap);
	put_string(out, "header_page");
	write_file(out, page, swap);
	put_string(out, "header_event");
	write_file(out, "", swap);
	write_u32(out, 0, swap); /* ftrace's own formats */
	count = write_systems(out, metadata, swap);
	write_u32(out, 0, swap); /* kallsyms */
	write_u32(out, strlen(printk_formats), swap);
	out_str(out, printk_formats);
	write_file(out, "", swap); /* saved command lines */
	free(page);
	return count;
}

static void read_formats(struct description *description, const char *system, struct cursor *data)
{
	for (u32 count = cursor_u32(data); count && !data->overrun; count--) {
		struct cursor text = cursor_part(data, cursor_u64(data));

		if (text.left)
			describe_format(description, system, text);
	}
}

bool tracing_data_read(struct description *description, struct cursor data)
{
	const void *magic = cursor_bytes(&data, TRACING_MAGIC_SIZE);
	struct metadata *metadata = description->metadata;
	struct cursor printk_formats;
	u8 long_size;

	if (!magic || memcmp(magic, TRACING_MAGIC, TRACING_MAGIC_SIZE) != 0)
		return false;
	cursor_string(&data); /* the version */
	metadata->big_endian = cursor_u8(&data);
	data.swap = metadata->big_endian != HOST_IS_BIG_ENDIAN;
	long_size = cursor_u8(&data);
	cursor_u32(&data); /* the page size */
	if (long_size == 4 || long_size == 8)
		metadata->long_size = long_size;
	for (int header = 0; header < 2; header++) {
		cursor_string(&data);
		cursor_bytes(&data, cursor_u64(&data));
	}
	read_formats(description, "ftrace", &data);
	for (u32 count = cursor_u32(&data); count && !data.overrun; count--) {
		const char *system = cursor_string(&data);

		read_formats(description, system, &data);
	}
	cursor_bytes(&data, cursor_u32(&data)); /* kallsyms */
	printk_formats = cursor_part(&data, cursor_u32(&data));
	replace_text(&metadata->printk_formats, printk_formats);
	return !data.overrun;
}
