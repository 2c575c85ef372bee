/*
 * A row is a group and a site: the values of the keys that belong to the whole entry, and of those
 * that belong to one frame.
 */
#include "tpprof/profile/rows.h"

#include "tpprof/base/intern.h"

/* Where a frame last counted, which saves most look-ups. */
struct recent_row {
	u32 group; /* plus 1 */
	u32 row;
};

struct rows_index {
	const struct slice *slice;
	bool children, names_alone, by_frame, by_sym, by_place;
	struct intern_table groups, sites;
	VEC(u32) site_of_frame;             /* plus 1 */
	struct map row_ids;                 /* by group and site, plus 1 */
	VEC(u32) last_member;               /* by row id: the latest to be counted, plus 1 */
	VEC(struct recent_row) recent_rows; /* by frame */
	struct arena values;
	bool has_key_of_stack, has_recent_group;
	struct hist_key
		recent_key; /* of the latest entry, without its stack if no key reads that */
	u32 recent_group;

	/* Made on first use: the members of row N are from starts[N] up to starts[N + 1]. */
	size_t *starts;
	u32 *members;
};

typedef void visit_fn(struct rows *rows, u32 row, u32 member, bool is_leaf);

static u32 look_up_group(struct rows *rows, const struct hist_entry *entry)
{
	struct datum values[KEYS_MAX];
	u32 count = 0;

	/* Equal texts of a profile are equal pointers. */
	for (u32 i = 0; i < rows->keys.count; i++)
		if (!key_is_of_frame(&rows->keys.items[i]))
			values[count++] = profile_value(rows->index->slice->profile, entry,
							&rows->keys.items[i]);
	return count ? intern(&rows->index->groups, values, count * sizeof(*values)) : 0;
}

/* Neighbouring entries mostly differ in their stacks alone. */
static u32 group_of(struct rows *rows, const struct hist_entry *entry)
{
	struct rows_index *index = rows->index;
	struct hist_key key = entry->key;

	key.stack = index->has_key_of_stack ? key.stack : STACK_EMPTY;
	if (!index->has_recent_group || memcmp(&key, &index->recent_key, sizeof(key))) {
		index->recent_key = key;
		index->recent_group = look_up_group(rows, entry);
		index->has_recent_group = true;
	}
	return index->recent_group;
}

static u32 new_site(struct rows *rows, u32 frame)
{
	struct rows_index *index = rows->index;
	const char *file = stacks_frame(index->slice->stacks, frame)->file;
	struct datum values[KEYS_MAX];
	u32 count = 0;

	for (const struct key *key = rows->keys.items; key < rows->keys.items + rows->keys.count;
	     key++) {
		struct datum *value = &values[count];

		if (!key_is_of_frame(key))
			continue;
		*value = profile_frame_value(index->slice->profile, frame, key);
		if (index->names_alone)
			value->number = 0;
		/* Source files of one name in two directories stay apart. */
		if (key->def->details & DETAIL_LINES && file)
			value->number = intern(&index->sites, file, strlen(file));
		count++;
	}
	return intern(&index->sites, values, count * sizeof(*values));
}

static u32 site_of(struct rows *rows, u32 frame)
{
	struct rows_index *index = rows->index;

	if (unlikely(frame >= index->site_of_frame.count))
		vec_resize(&index->site_of_frame, stacks_frame_count(index->slice->stacks));
	if (unlikely(!index->site_of_frame.items[frame]))
		index->site_of_frame.items[frame] = new_site(rows, frame) + 1;
	return index->site_of_frame.items[frame] - 1;
}

static void add_row(struct rows *rows, const struct hist_entry *entry, u32 frame)
{
	struct rows_index *index = rows->index;
	struct stacks *stacks = index->slice->stacks;
	struct datum *values = arena_alloc(&index->values, rows->keys.count * sizeof(*values));
	struct row row = {
		.values = values,
		.function = index->by_sym ? stacks_frame(stacks, frame)->function : NO_FUNCTION,
		.example = entry,
		.id = (u32)rows->count,
	};

	for (u32 i = 0; i < rows->keys.count; i++) {
		const struct key *key = &rows->keys.items[i];

		values[i] = key_is_of_frame(key)
				    ? profile_frame_value(index->slice->profile, frame, key)
				    : profile_value(index->slice->profile, entry, key);
	}
	vec_push(rows, row);
	vec_push(&index->last_member, 0);
}

static u32 find_row(struct rows *rows, const struct hist_entry *entry, u32 group, u32 frame)
{
	struct rows_index *index = rows->index;
	u64 key = (u64)group << 32 | (index->by_frame ? site_of(rows, frame) : 0);
	struct map_slot *slot = map_insert(&index->row_ids, key);

	if (!slot->number) {
		slot->number = rows->count + 1;
		add_row(rows, entry, frame);
	}
	if (frame >= index->recent_rows.count)
		vec_resize(&index->recent_rows, (size_t)frame + 1);
	index->recent_rows.items[frame] = (struct recent_row){ group + 1, (u32)slot->number - 1 };
	return (u32)slot->number - 1;
}

/* Calls @visit once for each row that a member counts in, making the row if it is new. */
static inline void visit_member(struct rows *rows, u32 member, visit_fn *visit)
{
	struct rows_index *index = rows->index;
	const struct hist_entry *entry = index->slice->members.items[member].entry;
	u32 group = group_of(rows, entry);
	bool by_frame = index->by_frame;
	u32 leaf = 0;
	struct id_list frames = { &leaf, 1 };

	if (by_frame && index->children)
		frames = stack_shown_frames(index->slice->stacks, entry->key.stack);
	else if (by_frame)
		leaf = stack_shown_leaf(index->slice->stacks, entry->key.stack);
	for (u32 i = 0; i < frames.count; i++) {
		u32 frame = frames.ids[i];
		bool known = frame < index->recent_rows.count &&
			     index->recent_rows.items[frame].group == group + 1;
		u32 row = known ? index->recent_rows.items[frame].row
				: find_row(rows, entry, group, frame);

		if (index->last_member.items[row] != member + 1)
			visit(rows, row, member, i == 0);
		index->last_member.items[row] = member + 1;
	}
}

static inline void visit_all(struct rows *rows, visit_fn *visit)
{
	vec_for_each(last, &rows->index->last_member)
		*last = 0;
	for (u32 i = 0; i < rows->index->slice->members.count; i++)
		visit_member(rows, i, visit);
}

static void count_member(struct rows *rows, u32 id, u32 index, bool is_leaf)
{
	const struct slice_entry *member = &rows->index->slice->members.items[index];
	struct row *row = &rows->items[id];

	row->total += member->weight;
	row->total_count += member->count;
	row->self += is_leaf ? member->weight : 0;
	row->self_count += is_leaf ? member->count : 0;
	row->member_count++;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	/* Rows are made from the innermost frame outwards, and a caller goes before its callee. */
	return COMPARE(b->total, a->total)
		       ?: COMPARE(b->total_count, a->total_count)
		       ?: COMPARE(a->self, b->self) ?: a->self ? COMPARE(a->id, b->id)
							       : COMPARE(b->id, a->id);
}

static struct rows *group_rows(const struct slice *slice, const struct key_list *keys,
			       bool children, bool names_alone)
{
	struct rows_index *index = mem_new(struct rows_index);
	struct rows *rows = mem_new(struct rows);

	rows->keys = *keys;
	rows->index = index;
	index->slice = slice;
	index->children = children;
	index->names_alone = names_alone;
	for (u32 i = 0; i < keys->count; i++) {
		index->by_frame |= key_is_of_frame(&keys->items[i]);
		index->has_key_of_stack |= keys->items[i].def->storage == KEY_OF_STACK;
		index->by_sym |= key_is(&keys->items[i], "sym");
		index->by_place |= keys->items[i].def->details;
	}
	visit_all(rows, count_member);
	vec_sort(rows, compare_rows);
	return rows;
}

struct rows *rows_new(const struct slice *slice, const struct key_list *keys, bool children)
{
	return group_rows(slice, keys, children, false);
}

struct rows *rows_by_name(const struct slice *slice, const struct key_list *keys, bool children)
{
	return group_rows(slice, keys, children, true);
}

void rows_free(struct rows *rows)
{
	struct rows_index *index = rows ? rows->index : NULL;

	if (!rows)
		return;
	intern_release(&index->groups);
	intern_release(&index->sites);
	vec_release(&index->site_of_frame);
	map_release(&index->row_ids);
	vec_release(&index->last_member);
	vec_release(&index->recent_rows);
	arena_release(&index->values);
	free(index->starts);
	free(index->members);
	free(index);
	vec_release(rows);
	free(rows);
}

static void list_member(struct rows *rows, u32 id, u32 member, UNUSED bool is_leaf)
{
	rows->index->members[rows->index->starts[id + 1]++] = member;
}

static void list_members(struct rows *rows)
{
	struct rows_index *index = rows->index;

	/* Each start is one place late, and filling its row moves it up to be the next one's. */
	index->starts = mem_array(rows->count + 2, sizeof(*index->starts));
	vec_for_each(row, rows)
		index->starts[row->id + 2] = row->member_count;
	for (size_t i = 2; i < rows->count + 2; i++)
		index->starts[i] += index->starts[i - 1];
	index->members = mem_array(index->starts[rows->count + 1], sizeof(*index->members));
	visit_all(rows, list_member);
}

/* The stacks of such a row are found sooner by looking at all than by annotation every row's. */
static bool is_common_function(const struct rows *rows, const struct row *row)
{
	const struct rows_index *index = rows->index;

	return index->by_sym && index->children && !index->by_place &&
	       !intern_count(&index->groups) && row->member_count > index->slice->members.count / 2;
}

struct tree *rows_tree(const struct rows *rows, const struct row *row,
		       enum tree_direction direction)
{
	struct rows_index *index = rows->index;
	bool rooted = index->by_sym && (index->children || direction == TOWARDS_CALLERS);
	struct tree *tree;

	if (is_common_function(rows, row))
		return tree_of_function(index->slice, row->function, direction);
	tree = tree_new(index->slice->stacks, rooted ? row->function : NO_FUNCTION, direction);
	if (!index->starts)
		list_members((struct rows *)rows);
	for (size_t i = index->starts[row->id]; i < index->starts[row->id + 1]; i++)
		(rooted ? tree_add_from_root
			: tree_add_whole)(tree, &index->slice->members.items[index->members[i]]);
	return tree;
}
