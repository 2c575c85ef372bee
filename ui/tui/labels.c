/* Wording and colouring shared by the views. */
#include "ui/tui/labels.h"

#include <ctype.h>
#include <stdio.h>

#include "tpprof/base/escape.h"
#include "tpprof/render/wording.h"
#include "tpprof/syscall/syscalls.h"
#include "ui/tui/live.h"
#include "ui/tui/shorten.h"

#define HOT_SHARE 0.05
#define WARM_SHARE 0.005
#define ABSENCE_WIDTH 76

struct short_text share_text(u64 part, u64 whole)
{
	double percent = 100 * fraction(part, whole);
	struct short_text result = { "<0.1%" };

	if (!part || percent >= 0.05)
		snprintf(result.text, sizeof(result.text), "%.1f%%", percent);
	return result;
}

struct short_text count_text(u64 count, int width)
{
	struct short_text result = format_count(count);
	const char *unit = "kMGTPE";
	double value = (double)count / 1000;

	if (strlen(result.text) <= (size_t)width)
		return result;
	for (; value >= 999.5; unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f%c", value < 9.95 || width > 5, value,
		 *unit);
	return result;
}

static const char *weight_noun(const struct browser *browser)
{
	if (weight_is_time(browser_level(browser)->slice))
		return "time";
	if (weight_is_bytes(browser_level(browser)->slice))
		return "bytes";
	return weight_name(&browser->settings.weight, browser_level(browser)->slice->weight_kind);
}

struct short_text weight_text(const struct browser *browser, u64 weight)
{
	return weight_is_time(browser_level(browser)->slice) ? format_duration(weight)
							     : count_text(weight, WEIGHT_WIDTH - 1);
}

struct short_text moment_text(const struct browser *browser, u64 time)
{
	if (time <= browser->origin)
		return (struct short_text){ "0 s" };
	return format_duration(time - browser->origin);
}

const char *samples_noun(const struct event *event)
{
	if (event->type->has_thread_times || (!event->type->has_durations && event->is_tracepoint))
		return "events";
	return event_noun(event, 0);
}

void write_amount(const struct browser *browser, u64 count, u64 weight, struct outbuf *out)
{
	const char *noun = samples_noun(browser_event(browser));

	out_printf(out, "%s %.*s", format_count(count).text, (int)strlen(noun) - (count == 1),
		   noun);
	if (weight_is_time(browser_level(browser)->slice))
		out_printf(out, ", %s", weight_text(browser, weight).text);
	else if (weight_differs_from_count(browser_level(browser)->slice))
		out_printf(out, ", %s %s", weight_noun(browser), weight_text(browser, weight).text);
}

static struct short_text capitalized(const char *word)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%c%s", toupper((u8)*word), word + 1);
	return result;
}

struct short_text count_title(const struct browser *browser)
{
	return capitalized(samples_noun(browser_event(browser)));
}

struct short_text weight_title(const struct browser *browser)
{
	return capitalized(weight_noun(browser));
}

bool weight_differs_from_count(const struct slice *slice)
{
	return slice->weight_kind != WEIGHT_COUNT &&
	       (slice->weight_kind != WEIGHT_PERIOD || slice->weight != slice->count);
}

const char *errno_label(int errnum, struct short_text *room)
{
	snprintf(room->text, sizeof(room->text), "errno %d", errnum);
	return !errnum ? "no error" : errno_name(errnum) ?: room->text;
}

const char *binary_label(const struct browser *browser, u32 function)
{
	const char *dso = stacks_function(browser->stacks, function)->dso;

	return strcmp(dso, KERNEL_NAME) ? dso : "[kernel]";
}

static const char *thread_name(const struct slice *slice, s32 tid)
{
	const char *comm = "thread";

	vec_for_each(member, &slice->members)
		if (member->entry->key.tid == tid)
			comm = member->entry->key.comm;
	return comm;
}

char *focus_label(struct browser *browser, const struct focus *focus)
{
	struct short_text room;
	s32 number = (s32)focus->value.number;

	if (!strcmp(focus->key, "tid"))
		return mem_printf("%s/%d", thread_name(browser_slice(browser), number), number);
	return mem_strdup(strcmp(focus->key, "errno") ? focus->value.text
						      : errno_label(number, &room));
}

void pen_share(struct pen *pen, u64 part, u64 whole)
{
	double share = fraction(part, whole);
	enum style style = share >= HOT_SHARE    ? STYLE_HOT
			   : share >= WARM_SHARE ? STYLE_WARM
						 : STYLE_DIM;

	pen_number(pen, SHARE_WIDTH, style, part ? share_text(part, whole).text : "·");
}

void pen_function(struct pen *pen, const struct browser *browser, u32 id)
{
	const struct function *function = stacks_function(browser->stacks, id);
	enum style style = search_matches(&browser->search, function->name) ? STYLE_MATCH
			   : function->kind == FRAME_LABEL                  ? STYLE_LABEL
			   : function->kind == FRAME_KERNEL                 ? STYLE_KERNEL
			   : function->unnamed                              ? STYLE_DIM
									    : STYLE_PLAIN;
	struct outbuf name = { 0 };

	shorten_name(function->name, pen_room(pen), &name);
	pen_text(pen, style, out_cstr(&name));
	out_release(&name);
}

void pen_searched(struct pen *pen, const struct browser *browser, enum style style,
		  const char *text)
{
	size_t length;
	const char *match = search_locate(&browser->search, text, &length);

	if (match) {
		pen_printf(pen, style, "%.*s", (int)(match - text), text);
		pen_printf(pen, STYLE_MATCH, "%.*s", (int)length, match);
		text = match + length;
	}
	pen_text(pen, style, text);
}

void pen_heading(struct pen *pen, int width, const char *title, bool ordered_by)
{
	struct pen part = pen_take(pen, width);

	pen_text_right(&part, STYLE_HEADING, title);
	if (ordered_by)
		pen_text_right(&part, STYLE_HEADING, part.grid->ascii ? "*" : "▾");
}

void draw_absence(struct grid *grid, struct box box, const char *text)
{
	int width = (int)MIN(text_width(text), (size_t)MIN(ABSENCE_WIDTH, box.width));

	box_take_top(&box, box.height / 3);
	box.x += (box.width - width) / 2;
	box.width = width;
	grid_paragraph(grid, box, STYLE_PLAIN, text);
}

bool draw_if_empty(const struct view *view, struct grid *grid, struct box box)
{
	const struct browser *browser = view->browser;
	struct outbuf text = { 0 };

	if (view->slice->members.count)
		return false;
	out_printf(&text, "No %s%s.", samples_noun(browser_event(browser)),
		   live_is_running(browser) ? " yet" : " here");
	if (browser->levels.count > 1)
		out_str(&text, " Esc goes back.");
	if (session_events(browser->options.session).count > 1)
		out_str(&text, " Tab shows the next event.");
	draw_absence(grid, box, out_cstr(&text));
	out_release(&text);
	return true;
}
