/* Writes folded stacks. */
#include "tpprof/export/folded.h"

#include "tpprof/base/escape.h"
#include "tpprof/base/intern.h"

struct folded_line {
	u64 weight;
	u32 id;
};

struct folder {
	struct intern_table names; /* as they are written */
	struct intern_table paths; /* of names */
	struct map name_ids;       /* by the address of the plain name */
	VEC(struct folded_line) lines;
	VEC(u32) path;
	struct outbuf text;
};

static void append_name(struct folder *folder, const char *name)
{
	struct map_slot *known = map_find(&folder->name_ids, (uintptr_t)name);
	struct outbuf *text = &folder->text;

	if (!known) {
		text->size = 0;
		out_text(text, *name ? name : "[unnamed]");
		for (char *c = text->data; c < text->data + text->size; c++)
			*c = *c == ';' ? ':' : *c;
		known = map_insert(&folder->name_ids, (uintptr_t)name);
		known->number = intern(&folder->names, text->data, text->size);
	}
	vec_push(&folder->path, (u32)known->number);
}

static void add_member(struct folder *folder, struct stacks *stacks,
		       const struct slice_entry *member)
{
	struct id_list frames = stack_frames(stacks, member->entry->key.stack);
	u32 id;

	folder->path.count = 0;
	append_name(folder, member->entry->key.comm);
	for (u32 i = frames.count; i-- > 0;)
		append_name(folder, frame_function(stacks, frames.ids[i])->name);
	id = intern(&folder->paths, folder->path.items, folder->path.count * sizeof(u32));
	if (id == folder->lines.count)
		vec_push(&folder->lines, (struct folded_line){ 0, id });
	folder->lines.items[id].weight += member->weight;
}

static int compare_lines(const void *left, const void *right)
{
	const struct folded_line *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->id, b->id);
}

static void write_line(const struct folder *folder, const struct folded_line *line,
		       struct outbuf *out)
{
	const u32 *path = intern_data(&folder->paths, line->id);
	size_t length = intern_size(&folder->paths, line->id) / sizeof(u32);

	for (size_t i = 0; i < length; i++) {
		out_bytes(out, intern_data(&folder->names, path[i]),
			  intern_size(&folder->names, path[i]));
		out_char(out, i + 1 < length ? ';' : ' ');
	}
	out_u64(out, line->weight);
	out_char(out, '\n');
}

void folded_write(const struct slice *slice, struct outbuf *out)
{
	struct folder folder = { 0 };

	vec_for_each(member, &slice->members)
		if (member->weight)
			add_member(&folder, slice->stacks, member);
	vec_sort(&folder.lines, compare_lines);
	vec_for_each(line, &folder.lines)
		write_line(&folder, line, out);
	intern_release(&folder.names);
	intern_release(&folder.paths);
	map_release(&folder.name_ids);
	vec_release(&folder.lines);
	vec_release(&folder.path);
	out_release(&folder.text);
}
