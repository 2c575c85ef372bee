/* What all views have in common. */
#include "ui/tui/view.h"

void view_build(struct view *view, const struct slice *slice)
{
	if (view->slice)
		return;
	view->slice = slice;
	if (view->ops->build)
		view->ops->build(view);
}

void view_forget(struct view *view)
{
	if (!view || !view->slice)
		return;
	if (view->ops->forget)
		view->ops->forget(view);
	view->slice = NULL;
}

void view_free(struct view *view)
{
	view_forget(view);
	if (view && view->ops->release)
		view->ops->release(view);
	free(view);
}

void subject_add(struct subject *subject, struct focus focus)
{
	if (subject->focus_count < SUBJECT_FOCUSES_MAX)
		subject->focuses[subject->focus_count++] = focus;
}

void subject_add_function(struct subject *subject, u32 function)
{
	subject->function = function;
	if (function != NO_FUNCTION)
		subject_add(subject,
			    (struct focus){ "sym", datum_of_function(subject->stacks, function) });
}

static void add_condition(struct subject *subject, const struct key *key, const struct datum *value)
{
	struct outbuf *out = &subject->condition;

	if (value->kind == DATUM_NONE || key_is(key, "stack"))
		return;
	out_printf(out, "%s%s == ", out->size ? " && " : "", key->name);
	if (value->kind != DATUM_TEXT) {
		datum_write(value, out);
		return;
	}
	out_char(out, '"');
	for (u32 i = 0; i < value->size; i++) {
		if (value->text[i] == '"')
			out_char(out, '\\');
		out_char(out, value->text[i]);
	}
	out_char(out, '"');
}

void subject_add_row(struct subject *subject, const struct key_list *keys, const struct row *row)
{
	for (u32 i = 0; i < keys->count; i++) {
		const struct key *key = &keys->items[i];

		if (key_is(key, "sym"))
			subject->function = row->function;
		if (key->def->flags & KEY_ZOOMS && (row->values[i].kind || key_is(key, "errno")))
			subject_add(subject, (struct focus){ key->def->name, row->values[i] });
		else
			add_condition(subject, key, &row->values[i]);
	}
}

bool scroll_act(struct scroll *scroll, enum action action, size_t count, int height)
{
	s64 distance = action_distance(action, height);

	scroll->cursor = (size_t)MAX((s64)scroll->cursor + distance, 0);
	if (distance < -1 || distance > 1)
		scroll->top = (size_t)MAX((s64)scroll->top + distance, 0);
	scroll_fit(scroll, count, height);
	return distance;
}

void scroll_fit(struct scroll *scroll, size_t count, int height)
{
	size_t lines = (size_t)MAX(height, 1);

	scroll->cursor = MIN(scroll->cursor, MAX(count, 1) - 1);
	scroll->top = MIN(scroll->top, MAX(count, lines) - lines);
	scroll->top = MIN(scroll->top, scroll->cursor);
	if (scroll->cursor >= scroll->top + lines)
		scroll->top = scroll->cursor + 1 - lines;
}

void scroll_jump(struct scroll *scroll, size_t line, int height)
{
	scroll->cursor = line;
	if (line < scroll->top || line >= scroll->top + (size_t)height)
		scroll->top = line - MIN(line, (size_t)height / 2);
}

bool scroll_click(struct scroll *scroll, size_t count, struct box box, int x, int y)
{
	size_t line = scroll->top + (size_t)(y - box.y), before = scroll->cursor;

	if (!box_holds(box, x, y) || line >= count)
		return false;
	scroll->cursor = line;
	return line == before;
}

size_t find_step(size_t cursor, size_t count, enum find find, size_t step)
{
	if (find == FIND_PREVIOUS)
		return (cursor + count - 1 - step) % count;
	return (cursor + step + (find == FIND_NEXT)) % count;
}
