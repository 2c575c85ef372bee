/* The syscalls view: a line for each call and each of its errnos, and the cursor's histogram. */
#include "tpprof/base/escape.h"
#include "tpprof/render/summaries.h"
#include "tpprof/syscall/syscalls.h"
#include "ui/tui/chart.h"
#include "ui/tui/labels.h"

#define NAME_WIDTH_MIN 12
#define NAME_WIDTH_MAX 26
#define NUMBER_WIDTH 9
#define BAR_WIDTH 12
#define WIDTH_FOR_BAR 100
#define HEIGHT_FOR_CHART 12
#define CHART_HEIGHT_MAX 12
#define FIRST_ORDER 2 /* the column of total times */

struct syscalls_line {
	const struct call_row *row;
	const struct errno_count *error; /* NULL for the call's own line */
	u64 rank;
};

struct syscalls_view {
	struct view view;
	struct table *table;
	const struct call_table *calls; /* its rows */
	VEC(struct syscalls_line) lines;
	struct scroll scroll;
	size_t order;         /* the column that sorts the lines */
	struct words toggled; /* the calls that are not as @all_open says */
	bool all_open;
	char *cursor_name; /* with @cursor_errno, the line to return to; or NULL */
	int cursor_errno;
};

static struct syscalls_view *own(struct view *view)
{
	return container_of(view, struct syscalls_view, view);
}

static bool is_open(const struct syscalls_view *self, const struct call_row *row)
{
	return self->all_open != words_contain(&self->toggled, row->name);
}

static int errno_of(const struct syscalls_line *line)
{
	return line->error ? line->error->errnum : 0;
}

static int by_rank(const void *left, const void *right)
{
	const struct syscalls_line *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->row, b->row) ?:
	       COMPARE((uintptr_t)a->error, (uintptr_t)b->error);
}

static void mark_cursor(struct syscalls_view *self)
{
	if (!self->lines.count)
		return;
	free(self->cursor_name);
	self->cursor_name = mem_strdup(self->lines.items[self->scroll.cursor].row->name);
	self->cursor_errno = errno_of(&self->lines.items[self->scroll.cursor]);
}

static void list_lines(struct syscalls_view *self)
{
	size_t y = self->scroll.cursor - self->scroll.top;

	self->lines.count = 0;
	vec_for_each(row, self->calls) {
		u64 rank = table_read(self->table, &self->table->columns.items[self->order], row)
				   .number;

		vec_push(&self->lines, (struct syscalls_line){ row, NULL, rank });
		for (size_t i = 0; i < row->errnos.count && is_open(self, row); i++)
			vec_push(&self->lines,
				 (struct syscalls_line){ row, &row->errnos.items[i], rank });
	}
	vec_sort(&self->lines, by_rank);
	self->scroll.cursor = 0;
	vec_for_each(line, &self->lines)
		if (self->cursor_name && !strcmp(line->row->name, self->cursor_name) &&
		    (!line->error || errno_of(line) == self->cursor_errno))
			self->scroll.cursor = (size_t)(line - self->lines.items);
	self->scroll.top = self->scroll.cursor - MIN(y, self->scroll.cursor);
}

static void build(struct view *view)
{
	struct syscalls_view *self = own(view);

	self->table = durations_table(TABLE_BROWSER, view->slice, NULL);
	self->calls = self->table->context;
	list_lines(self);
}

static void forget(struct view *view)
{
	struct syscalls_view *self = own(view);

	if (self->scroll.cursor || self->cursor_name)
		mark_cursor(self);
	table_free(self->table);
}

static void release(struct view *view)
{
	vec_release(&own(view)->lines);
	words_release(&own(view)->toggled);
	free(own(view)->cursor_name);
}

static struct pen take_name(const struct syscalls_view *self, struct pen *pen)
{
	int spare = pen_room(pen) - (int)self->table->columns.count * NUMBER_WIDTH - SHARE_WIDTH;

	return pen_take(pen, MAX(MIN(spare, NAME_WIDTH_MAX), NAME_WIDTH_MIN));
}

/* Columns that do not fit whole are left out. */
static struct pen take_column(struct pen *pen, int width)
{
	struct pen column = pen_take(pen, width);

	if (pen_room(&column) < width)
		column.x = column.end;
	return column;
}

static void draw_heading(const struct syscalls_view *self, struct pen pen)
{
	const struct event_type *type = browser_event(self->view.browser)->type;
	struct pen column;

	pen_restyle(pen, STYLE_HEADING);
	column = take_name(self, &pen);
	pen_text(&column, STYLE_HEADING,
		 type->has_waits     ? "   Sleeps in"
		 : type->may_overlap ? "   Pair"
				     : "   Syscall");
	for (size_t i = 0; i < self->table->columns.count; i++) {
		column = take_column(&pen, NUMBER_WIDTH);
		pen_heading(&column, NUMBER_WIDTH, self->table->columns.items[i].title,
			    i == self->order);
	}
	column = take_column(&pen, SHARE_WIDTH);
	pen_heading(&column, SHARE_WIDTH, "Time", false);
}

static void draw_errno(const struct syscalls_view *self, struct pen pen,
		       const struct syscalls_line *line)
{
	struct pen column = take_name(self, &pen);
	struct short_text room;

	pen_text(&column, STYLE_DIM,
		 line->error == &vec_last(&line->row->errnos) ? " └─ " : " ├─ ");
	pen_searched(&column, self->view.browser, STYLE_ERROR, errno_label(errno_of(line), &room));
	pen_take(&pen, NUMBER_WIDTH);
	column = take_column(&pen, NUMBER_WIDTH);
	pen_text_right(&column, STYLE_ERROR, count_text(line->error->count, NUMBER_WIDTH - 2).text);
	pen_printf(&pen, STYLE_DIM, "  %s", errno_text(errno_of(line)) ?: "");
}

static void draw_remarks(struct pen *pen, const struct call_row *row)
{
	struct short_text room;

	if (row->unfinished)
		pen_printf(pen, STYLE_LABEL, " %s unfinished ", format_count(row->unfinished).text);
	vec_for_each(error, &row->errnos)
		pen_printf(pen, STYLE_DIM, " %s %s ", errno_label(error->errnum, &room),
			   format_count(error->count).text);
}

static void draw_call(const struct syscalls_view *self, struct pen pen, const struct call_row *row)
{
	struct pen column = take_name(self, &pen);

	pen_text(&column, STYLE_ACCENT,
		 !row->errnos.count   ? "   "
		 : is_open(self, row) ? " ▾ "
				      : " ▸ ");
	pen_searched(&column, self->view.browser, STYLE_PLAIN, row->name);
	vec_for_each(about, &self->table->columns) {
		struct table_cell cell = table_read(self->table, about, row);

		column = take_column(&pen, NUMBER_WIDTH);
		if (about->type == COLUMN_TIME ? cell.absent : !cell.number)
			pen_text_right(&column, STYLE_DIM, "·");
		else if (about->type == COLUMN_TIME)
			pen_text_right(&column, STYLE_PLAIN, format_duration(cell.number).text);
		else
			pen_text_right(&column,
				       about->at == offsetof(struct call_row, errors) ? STYLE_ERROR
										      : STYLE_PLAIN,
				       count_text(cell.number, NUMBER_WIDTH - 2).text);
	}
	column = take_column(&pen, SHARE_WIDTH);
	pen_share(&column, row->time, self->table->whole);
	if (pen.grid->width < WIDTH_FOR_BAR)
		return;
	pen_take(&pen, 1);
	pen_bar(&pen, BAR_WIDTH, fraction(row->time, self->table->whole), 0);
	if (pen_room(&pen) >= NAME_WIDTH_MIN)
		draw_remarks(&pen, row);
}

static void draw_durations(struct grid *grid, struct box box, const struct call_row *row)
{
	struct pen pen = pen_at(grid, box_take_top(&box, 1), 0);

	pen_text(&pen, STYLE_DIM, "─ ");
	pen_printf(&pen, STYLE_STRONG, "%s", row->name);
	pen_text(&pen, STYLE_PLAIN,
		 row->durations.count ? ": how long it took " : ": never timed ");
	draw_remarks(&pen, row);
	pen_repeat(&pen, STYLE_DIM, "─", pen_room(&pen));
	box.x++;
	box.width -= 2;
	if (row->durations.count)
		draw_chart(grid, box, &row->durations);
}

static void explain_absence(const struct browser *browser, struct grid *grid, struct box box)
{
	struct event_set events = session_events(browser->options.session);
	const char *remedy = "To time syscalls and see who makes them, use -e 'syscalls:*' when "
			     "recording, or --wall.";
	AUTO_FREE char *text = NULL;

	for (u32 i = 0; i < events.count; i++)
		if (events.items[i].type->has_results)
			remedy = "Tab goes on to the syscalls that were recorded.";
	text = mem_printf("%s has no timed calls.\n%s", browser_event(browser)->name, remedy);
	draw_absence(grid, box, text);
}

static void draw(struct view *view, struct grid *grid, struct box box)
{
	struct syscalls_view *self = own(view);
	struct box chart = { 0 };

	if (draw_if_empty(view, grid, box))
		return;
	if (!self->lines.count) {
		explain_absence(view->browser, grid, box);
		return;
	}
	if (box.height >= HEIGHT_FOR_CHART)
		chart = box_take_bottom(&box, MIN(box.height * 2 / 5, CHART_HEIGHT_MAX));
	draw_heading(self, pen_at(grid, box_take_top(&box, box.height > 1), 0));
	view->box = box;
	scroll_fit(&self->scroll, self->lines.count, box.height);
	for (size_t i = self->scroll.top; i < self->lines.count; i++) {
		const struct syscalls_line *line = &self->lines.items[i];
		struct pen pen = pen_at(grid, box, (int)(i - self->scroll.top));

		if (line->error)
			draw_errno(self, pen, line);
		else
			draw_call(self, pen, line->row);
		if (i == self->scroll.cursor)
			pen_restyle(pen, STYLE_CURSOR);
	}
	if (chart.height)
		draw_durations(grid, chart, self->lines.items[self->scroll.cursor].row);
}

static void set_open(struct syscalls_view *self, const struct call_row *row, bool open)
{
	if (open == is_open(self, row))
		return;
	vec_for_each(name, &self->toggled) {
		if (strcmp(*name, row->name) != 0)
			continue;
		free(*name);
		*name = self->toggled.items[--self->toggled.count];
		return;
	}
	words_add(&self->toggled, row->name);
}

static void subject(struct view *view, struct subject *subject)
{
	const struct syscalls_view *self = own(view);
	const struct syscalls_line *line;

	if (!self->lines.count)
		return;
	line = &self->lines.items[self->scroll.cursor];
	subject->call_name = line->row->name;
	if (line->error)
		subject_add(subject, (struct focus){ "errno", datum_of_errno(errno_of(line)) });
	if (browser_event(view->browser)->type->has_functions)
		subject_add(subject, (struct focus){ "function", datum_of_text(line->row->name) });
	if (line->row->syscall)
		subject_add(subject,
			    (struct focus){ "syscall", datum_of_text(line->row->syscall->name) });
}

/* A table of one line would say nothing new, so this goes on to the callers. */
static bool zoom(struct syscalls_view *self)
{
	struct browser *browser = self->view.browser;
	size_t depth = browser->levels.count;
	struct subject line;

	browser_subject(browser, &line);
	while (line.focus_count)
		browser_zoom(browser, line.focuses[--line.focus_count]);
	if (browser->levels.count == depth)
		return false;
	browser_level(browser)->view =
		browser_event(browser)->has_stacks ? VIEW_BOTTOM_UP : VIEW_EVENTS;
	return true;
}

static bool act(struct view *view, enum action action)
{
	struct syscalls_view *self = own(view);
	const struct call_row *row;

	if (!self->lines.count)
		return false;
	if (scroll_act(&self->scroll, action, self->lines.count, view->box.height))
		return true;
	if (action == ACTION_ZOOM)
		return zoom(self);
	row = self->lines.items[self->scroll.cursor].row;
	if (action == ACTION_ORDER) {
		self->order = (self->order + 1) % self->table->columns.count;
		free(self->cursor_name);
		self->cursor_name = NULL;
		list_lines(self);
		return true;
	}
	if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL) {
		words_release(&self->toggled);
		self->all_open = action == ACTION_EXPAND_ALL;
	} else if (action == ACTION_TOGGLE) {
		set_open(self, row, !is_open(self, row));
	} else if (action == ACTION_RIGHT || action == ACTION_EXPAND) {
		set_open(self, row, true);
	} else if (action == ACTION_LEFT || action == ACTION_COLLAPSE) {
		set_open(self, row, false);
	} else {
		return false;
	}
	mark_cursor(self);
	list_lines(self);
	return true;
}

static void click(struct view *view, int x, int y)
{
	if (scroll_click(&own(view)->scroll, own(view)->lines.count, view->box, x, y))
		act(view, ACTION_TOGGLE);
}

static bool line_matches(const struct search *search, const struct syscalls_line *line)
{
	struct short_text room;

	return search_matches(search,
			      line->error ? errno_label(errno_of(line), &room) : line->row->name);
}

static bool find(struct view *view, enum find how)
{
	struct syscalls_view *self = own(view);
	const struct search *search = &view->browser->search;

	vec_for_each(row, self->calls)
		vec_for_each(error, &row->errnos)
			if (line_matches(search, &(struct syscalls_line){ row, error, 0 }))
				set_open(self, row, true);
	mark_cursor(self);
	list_lines(self);
	for (size_t step = 0; step < self->lines.count; step++) {
		size_t index = find_step(self->scroll.cursor, self->lines.count, how, step);

		if (line_matches(search, &self->lines.items[index])) {
			scroll_jump(&self->scroll, index, view->box.height);
			return true;
		}
	}
	return false;
}

static const struct hint hints[] = {
	{ ACTION_ZOOM, "callers" }, { ACTION_HEAT_MAP, "heat map" }, { ACTION_TOGGLE, "errnos" },
	{ ACTION_ORDER, "order" },  { ACTION_SEARCH, "search" },     { ACTION_NONE, NULL },
};

static const struct view_ops ops = {
	.build = build,
	.forget = forget,
	.release = release,
	.draw = draw,
	.act = act,
	.click = click,
	.subject = subject,
	.find = find,
};

struct view *syscalls_view_new(void)
{
	struct syscalls_view *self = mem_new(struct syscalls_view);

	self->view = (struct view){ .ops = &ops, .hints = hints };
	self->order = FIRST_ORDER;
	return &self->view;
}
