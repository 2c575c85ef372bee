/* Drawing the whole screen: the lines above and below the view. */
#include "tpprof/base/escape.h"
#include "tpprof/render/wording.h"
#include "ui/tui/labels.h"
#include "ui/tui/live.h"
#include "ui/tui/shorten.h"
#include "ui/tui/strip.h"

#define CRUMB_WIDTH_MAX 48
#define PROGRESS_WIDTH 48
/* The least height at which each optional line is worth its room. */
#define HEIGHT_FOR_TABS 4
#define HEIGHT_FOR_TITLE 6
#define HEIGHT_FOR_CRUMBS 8
#define HEIGHT_FOR_STRIP 12

static const char *const view_titles[VIEW_COUNT] = {
	"Functions", "Top-down", "Bottom-up", "Flame graph", "Syscalls", "Events", "Timeline",
};

/* Makes what @pen has written since @from clickable. */
static void add_hotspot(struct browser *browser, int from, const struct pen *pen,
			enum action action, u32 repeats)
{
	vec_push(&browser->click_areas,
		 (struct click_area){ { from, pen->y, pen->x - from, 1 }, action, repeats });
}

/* From the right, so that the account keeps its place however long the title is. */
static void draw_trust(struct browser *browser, struct pen *pen, const struct loaded_profile *load)
{
	const struct quality *quality = &load->quality;
	u64 unpaired = quality->unpaired - quality->unpaired_expected;
	const struct {
		const char *name;
		u64 count, whole;
		enum style style;
	} parts[] = {
		{ "unpaired", quality->unpaired, 0, unpaired ? STYLE_TITLE_CAUTION : STYLE_TITLE },
		{ "unresolved", quality->unresolved_frames, quality->frames, STYLE_TITLE_CAUTION },
		{ "truncated", quality->truncated_stacks, quality->stacks, STYLE_TITLE_CAUTION },
		{ "lost", quality->lost + quality->lost_sideband, 0, STYLE_TITLE_ALARM },
	};
	const char *alarm = load->partial                   ? " PARTIAL "
			    : quality->damaged_blocks       ? " DAMAGED "
			    : quality->cut                  ? " CUT SHORT "
			    : !quality_is_complete(quality) ? " INCOMPLETE "
			    : quality->throttled            ? " THROTTLED "
							    : "";
	struct pen whole = *pen;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		u64 count = parts[i].count;
		char *text =
			mem_printf(" %s %s ", parts[i].name,
				   count && parts[i].whole ? share_text(count, parts[i].whole).text
							   : count_text(count, 5).text);

		pen_text_right(pen, count ? parts[i].style : STYLE_TITLE, text);
		free(text);
	}
	pen_text_right(pen, STYLE_TITLE_ALARM, alarm);
	whole.x = whole.end;
	add_hotspot(browser, pen->end, &whole, ACTION_QUALITY, 0);
}

static void draw_title(struct browser *browser, struct pen pen)
{
	const struct session *session = browser->options.session;
	size_t inputs = session_input_count(session);
	const char *path = session_path(session, 0);

	pen_restyle(pen, STYLE_TITLE);
	if (browser_load(browser))
		draw_trust(browser, &pen, browser_load(browser));
	pen_text(&pen, STYLE_TITLE_STRONG, " tpprof ");
	if (browser->options.live) {
		pen_printf(&pen, STYLE_TITLE_CAUTION, "%s ", live_state(browser));
		pen_text(&pen, STYLE_TITLE, browser->options.live->title);
		return;
	}
	if (path)
		pen_text(&pen, STYLE_TITLE,
			 (int)text_width(path) < pen_room(&pen) ? path : path_basename(path));
	if (inputs > 1)
		pen_printf(&pen, STYLE_TITLE, " +%zu", inputs - 1);
}

static void draw_tabs(struct browser *browser, struct pen pen)
{
	enum view_id current = browser_level(browser)->view;
	int needed = 0;
	bool is_tight;

	for (int id = 0; id < VIEW_COUNT; id++)
		needed += (int)strlen(view_titles[id]) + (int)strlen(" 1[]");
	needed -= pen_room(&pen);
	/* At 80 columns, the others' first words just fit. */
	is_tight = needed > 0;
	if (is_tight)
		needed -= VIEW_COUNT;
	for (enum view_id id = 0; id < VIEW_COUNT; id++) {
		int from = pen.x;

		pen_printf(&pen, STYLE_ACCENT, "%s%d", id || !is_tight ? " " : "", id + 1);
		if (id == current)
			pen_printf(&pen, STYLE_CURSOR, "[%s]", view_titles[id]);
		else if (needed <= 0)
			pen_printf(&pen, STYLE_PLAIN, " %.*s%s",
				   (int)strcspn(view_titles[id], is_tight ? " " : ""),
				   view_titles[id], is_tight ? "" : " ");
		add_hotspot(browser, from, &pen, ACTION_FUNCTIONS + id, 0);
	}
}

static void draw_totals(struct browser *browser, struct pen *pen)
{
	const struct slice *slice = browser_slice(browser);
	const struct level *level = browser_level(browser);
	struct outbuf text = { 0 };

	out_str(&text, "  ");
	write_amount(browser, slice->count, slice->weight, &text);
	if (level->kind == LEVEL_FOCUS)
		out_printf(&text, " (%s)", share_text(slice->weight, level->whole).text);
	out_char(&text, ' ');
	if ((int)text.size < pen_room(pen) * 2 / 3)
		pen_text_right(pen, STYLE_DIM, out_cstr(&text));
	out_release(&text);
}

struct crumb {
	char *text;
	u32 levels_back;
};

struct crumbs {
	struct crumb *items;
	size_t count, capacity;
};

static void add_crumb(struct crumbs *crumbs, const char *text, size_t levels_back)
{
	struct outbuf shortened = { 0 };

	shorten_name(text, CRUMB_WIDTH_MAX, &shortened);
	vec_push(crumbs, (struct crumb){ out_detach(&shortened), (u32)levels_back });
}

/* A filter or a range that a later one has replaced no longer says anything about the screen. */
static bool is_in_force(const struct browser *browser, const struct level *level)
{
	const struct level *last = browser_level(browser);

	if (level->kind == LEVEL_RANGE)
		return !strcmp(level->time, last->time);
	return level->kind == LEVEL_FOCUS || !strcmp(level->where, last->where) ||
	       (*level->where &&
		starts_with(last->where + strspn(last->where, "("),
			    level->where + strspn(level->where, "(")) &&
		*last->where == '(');
}

static void gather_crumbs(struct browser *browser, struct view *view, struct crumbs *crumbs)
{
	u32 events = session_events(browser->options.session).count;
	const struct level *root = browser->levels.items, *last = browser_level(browser);
	struct outbuf text = { 0 };

	out_str(&text, browser_event(browser)->name);
	out_str(&text, browser_selection(browser).critical_path ? ", critical path" : "");
	if (events > 1)
		out_printf(&text, " (%u/%u)", browser->settings.event + 1, events);
	vec_push(crumbs, (struct crumb){ out_detach(&text), (u32)(last - root) });
	if (root->where && is_in_force(browser, root))
		add_crumb(crumbs, root->where, (size_t)(last - root));
	for (const struct level *level = root + 1; level <= last; level++)
		if (is_in_force(browser, level))
			add_crumb(crumbs, level->label, (size_t)(last - level));
	if (view->ops->trail)
		view->ops->trail(view, &text);
	if (text.size)
		add_crumb(crumbs, out_cstr(&text), 0);
	out_release(&text);
}

static void draw_crumbs(struct browser *browser, struct view *view, struct pen pen)
{
	struct crumbs crumbs = { 0 };
	size_t first = 0;
	int width = 0;

	draw_totals(browser, &pen);
	gather_crumbs(browser, view, &crumbs);
	vec_for_each(crumb, &crumbs)
		width += (int)text_width(crumb->text) + 3;
	pen_take(&pen, 1);
	/* The latest steps matter most. */
	while (first + 1 < crumbs.count && width + (first ? 1 : -3) > pen_room(&pen))
		width -= (int)text_width(crumbs.items[first++].text) + 3;
	if (first)
		pen_text(&pen, STYLE_DIM, "…");
	for (size_t i = first; i < crumbs.count; i++) {
		int from;

		if (i)
			pen_text(&pen, STYLE_DIM, " › ");
		from = pen.x;
		pen_text(&pen, i + 1 == crumbs.count ? STYLE_STRONG : STYLE_PLAIN,
			 crumbs.items[i].text);
		if (crumbs.items[i].levels_back)
			add_hotspot(browser, from, &pen, ACTION_BACK, crumbs.items[i].levels_back);
	}
	vec_for_each(crumb, &crumbs)
		free(crumb->text);
	vec_release(&crumbs);
}

static void draw_hint(struct browser *browser, struct pen *pen, struct hint hint)
{
	const char *keys = bindings[hint.action].keys_text;
	int length = (int)strcspn(keys, " "), from = pen->x;

	if (length + (int)strlen(hint.text) + 3 > pen_room(pen))
		return;
	pen_printf(pen, STYLE_ACCENT, " %.*s ", length, keys);
	pen_printf(pen, STYLE_DIM, "%s ", hint.text);
	add_hotspot(browser, from, pen, hint.action, 0);
}

static void draw_hints(struct browser *browser, const struct view *view, struct pen pen)
{
	static const struct hint general[] = {
		{ ACTION_FILTER, "filter" },      { ACTION_WEIGHT, "weight" },
		{ ACTION_SORT, "sort keys" },     { ACTION_RANGE, "time range" },
		{ ACTION_ZOOM_THREAD, "thread" }, { ACTION_QUALITY, "data quality" },
	};
	struct pen right = pen_take_right(&pen, (int)strlen(" ? help  q quit "));

	draw_hint(browser, &right, (struct hint){ ACTION_HELP, "help" });
	draw_hint(browser, &right, (struct hint){ ACTION_QUIT, "quit" });
	if (browser->panel || browser->levels.count > 1)
		draw_hint(browser, &pen, (struct hint){ ACTION_BACK, "back" });
	if (browser->search.text)
		draw_hint(browser, &pen, (struct hint){ ACTION_NEXT_MATCH, "next match" });
	if (live_is_running(browser))
		draw_hint(browser, &pen,
			  (struct hint){ ACTION_PAUSE,
					 browser->options.live->paused ? "resume" : "pause" });
	if (!browser->panel && session_events(browser->options.session).count > 1)
		draw_hint(browser, &pen, (struct hint){ ACTION_NEXT_EVENT, "event" });
	for (const struct hint *hint = view->hints; hint && hint->action; hint++)
		draw_hint(browser, &pen, *hint);
	for (size_t i = 0; !browser->panel && i < ARRAY_SIZE(general); i++)
		draw_hint(browser, &pen, general[i]);
}

static void draw_parked(struct browser *browser, struct box *body)
{
	const struct slice *slice = browser_slice(browser);
	AUTO(out_release) struct outbuf text = { 0 };
	struct pen pen;

	if (!slice->parked.count || browser->panel || browser->grid.height < HEIGHT_FOR_CRUMBS)
		return;
	pen = pen_at(&browser->grid, box_take_bottom(body, 1), 0);
	describe_parked(slice, &text);
	draw_hint(browser, &pen, (struct hint){ ACTION_IDLE, "shows" });
	pen_text(&pen, STYLE_DIM, out_cstr(&text));
}

/* A long message grows upwards over the view. */
static void draw_message(struct browser *browser, struct box screen)
{
	struct box inside = { 1, 0, screen.width - 1, 0 };
	int height = grid_paragraph(NULL, inside, STYLE_PLAIN, browser->message);
	struct box box = box_take_bottom(&screen, height);

	for (int row = 0; row < box.height; row++) {
		struct pen pen = pen_at(&browser->grid, box, row);

		pen_repeat(&pen, STYLE_PLAIN, " ", box.width);
	}
	inside.y = box.y;
	inside.height = box.height;
	grid_paragraph(&browser->grid, inside,
		       browser->message_is_error ? STYLE_ERROR : STYLE_STRONG, browser->message);
}

static void draw_progress(struct browser *browser, struct box body)
{
	double progress = browser->job->progress(browser->job);
	int width = MIN(PROGRESS_WIDTH, body.width);
	struct box frame = { (body.width - width) / 2, body.y + MAX(body.height - 4, 0) / 3, width,
			     MIN(4, body.height) };
	struct box inside = grid_frame(&browser->grid, frame, browser->job->title);
	struct pen pen = pen_at(&browser->grid, inside, 0);

	if (progress >= 0) {
		pen_bar(&pen, pen_room(&pen) - 5, progress, 1);
		pen_printf(&pen, STYLE_PLAIN, "%4.0f%%", 100 * progress);
	} else {
		pen_printf(&pen, STYLE_PLAIN, "%s distinct stacks so far",
			   format_count(stacks_count(browser->stacks) - 1).text);
	}
	pen = pen_at(&browser->grid, inside, 1);
	pen_text(&pen, STYLE_DIM,
		 browser_load(browser) ? "Esc cancels, q quits" : "Esc stops here, q quits");
}

/* The next line of @screen, if the terminal is at least @height high. */
static struct pen take_line(struct grid *grid, struct box *screen, int height)
{
	return pen_at(grid, box_take_top(screen, grid->height >= height), 0);
}

void browser_draw(struct browser *browser)
{
	struct grid *grid = &browser->grid;
	const struct box screen = { 0, 0, grid->width, grid->height };
	struct view *view = browser->job ? NULL : browser_view(browser);
	struct box body = screen;
	struct pen footer;

	grid_clear(grid);
	browser->click_areas.count = 0;
	draw_title(browser, take_line(grid, &body, HEIGHT_FOR_TITLE));
	draw_tabs(browser, take_line(grid, &body, HEIGHT_FOR_TABS));
	if (!view || browser->job) {
		draw_progress(browser, body);
		return;
	}
	draw_crumbs(browser, view, take_line(grid, &body, HEIGHT_FOR_CRUMBS));
	browser->strip = (struct box){ 0 };
	strip_draw(browser, take_line(grid, &body, HEIGHT_FOR_STRIP));
	vec_push(&browser->click_areas, (struct click_area){ browser->strip, ACTION_RANGE, 0 });
	footer = pen_at(grid, box_take_bottom(&body, grid->height > 2), 0);
	draw_parked(browser, &body);
	view->ops->draw(view, grid, body);
	if (browser->dialog)
		browser->dialog->draw(browser->dialog, grid, body, footer);
	else if (browser->message)
		draw_message(browser, screen);
	else
		draw_hints(browser, view, footer);
}
