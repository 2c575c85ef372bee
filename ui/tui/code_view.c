/* The panel of instructions, each under its line of source. */
#include "ui/code_text.h"
#include "ui/tui/labels.h"

#define ADDRESS_WIDTH 8

struct code_view {
	struct view view;
	u32 function;
	bool placed; /* the cursor has been put on the hottest instruction */
	struct disassembly code;
	struct scroll scroll;
};

static const struct hint hints[] = {
	{ ACTION_ORDER, "hottest" },    { ACTION_NEXT_EVENT, "next hottest" },
	{ ACTION_ZOOM, "follow jump" }, { ACTION_SORT, "source only" },
	{ ACTION_SEARCH, "search" },    { ACTION_NONE, NULL },
};

static struct code_view *own(struct view *view)
{
	return container_of(view, struct code_view, view);
}

static void build(struct view *view)
{
	own(view)->code.symfs = view->browser->options.symfs;
	disassembly_update(&own(view)->code, view->slice, own(view)->function);
}

static void release(struct view *view)
{
	disassembly_release(&own(view)->code);
}

static void go_to(struct code_view *self, size_t row)
{
	if (row != NO_ROW)
		scroll_jump(&self->scroll, row, self->view.box.height);
}

static void draw_arrows(struct pen *pen, const char *arrows)
{
	static const char codes[] = "|/\\-", *const lines[] = { "│", "┌", "└", "─" };

	for (const char *at = arrows; *at; at++) {
		const char *code = strchr(codes, *at);

		pen_text(pen, STYLE_DIM, code ? lines[code - codes] : (char[]){ *at, '\0' });
	}
}

static void draw_row(const struct code_view *self, struct pen pen, const struct code_row *row)
{
	AUTO(out_release) struct outbuf text = { 0 };

	if (row->total && !row->is_source) {
		pen_share(&pen, row->self, self->code.total);
		pen_share(&pen, row->total, self->code.total);
	} else {
		pen_take(&pen, 2 * SHARE_WIDTH);
	}
	if (row->is_source)
		pen_take(&pen, ADDRESS_WIDTH + 2);
	else
		pen_printf(&pen, STYLE_DIM, " %*llx ", ADDRESS_WIDTH, row->address);
	draw_arrows(&pen, row->arrows);
	out_char(&text, ' ');
	describe_code_row(row, &text);
	pen_searched(&pen, self->view.browser,
		     row->is_source ? STYLE_LABEL
		     : row->total   ? STYLE_STRONG
				    : STYLE_PLAIN,
		     out_cstr(&text));
	if (row->is_source && row->total)
		pen_printf(&pen, STYLE_DIM, "  %s", share_text(row->total, self->code.total).text);
}

static void draw_heading(const struct code_view *self, struct pen pen)
{
	pen_restyle(pen, STYLE_HEADING);
	pen_heading(&pen, SHARE_WIDTH, "Self", false);
	pen_heading(&pen, SHARE_WIDTH, "Total", false);
	pen_heading(&pen, ADDRESS_WIDTH + 1, "Address", false);
	pen_take(&pen, ARROW_LANES + 3);
	pen_text(&pen, STYLE_HEADING, self->code.symbol);
}

static void draw_note(const struct code_view *self, struct pen pen)
{
	if (self->code.problem)
		pen_printf(&pen, STYLE_ERROR, " %s", self->code.problem->cause);
	else if (slice_has_skid(self->view.slice))
		pen_text(&pen, STYLE_DIM, " Note: " SKID_WARNING);
}

static void draw(struct view *view, struct grid *grid, struct box box)
{
	struct code_view *self = own(view);
	const struct disassembly *code = &self->code;

	if (!code->rows.count) {
		AUTO_FREE char *text = mem_printf("No instructions: %s\n%s",
						  code->problem ? code->problem->cause : "",
						  code->problem ? code->problem->remedy ?: "" : "");

		draw_absence(grid, box, text);
		return;
	}
	draw_note(self, pen_at(grid, box_take_bottom(&box, box.height > 4), 0));
	draw_heading(self, pen_at(grid, box_take_top(&box, box.height > 1), 0));
	view->box = box;
	if (!self->placed)
		go_to(self, disassembly_next_hottest(code, NO_ROW));
	self->placed = true;
	scroll_fit(&self->scroll, code->rows.count, box.height);
	for (int y = 0; y < box.height && self->scroll.top + (size_t)y < code->rows.count; y++) {
		size_t row = self->scroll.top + (size_t)y;

		draw_row(self, pen_at(grid, box, y), &code->rows.items[row]);
		if (row == self->scroll.cursor)
			pen_restyle(pen_at(grid, box, y), STYLE_CURSOR);
	}
}

static void trail(struct view *view, struct outbuf *out)
{
	out_printf(out, "instructions of %s",
		   stacks_function(view->browser->stacks, own(view)->function)->name);
}

static bool find(struct view *view, enum find how)
{
	AUTO(out_release) struct outbuf text = { 0 };
	struct code_view *self = own(view);

	for (size_t step = 0; step < self->code.rows.count; step++) {
		size_t row = find_step(self->scroll.cursor, self->code.rows.count, how, step);

		text.size = 0;
		describe_code_row(&self->code.rows.items[row], &text);
		if (search_matches(&view->browser->search, out_cstr(&text))) {
			go_to(self, row);
			return true;
		}
	}
	return false;
}

static bool act(struct view *view, enum action action)
{
	struct code_view *self = own(view);
	const struct disassembly *code = &self->code;
	size_t cursor = self->scroll.cursor;
	const struct code_row *row = cursor < code->rows.count ? &code->rows.items[cursor] : NULL;

	if (action == ACTION_ORDER || action == ACTION_PREVIOUS_EVENT ||
	    action == ACTION_NEXT_EVENT)
		go_to(self, disassembly_next_hottest(code, action == ACTION_NEXT_EVENT ? cursor
										       : NO_ROW));
	else if (action == ACTION_ZOOM)
		go_to(self, row ? row->target_row : NO_ROW);
	else if (action == ACTION_SORT)
		browser_set_panel(
			view->browser,
			source_view_new(self->function, row && !row->inlined ? row->line : 0));
	else if (action == ACTION_SOURCE)
		browser_set_panel(view->browser, NULL);
	else
		return scroll_act(&self->scroll, action, code->rows.count, view->box.height);
	return true;
}

static void click(struct view *view, int x, int y)
{
	scroll_click(&own(view)->scroll, own(view)->code.rows.count, view->box, x, y);
}

static void subject(struct view *view, struct subject *subject)
{
	subject_add_function(subject, own(view)->function);
}

static const struct view_ops ops = {
	.build = build,
	.release = release,
	.draw = draw,
	.trail = trail,
	.act = act,
	.click = click,
	.subject = subject,
	.find = find,
};

struct view *code_view_new(u32 function)
{
	struct code_view *self = mem_new(struct code_view);

	self->view.ops = &ops;
	self->view.hints = hints;
	self->function = function;
	return &self->view;
}
