/* The one door through which a file's bytes enter the metadata. */
#include "lib/datafile/description.h"

#include "lib/datafile/layout.h"
#include "lib/datafile/swap.h"
#include "tpprof/base/units.h"

#define NAME_SIZE_MAX 1024

void refuse_size(struct description *description, const char *what, u64 size, u64 limit)
{
	if (description->error)
		return;
	description->error =
		error_remedy(error_new("it has %s %s, and the limit is %s", format_count(size).text,
				       what, format_count(limit).text),
			     "if the file is not damaged, record less at a time");
}

static bool has_room(struct description *description, const char *what, size_t count, u64 limit)
{
	if (count >= limit)
		refuse_size(description, what, count + 1, limit);
	return count < limit;
}

static char *copy_text(struct cursor text)
{
	return mem_strndup(text.left ? (const char *)text.at : "",
			   text.left ? strnlen((const char *)text.at, text.left) : 0);
}

void replace_text(char **string, struct cursor text)
{
	if (!text.left || !*text.at)
		return;
	free(*string);
	*string = copy_text(text);
}

struct event_desc *describe_event(struct description *description, struct cursor attr)
{
	struct perf_event_attr known = { 0 };
	size_t size = MIN(attr.left, KNOWN_ATTR_SIZE), tail = size;

	if (size < PERF_ATTR_SIZE_VER0) {
		description->damaged_parts++;
		return NULL;
	}
	if (!has_room(description, "or more events", description->metadata->events.count,
		      EVENTS_MAX))
		return NULL;
	memcpy(&known, attr.at, size);
	if (description->swap)
		attr_swap(&known);
	known.size = (u32)size;
	while (tail < attr.left && !attr.at[tail])
		tail++;
	description->unknown_attr_tails += tail < attr.left;
	return metadata_add_event(description->metadata, NULL, &known);
}

void describe_id(struct description *description, struct event_desc *event, u64 id)
{
	if (has_room(description, "or more event ids", description->id_count++, IDS_MAX))
		metadata_add_id(description->metadata, event, id);
}

void describe_ids(struct description *description, struct event_desc *event, struct cursor ids)
{
	u64 total = description->id_count + ids.left / sizeof(u64);

	if (total > IDS_MAX)
		refuse_size(description, "or more event ids", total, IDS_MAX);
	while (ids.left >= sizeof(u64) && total <= IDS_MAX)
		describe_id(description, event, cursor_u64(&ids));
}

void describe_format(struct description *description, const char *system, struct cursor text)
{
	struct metadata *metadata = description->metadata;
	size_t system_size = strnlen(system, NAME_SIZE_MAX);

	if (text.left && memchr(text.at, '\0', text.left - 1))
		description->damaged_parts = 1;
	description->format_bytes += system_size + text.left;
	if (has_room(description, "or more formats", metadata->formats.count, LIST_LENGTH_MAX) &&
	    has_room(description, "or more bytes of formats", description->format_bytes,
		     SECTION_SIZE_MAX))
		vec_push(&metadata->formats,
			 (struct format_text){ mem_strndup(system, system_size), copy_text(text) });
}

void describe_build_id(struct description *description, const char *path, struct build_id id,
		       bool kernel)
{
	struct metadata *metadata = description->metadata;

	if (has_room(description, "or more build ids", metadata->build_ids.count, LIST_LENGTH_MAX))
		vec_push(&metadata->build_ids,
			 (struct listed_build_id){ mem_strdup(path), id, kernel });
}

void describe_pmu(struct description *description, u32 type, struct cursor name)
{
	struct metadata *metadata = description->metadata;

	if (has_room(description, "or more PMUs", metadata->pmus.count, LIST_LENGTH_MAX))
		vec_push(&metadata->pmus, (struct pmu_name){ type, copy_text(name) });
}

/* A command line is only shown, so one that is too long is cut and marked, not refused. */
void describe_argument(struct description *description, struct cursor word)
{
	struct metadata *metadata = description->metadata;
	size_t count = metadata->command_line.count;

	if (count <= LIST_LENGTH_MAX)
		vec_push(&metadata->command_line,
			 count < LIST_LENGTH_MAX ? copy_text(word) : mem_strdup("..."));
}

void describe_name_hint(struct description *description, u32 type, u64 config, struct cursor name)
{
	struct map_slot *slot;
	char *hint;

	if (description->name_hints.count >= EVENTS_MAX)
		return;
	slot = map_insert(&description->name_hints, event_key(type, config));
	hint = slot->pointer;
	name.left = MIN(name.left, NAME_SIZE_MAX);
	replace_text(&hint, name);
	slot->pointer = hint;
}

const char *name_hint_for(const struct description *description, const struct perf_event_attr *attr)
{
	return map_get(&description->name_hints, event_key(attr->type, attr->config));
}

void description_release(struct description *description)
{
	map_for_each(slot, &description->name_hints)
		free(slot->pointer);
	map_release(&description->name_hints);
	out_release(&description->event_descs);
	out_release(&description->group_descs);
	out_release(&description->split);
}
