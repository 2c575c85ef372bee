/* Turns the members of a slice into lists of names, and adds up the equal ones. */
#include "tpprof/profile/named_stacks.h"

#include "tpprof/syscall/syscalls.h"

struct naming {
	struct named_stacks *named;
	const struct slice *slice;
	const struct stack_shape *shape;
	VEC(u32) frame_names; /* by frame id: its name plus 1, or 0 if not yet looked up */
	VEC(u32) path;
	struct outbuf text; /* a name's kind in one byte, then its text */
};

static struct outbuf *begin_name(struct naming *naming, enum name_kind kind)
{
	naming->text.size = 0;
	out_char(&naming->text, (char)(naming->shape->folded ? NAME_USER : kind));
	return &naming->text;
}

static u32 end_name(struct naming *naming, const char *dso)
{
	struct named_stacks *named = naming->named;
	struct outbuf *text = &naming->text;
	const char *key;
	u32 id;

	for (size_t i = 1; naming->shape->folded && i < text->size; i++)
		text->data[i] = text->data[i] == ';' ? ':' : text->data[i];
	id = intern(&named->name_ids, text->data, text->size);
	key = intern_data(&named->name_ids, id);
	if (id == named->names.count)
		vec_push(&named->names,
			 (struct stack_name){ key + 1, dso, (enum name_kind)key[0] });
	else if (strcmp(named->names.items[id].dso, dso))
		named->names.items[id].dso = "";
	return id;
}

static enum name_kind kind_of(const struct function *function)
{
	if (function->unnamed || !strcmp(function->name, "[truncated]"))
		return NAME_UNKNOWN;
	return function->kind == FRAME_LABEL    ? NAME_WAIT
	       : function->kind == FRAME_KERNEL ? NAME_KERNEL
						: NAME_USER;
}

static u32 name_frame(struct naming *naming, u32 frame)
{
	const struct stacks *stacks = naming->slice->stacks;
	const struct function *function;

	if (frame >= naming->frame_names.count)
		vec_resize(&naming->frame_names, stacks_frame_count(stacks));
	if (!naming->frame_names.items[frame]) {
		function = frame_function(stacks, frame);
		out_str(begin_name(naming, kind_of(function)), function->name);
		naming->frame_names.items[frame] = end_name(naming, function->dso) + 1;
	}
	return naming->frame_names.items[frame] - 1;
}

static u32 name_value(struct naming *naming, const struct hist_entry *entry, const struct key *key)
{
	struct datum value = profile_value(naming->slice->profile, entry, key);
	struct outbuf *text = begin_name(naming, NAME_KEY);

	if (value.kind != DATUM_TEXT) {
		out_str(text, key->name);
		out_char(text, ' ');
	}
	datum_show(&value, text);
	return end_name(naming, "");
}

/* A wrapper's name does not tell which call it made, nor how that went. */
static u32 name_call(struct naming *naming, const struct hist_entry *entry)
{
	struct outbuf *text = begin_name(naming, entry->key.errnum ? NAME_FAILURE : NAME_CALL);

	out_char(text, '[');
	out_str(text, entry->key.syscall->name);
	if (entry->key.errnum) {
		struct datum value = datum_of_errno(entry->key.errnum);

		out_str(text, ": ");
		datum_write(&value, text);
	}
	out_char(text, ']');
	return end_name(naming, "");
}

static void reverse(u32 *ids, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		u32 id = ids[i];

		ids[i] = ids[count - 1 - i];
		ids[count - 1 - i] = id;
	}
}

static u32 name_entry(struct naming *naming, const struct hist_entry *entry, bool is_call)
{
	const struct key_list *keys = &naming->shape->keys;
	struct id_list frames = { 0 };
	size_t key_count;

	naming->path.count = 0;
	for (const struct key *key = keys->items; key < keys->items + keys->count; key++)
		if (!key_is(key, "sym"))
			vec_push(&naming->path, name_value(naming, entry, key));
	key_count = naming->path.count;

	if (is_call)
		vec_push(&naming->path, name_call(naming, entry));
	if (!is_call || entry->key.stack != STACK_EMPTY)
		frames = stack_shown_frames(naming->slice->stacks, entry->key.stack);
	for (u32 i = 0; i < frames.count; i++)
		vec_push(&naming->path, name_frame(naming, frames.ids[i]));
	if (!naming->shape->reversed)
		reverse(naming->path.items + key_count, naming->path.count - key_count);
	return intern(&naming->named->stack_ids, naming->path.items,
		      naming->path.count * sizeof(u32));
}

void named_stacks_add(struct named_stacks *stacks, const struct slice *slice, enum side side,
		      const struct stack_shape *shape, u32 *ids)
{
	bool of_calls = slice_event(slice)->type->has_results && !shape->folded;
	struct naming naming = { .named = stacks, .slice = slice, .shape = shape };

	vec_for_each(member, &slice->members) {
		const struct hist_entry *entry = member->entry;
		u32 id = name_entry(&naming, entry, of_calls && entry->key.syscall);

		vec_resize(&stacks->amounts, intern_count(&stacks->stack_ids));
		amount_add(&stacks->amounts.items[id], side, member->weight, member->count);
		if (ids)
			*ids++ = id;
	}
	vec_release(&naming.frame_names);
	vec_release(&naming.path);
	out_release(&naming.text);
}

struct id_list named_stack(const struct named_stacks *stacks, u32 id)
{
	return (struct id_list){ intern_data(&stacks->stack_ids, id),
				 (u32)(intern_size(&stacks->stack_ids, id) / sizeof(u32)) };
}

void named_stacks_release(struct named_stacks *stacks)
{
	vec_release(&stacks->names);
	vec_release(&stacks->amounts);
	intern_release(&stacks->name_ids);
	intern_release(&stacks->stack_ids);
}
