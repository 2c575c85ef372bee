/* Joins the rows of two slices by the text of their keys. */
#include "tpprof/profile/diff.h"

#include <math.h>

#include "tpprof/profile/rows.h"

#define NO_COUNTERPART UINT32_MAX

static u32 find_counterpart(struct event_set events, const struct event *wanted)
{
	for (u32 i = 0; i < events.count; i++)
		if (events.items[i].type == wanted->type &&
		    (wanted->type->has_results || !strcmp(events.items[i].name, wanted->name)))
			return i;
	return NO_COUNTERPART;
}

/* For the caller to free. */
static char *unmatched_names(struct event_set events, struct event_set others)
{
	struct words names = { 0 };
	char *text;

	for (u32 i = 0; i < events.count; i++)
		if (find_counterpart(others, &events.items[i]) == NO_COUNTERPART)
			words_add(&names, events.items[i].name);
	text = words_join(&names, ", ");
	words_release(&names);
	return text;
}

struct error *diff_match_events(struct session *const sessions[SIDES], struct notices *notices,
				struct event_matches *matches)
{
	struct event_set old = session_events(sessions[SIDE_OLD]);
	struct event_set new = session_events(sessions[SIDE_NEW]);
	char *unmatched[SIDES] = { unmatched_names(old, new), unmatched_names(new, old) };
	struct error *error = NULL;

	for (u32 i = 0; i < new.count; i++) {
		u32 found = find_counterpart(old, &new.items[i]);

		if (found == NO_COUNTERPART)
			continue;
		vec_push(matches, (struct event_match){ { found, i } });
		if (strcmp(old.items[found].name, new.items[i].name))
			notices_add(notices,
				    "comparing %s with %s; -e narrows both to the same calls",
				    old.items[found].name, new.items[i].name);
	}
	if (!matches->count)
		error = error_remedy(
			error_new("no event in common: %s has %s, and %s has %s",
				  session_path(sessions[SIDE_OLD], 0), unmatched[SIDE_OLD],
				  session_path(sessions[SIDE_NEW], 0), unmatched[SIDE_NEW]),
			"record both with the same -e");
	for (enum side side = 0; side < SIDES; side++) {
		if (!error && *unmatched[side])
			notices_add(notices, "not compared, being only in %s: %s",
				    session_path(sessions[side], 0), unmatched[side]);
		free(unmatched[side]);
	}
	return error;
}

static const struct datum *copy_values(struct diff *diff, const struct datum *values)
{
	struct datum *copy = arena_copy(&diff->values, values, diff->keys.count * sizeof(*values));

	for (u32 i = 0; i < diff->keys.count; i++)
		if (copy[i].text)
			copy[i].text = arena_copy(&diff->values, copy[i].text, copy[i].size);
	return copy;
}

static struct diff_row *row_for(struct diff *diff, const struct datum *values, u32 stack,
				struct outbuf *scratch)
{
	u32 id;

	scratch->size = 0;
	out_bytes(scratch, &stack, sizeof(stack));
	for (u32 i = 0; i < diff->keys.count; i++) {
		size_t start = scratch->size, length;

		datum_write(&values[i], scratch);
		length = scratch->size - start;
		out_bytes(scratch, &length, sizeof(length));
	}
	id = intern(&diff->row_ids, scratch->data, scratch->size);
	if (id == diff->rows.count)
		vec_push(&diff->rows, (struct diff_row){ .values = copy_values(diff, values),
							 .stack = stack,
							 .arrival = id });
	return &diff->rows.items[id];
}

static void add_rows(struct diff *diff, const struct slice *slice, enum side side,
		     struct outbuf *scratch)
{
	struct rows *rows = rows_by_name(slice, &diff->keys, diff->grouping == DIFF_CHILDREN);

	vec_for_each(row, rows)
		amount_add(&row_for(diff, row->values, 0, scratch)->amount, side, row->total,
			   row->total_count);
	rows_free(rows);
}

static void add_stacks(struct diff *diff, const struct slice *slice, enum side side,
		       struct outbuf *scratch)
{
	static const struct stack_shape frames_alone = { .reversed = true };
	u32 *ids = mem_array(slice->members.count, sizeof(*ids));
	struct datum values[KEYS_MAX];

	named_stacks_add(&diff->stacks, slice, side, &frames_alone, ids);
	for (size_t i = 0; i < slice->members.count; i++) {
		const struct slice_entry *member = &slice->members.items[i];

		for (u32 key = 0; key < diff->keys.count; key++)
			values[key] = profile_value(slice->profile, member->entry,
						    &diff->keys.items[key]);
		amount_add(&row_for(diff, values, ids[i], scratch)->amount, side, member->weight,
			   member->count);
	}
	free(ids);
}

static int by_change(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	return COMPARE(amount_distance(&b->amount), amount_distance(&a->amount)) ?:
	       COMPARE(b->amount.weights[SIDE_NEW], a->amount.weights[SIDE_NEW]) ?:
	       COMPARE(a->arrival, b->arrival);
}

struct diff *diff_new(const struct key_list *keys, enum diff_grouping grouping)
{
	struct diff *diff = mem_new(struct diff);

	diff->keys = *keys;
	diff->grouping = grouping;
	return diff;
}

void diff_add(struct diff *diff, const struct slice *slice, enum side side)
{
	struct outbuf scratch = { 0 };

	amount_add(&diff->total, side, slice->weight, slice->count);
	if (diff->grouping == DIFF_STACKS)
		add_stacks(diff, slice, side, &scratch);
	else
		add_rows(diff, slice, side, &scratch);
	out_release(&scratch);
	if (side == SIDE_NEW) {
		intern_release(&diff->row_ids);
		vec_sort(&diff->rows, by_change);
	}
}

void diff_free(struct diff *diff)
{
	vec_release(&diff->rows);
	named_stacks_release(&diff->stacks);
	intern_release(&diff->row_ids);
	arena_release(&diff->values);
	free(diff);
}

u64 amount_distance(const struct amount *amount)
{
	u64 old = amount->weights[SIDE_OLD], new = amount->weights[SIDE_NEW];

	return MAX(old, new) - MIN(old, new);
}

double amount_growth(const struct amount *amount)
{
	double distance = (double)amount_distance(amount);

	if (!amount->weights[SIDE_OLD])
		return amount_grew(amount) ? INFINITY : 0;
	return 100 * distance / (double)amount->weights[SIDE_OLD] *
	       (amount->weights[SIDE_NEW] < amount->weights[SIDE_OLD] ? -1 : 1);
}
