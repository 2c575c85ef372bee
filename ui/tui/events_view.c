/* The events view: single events or calls, and beside them the fields and stack of one. */
#include <stdio.h>
#include <unistd.h>

#include "tpprof/base/escape.h"
#include "tpprof/profile/annotation.h"
#include "tpprof/profile/history.h"
#include "ui/tui/event_lines.h"
#include "ui/tui/event_text.h"
#include "ui/tui/event_window.h"
#include "ui/tui/labels.h"
#include "ui/tui/live.h"

#define THREAD_WIDTH_MAX 23
#define WIDTH_FOR_SIDE_BY_SIDE 180
#define HEIGHT_FOR_DETAILS 8

struct events_view {
	struct view view;
	struct event_window window;
	struct scroll scroll;
	bool loaded;
	struct rank place;   /* for a history: where the cursor was before the last refresh */
	enum action pending; /* the move that the next window is being read for */
	bool finding;        /* or the next window is for a match */

	bool in_stack; /* the keys move among the frames */
	struct scroll frames;
	struct box frames_box;
};

/* The first is only for events with durations. */
static const struct hint list_hints[] = {
	{ ACTION_ORDER, "slowest/in order" }, { ACTION_ZOOM, "stack" },
	{ ACTION_SOURCE, "source" },          { ACTION_SEARCH, "search" },
	{ ACTION_ZOOM_MENU, "zoom" },         { ACTION_NONE, NULL },
};

static const struct hint stack_hints[] = {
	{ ACTION_SOURCE, "source" },
	{ ACTION_ZOOM, "zoom" },
	{ ACTION_LEFT, "events" },
	{ ACTION_NONE, NULL },
};

static struct events_view *own(struct view *view)
{
	return container_of(view, struct events_view, view);
}

static const struct kept_sample *current(const struct events_view *self)
{
	return window_count(&self->window) ? window_sample(&self->window, self->scroll.cursor)
					   : NULL;
}

static struct id_list current_frames(const struct events_view *self)
{
	return stack_shown_frames(self->view.browser->stacks, current(self)->sample.stack);
}

static bool has_durations(const struct events_view *self)
{
	return browser_event(self->view.browser)->type->has_durations;
}

static void enter_stack(struct events_view *self, bool in_stack)
{
	self->in_stack = in_stack;
	self->view.hints = in_stack ? stack_hints : list_hints + !has_durations(self);
}

/* Scrolls the stack to a frame that matches, if one does. */
static void show_match(struct events_view *self)
{
	struct browser *browser = self->view.browser;
	struct id_list frames = current_frames(self);
	const bool *marks = search_marks(&browser->search, browser->stacks);

	self->frames = (struct scroll){ 0 };
	for (u32 i = frames.count; i--;)
		if (marks[stacks_frame(browser->stacks, frames.ids[i])->function])
			self->frames.cursor = i;
}

static void arrived(void *context)
{
	struct events_view *self = context;
	struct browser *browser = self->view.browser;
	size_t y = self->scroll.cursor - self->scroll.top, count = window_count(&self->window);

	self->loaded = true;
	self->scroll.cursor = self->window.before.count;
	self->scroll.top = self->scroll.cursor - MIN(y, self->scroll.cursor);
	scroll_act(&self->scroll, self->pending, count, self->view.box.height);
	if (!self->finding || !count)
		return;
	/* The search may have come from another view. */
	browser_level(browser)->view = VIEW_EVENTS;
	self->view.slice = browser_slice(browser);
	enter_stack(self, self->in_stack);
	show_match(self);
}

static void request(struct events_view *self, struct window_request wanted, enum action pending)
{
	wanted.arrived = arrived;
	wanted.context = self;
	self->pending = pending;
	self->finding = wanted.searching;
	window_fill(&self->window, self->view.browser, &wanted);
}

static void go_to(struct events_view *self, struct rank place, enum action pending)
{
	request(self, (struct window_request){ place, .slowest_first = self->window.slowest_first },
		pending);
}

static void build(struct view *view)
{
	struct events_view *self = own(view);

	self->window.slowest_first &= has_durations(self);
	enter_stack(self, self->in_stack);
	if (!self->loaded)
		self->place = live_is_running(view->browser) && !self->window.slowest_first
				      ? RANK_LAST
				      : RANK_FIRST;
	self->loaded = false;
	if (view->slice->members.count)
		go_to(self, self->place, ACTION_NONE);
}

/* A cursor on the newest event, or on the slowest, stays with whichever that is. */
static struct rank place_to_keep(const struct events_view *self)
{
	const struct event_window *window = &self->window;

	if (!self->view.browser->history)
		return RANK_FIRST;
	if (self->in_stack && current(self))
		return current(self)->rank;
	if (window->slowest_first &&
	    (!current(self) || (!window_start(window) && !self->scroll.cursor)))
		return RANK_FIRST;
	if (!current(self) || (!window->slowest_first && window_has_end(window) &&
			       self->scroll.cursor + 1 == window_count(window)))
		return RANK_LAST;
	return current(self)->rank;
}

static void forget(struct view *view)
{
	own(view)->place = place_to_keep(own(view));
	window_release(&own(view)->window);
}

static int thread_width(const struct events_view *self, size_t end)
{
	int width = (int)strlen("Thread");

	for (size_t i = self->scroll.top; i < end; i++) {
		const struct sample *sample = &window_sample(&self->window, i)->sample;

		width = MAX(width,
			    (int)text_width(sample->comm) + snprintf(NULL, 0, "/%d", sample->tid));
	}
	return MIN(width, MIN(THREAD_WIDTH_MAX, self->view.box.width / 5)) + 2;
}

static void draw_heading(const struct events_view *self, struct pen pen, int threads)
{
	const struct browser *browser = self->view.browser;
	struct pen thread;

	pen_restyle(pen, STYLE_HEADING);
	pen_heading(&pen, TIME_WIDTH, "Second", false);
	if (has_durations(self))
		pen_heading(&pen, DURATION_WIDTH, "Duration", self->window.slowest_first);
	pen_take(&pen, 2);
	thread = pen_take(&pen, threads);
	pen_text(&thread, STYLE_HEADING, "Thread");
	pen_text(&pen, STYLE_HEADING, "Event");
	if (browser->history && !history_has_all(browser->history))
		pen_text_right(&pen, STYLE_HEADING,
			       self->window.slowest_first ? "the latest and slowest only "
							  : "the latest only ");
}

static void draw_list(struct events_view *self, struct grid *grid, struct box box)
{
	struct pen heading = pen_at(grid, box_take_top(&box, box.height > 1), 0);
	size_t end;
	int threads;

	self->view.box = box;
	scroll_fit(&self->scroll, window_count(&self->window), box.height);
	end = MIN(self->scroll.top + (size_t)box.height, window_count(&self->window));
	threads = thread_width(self, end);
	draw_heading(self, heading, threads);
	for (size_t i = self->scroll.top; i < end; i++) {
		struct pen pen = pen_at(grid, box, (int)(i - self->scroll.top));

		draw_event(self->view.browser, pen, &window_sample(&self->window, i)->sample,
			   threads);
		if (i == self->scroll.cursor)
			pen_restyle(pen, self->in_stack ? STYLE_HEADING : STYLE_CURSOR);
	}
}

static void draw_stack(struct events_view *self, struct grid *grid, struct box box)
{
	const struct browser *browser = self->view.browser;
	struct id_list frames = current_frames(self);

	self->frames_box = box;
	scroll_fit(&self->frames, frames.count, box.height);
	for (int row = 0; row < box.height && self->frames.top + (size_t)row < frames.count;
	     row++) {
		size_t index = self->frames.top + (size_t)row;
		struct pen pen = pen_at(grid, box, row), edge = pen;

		draw_frame(browser, pen, stacks_frame(browser->stacks, frames.ids[index]));
		if ((!row && index) || (row == box.height - 1 && index + 1 < frames.count))
			pen_text(&edge, STYLE_DIM, " …");
		if (self->in_stack && index == self->frames.cursor)
			pen_restyle(pen, STYLE_CURSOR);
	}
}

static void draw_details(struct events_view *self, struct grid *grid, struct box box)
{
	const struct browser *browser = self->view.browser;
	const struct sample *sample = &current(self)->sample;
	struct pen pen = pen_at(grid, box_take_top(&box, 1), 0);
	u64 total = self->view.slice->count;

	if (browser->history)
		total = self->window.before.offered + self->window.after.offered;
	pen_text(&pen, STYLE_DIM, "─ ");
	pen_printf(&pen, STYLE_PLAIN, "%s of %s",
		   format_count(window_start(&self->window) + self->scroll.cursor + 1).text,
		   format_count(total).text);
	pen_printf(&pen, STYLE_DIM, "  %s, pid %d, tid %d", sample->comm, sample->pid, sample->tid);
	if (sample->cpu >= 0)
		pen_printf(&pen, STYLE_DIM, ", CPU %d", sample->cpu);
	if (sample->period > 1)
		pen_printf(&pen, STYLE_DIM, ", period %s", format_count(sample->period).text);
	pen_take(&pen, 1);
	pen_repeat(&pen, STYLE_DIM, "─", pen_room(&pen));
	if (sample->type->has_durations || sample->start.format)
		draw_description(browser, sample, grid, &box);
	draw_stack(self, grid, box);
}

static void draw(struct view *view, struct grid *grid, struct box box)
{
	struct events_view *self = own(view);
	struct box details = { 0 };

	if (draw_if_empty(view, grid, box))
		return;
	if (!current(self)) {
		draw_absence(grid, box,
			     self->loaded
				     ? "None of the latest events, which alone are kept, is here."
				     : "The events were not read. Home reads them.");
		return;
	}
	if (box.width >= WIDTH_FOR_SIDE_BY_SIDE) {
		details = box_take_right(&box, box.width * 2 / 5);
		box_take_right(&box, 1);
	} else if (box.height >= HEIGHT_FOR_DETAILS || self->in_stack) {
		details =
			box_take_bottom(&box, self->in_stack ? box.height * 3 / 4 : box.height / 2);
	}
	draw_list(self, grid, box);
	self->frames_box = (struct box){ 0 };
	if (details.height)
		draw_details(self, grid, details);
}

static void move(struct events_view *self, enum action action)
{
	const struct event_window *window = &self->window;
	s64 distance = action_distance(action, self->view.box.height);
	s64 target = (s64)self->scroll.cursor + distance, screen = self->view.box.height;

	self->frames = (struct scroll){ 0 };
	if (self->loaded &&
	    (distance < 0 ? !window_start(window) || target >= screen
			  : window_has_end(window) || target + screen < (s64)window_count(window)))
		scroll_act(&self->scroll, action, window_count(window), self->view.box.height);
	else if (action == ACTION_LAST)
		go_to(self, RANK_LAST, action);
	else
		go_to(self,
		      action == ACTION_FIRST || !current(self) ? RANK_FIRST : current(self)->rank,
		      action);
}

static void change_order(struct events_view *self)
{
	if (!has_durations(self)) {
		browser_say(self->view.browser, "These events have no duration to order them by");
		return;
	}
	enter_stack(self, false);
	self->frames = (struct scroll){ 0 };
	request(self, (struct window_request){ .slowest_first = !self->window.slowest_first },
		ACTION_NONE);
}

static bool act(struct view *view, enum action action)
{
	struct events_view *self = own(view);
	bool moves = action_distance(action, 1);

	if (!current(self))
		enter_stack(self, false);
	if (!view->slice->members.count)
		return false;
	if (action == ACTION_ORDER)
		change_order(self);
	else if (moves && self->in_stack)
		scroll_act(&self->frames, action, current_frames(self).count,
			   self->frames_box.height);
	else if (moves)
		move(self, action);
	else if (self->in_stack && (action == ACTION_LEFT || action == ACTION_BACK ||
				    action == ACTION_TOGGLE || action == ACTION_COLLAPSE))
		enter_stack(self, false);
	else if (!self->in_stack && (action == ACTION_RIGHT || action == ACTION_ZOOM ||
				     action == ACTION_TOGGLE || action == ACTION_EXPAND))
		enter_stack(self, current(self));
	else
		return false;
	return true;
}

static void click(struct view *view, int x, int y)
{
	struct events_view *self = own(view);

	if (!current(self))
		return;
	if (box_holds(self->frames_box, x, y)) {
		enter_stack(self, true);
		scroll_click(&self->frames, current_frames(self).count, self->frames_box, x, y);
	} else if (box_holds(view->box, x, y)) {
		enter_stack(self, false);
		scroll_click(&self->scroll, window_count(&self->window), view->box, x, y);
		self->frames = (struct scroll){ 0 };
	}
}

/* The innermost frame whose source is at hand, which is seldom libc's; else the innermost. */
static size_t likeliest_frame(const struct browser *browser, struct id_list frames)
{
	for (size_t i = 0; i < frames.count; i++) {
		const char *file = stacks_frame(browser->stacks, frames.ids[i])->file;
		int fd = file && !starts_with(file, "/usr/include/")
				 ? open_source(browser->options.symfs, file)
				 : -1;

		if (fd >= 0) {
			close(fd);
			return i;
		}
	}
	return 0;
}

static void subject(struct view *view, struct subject *subject)
{
	struct events_view *self = own(view);
	struct stacks *stacks = view->browser->stacks;
	const struct frame *frame;
	const struct sample *sample;
	struct id_list frames;

	if (!current(self))
		return;
	sample = &current(self)->sample;
	frames = current_frames(self);
	frame = stacks_frame(stacks,
			     frames.ids[self->in_stack ? MIN(self->frames.cursor, frames.count - 1)
						       : likeliest_frame(view->browser, frames)]);
	subject_add_function(subject, frame->function);
	subject->line = frame->line;
	subject_add(subject, (struct focus){ "tid", datum_of_id(sample->tid) });
	if (sample->syscall)
		subject_add(subject,
			    (struct focus){ "syscall", datum_of_text(sample->syscall->name) });
	if (sample->errnum)
		subject_add(subject, (struct focus){ "errno", datum_of_errno(sample->errnum) });
}

/* As far as the window goes. */
static bool find_nearby(struct events_view *self, enum find how)
{
	size_t index = self->scroll.cursor, stride = how == FIND_PREVIOUS ? SIZE_MAX : 1;
	struct outbuf room = { 0 };

	if (how != FIND_FROM_HERE)
		index += stride;
	while (index < window_count(&self->window) &&
	       !sample_matches(self->view.browser, &window_sample(&self->window, index)->sample,
			       &room))
		index += stride;
	out_release(&room);
	if (index >= window_count(&self->window))
		return false;
	scroll_jump(&self->scroll, index, self->view.box.height);
	show_match(self);
	return true;
}

static bool find(struct view *view, enum find how)
{
	struct events_view *self = own(view);

	if (!current(self))
		return false;
	if (!find_nearby(self, how))
		request(self,
			(struct window_request){ current(self)->rank, self->window.slowest_first,
						 .searching = true,
						 .backwards = how == FIND_PREVIOUS },
			ACTION_NONE);
	return true;
}

void events_view_search(struct view *view)
{
	request(own(view), (struct window_request){ .place = RANK_FIRST, .searching = true },
		ACTION_NONE);
}

static const struct view_ops ops = {
	.build = build,
	.forget = forget,
	.draw = draw,
	.act = act,
	.click = click,
	.subject = subject,
	.find = find,
};

struct view *events_view_new(void)
{
	struct events_view *self = mem_new(struct events_view);

	self->view.ops = &ops;
	return &self->view;
}
