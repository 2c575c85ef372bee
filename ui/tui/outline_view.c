/* The functions, top-down and bottom-up views. */
#include "ui/tui/labels.h"
#include "ui/tui/outline_lines.h"

/* A new tree is open along its heaviest path for as long as that has this share. */
#define HOT_PATH_SHARE 0.1

struct outline_view {
	struct view view;
	enum view_id id;
	struct outline outline;
	struct line cursor;
	int cursor_y; /* its place on the screen, which it keeps while rows move around it */
	struct bookmark bookmark;
	bool introduced; /* what a new view opens by itself has been opened */
	bool marked;     /* the cursor is to return to @bookmark, not to stay on the first line */
};

static struct outline_view *own(struct view *view)
{
	return container_of(view, struct outline_view, view);
}

static bool is_empty(const struct outline_view *self)
{
	return !self->view.slice->members.count;
}

static int heavier_self_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: COMPARE(b->id, a->id);
}

static void build_rows(struct outline_view *self)
{
	const struct browser *browser = self->view.browser;
	bool totals = browser->options.totals != TOTALS_HIDDEN;
	struct key_list keys;
	struct rows *rows;

	browser_keys(browser, &keys);
	rows = rows_new(self->view.slice, &keys, totals);
	if (!browser->by_total)
		vec_sort(rows, heavier_self_first);
	outline_set_rows(&self->outline, rows,
			 browser->callees && totals ? TOWARDS_CALLEES : TOWARDS_CALLERS);
}

static void build_tree(struct outline_view *self)
{
	enum tree_direction direction =
		self->id == VIEW_TOP_DOWN ? TOWARDS_CALLEES : TOWARDS_CALLERS;
	u32 function = browser_zoomed_function(self->view.browser);

	outline_set_tree(&self->outline,
			 function == NO_FUNCTION
				 ? tree_of_slice(self->view.slice, direction)
				 : tree_of_function(self->view.slice, function, direction),
			 direction);
}

static void open_hot_path(struct outline_view *self, struct line line)
{
	struct outline *outline = &self->outline;
	struct tree_node *node = outline_node(outline, line);

	while (node->has_children &&
	       fraction(node->weight, self->view.slice->weight) >= HOT_PATH_SHARE) {
		outline_fold(outline, line, FOLD_OPEN);
		tree_expand(outline_tree(outline, line.row), node);
		line.node = node = node->children;
	}
}

static void introduce(struct outline_view *self)
{
	const struct browser *browser = self->view.browser;
	const struct rows *rows = self->outline.rows;
	u32 function = browser_zoomed_function(browser);

	self->introduced = true;
	if (self->id == VIEW_TOP_DOWN || (!rows && browser->levels.count > 1))
		open_hot_path(self, self->cursor);
	for (size_t row = 0; rows && function != NO_FUNCTION && row < rows->count; row++) {
		if (rows->items[row].function != function)
			continue;
		self->cursor = (struct line){ row, NULL };
		self->cursor_y = (int)MIN(row, 2);
		outline_fold(&self->outline, self->cursor, FOLD_OPEN);
		break;
	}
}

static void build(struct view *view)
{
	struct outline_view *self = own(view);

	if (is_empty(self))
		return;
	if (self->id == VIEW_FUNCTIONS)
		build_rows(self);
	else
		build_tree(self);
	self->cursor = outline_first(&self->outline);
	if (!self->introduced)
		introduce(self);
	else if (self->marked)
		outline_return(&self->outline, &self->bookmark, &self->cursor);
}

static void forget(struct view *view)
{
	struct outline_view *self = own(view);
	struct line before = self->cursor;

	if (!is_empty(self)) {
		self->marked |= outline_previous(&self->outline, &before) ||
				(self->outline.rows && self->outline.folds.count);
		outline_mark(&self->outline, self->cursor, &self->bookmark);
	}
	outline_clear(&self->outline);
}

static void release(struct view *view)
{
	map_release(&own(view)->outline.folds);
	vec_release(&own(view)->bookmark.functions);
}

/* Returns how far it got. */
static int step(struct outline *outline, struct line *line, int distance)
{
	int done = 0;

	while (done < distance && outline_next(outline, line))
		done++;
	while (done > distance && outline_previous(outline, line))
		done--;
	return done;
}

static void draw(struct view *view, struct grid *grid, struct box box)
{
	struct outline_view *self = own(view);
	struct line line = self->cursor;
	VEC(struct line) lines = { 0 };
	int last;

	if (draw_if_empty(view, grid, box))
		return;
	view->box = box;
	box_take_top(&view->box, box.height > 1);
	last = MAX(view->box.height - 1, 0);
	/* The cursor moves down the screen rather than leave its foot empty. */
	self->cursor_y = last - step(&self->outline, &line, last - MIN(self->cursor_y, last));
	line = self->cursor;
	self->cursor_y = -step(&self->outline, &line, -self->cursor_y);
	do
		vec_push(&lines, line);
	while ((int)lines.count <= last && outline_next(&self->outline, &line));
	draw_outline(view, &self->outline, grid, box, lines.items, (int)lines.count,
		     self->cursor_y);
	vec_release(&lines);
}

static void move(struct outline_view *self, int distance)
{
	int y = self->cursor_y + step(&self->outline, &self->cursor, distance);

	self->cursor_y = MAX(y, 0);
}

static bool same_line(struct line a, struct line b)
{
	return a.row == b.row && a.node == b.node;
}

/* The screen scrolls only if @target is not on it. */
static void jump(struct outline_view *self, struct line target)
{
	struct line line = self->cursor;
	int y = self->cursor_y + step(&self->outline, &line, -self->cursor_y);

	while (y < self->view.box.height && !same_line(line, target))
		y = outline_next(&self->outline, &line) ? y + 1 : self->view.box.height;
	self->cursor_y = y < self->view.box.height ? y : self->view.box.height / 2;
	self->cursor = target;
}

static bool shows_children(struct outline_view *self)
{
	return outline_is_open(&self->outline, self->cursor) &&
	       outline_node(&self->outline, self->cursor)->has_children;
}

static void collapse_all(struct outline_view *self)
{
	while (outline_parent(&self->outline, &self->cursor))
		;
	outline_fold_all(&self->outline, false);
	outline_fold(&self->outline, self->cursor, FOLD_CLOSED);
}

static bool rearrange(struct outline_view *self, enum action action)
{
	struct browser *browser = self->view.browser;

	if (self->id != VIEW_FUNCTIONS) {
		if (action == ACTION_REVERSE)
			browser_level(browser)->view =
				self->id == VIEW_TOP_DOWN ? VIEW_BOTTOM_UP : VIEW_TOP_DOWN;
		return action == ACTION_REVERSE;
	}
	if (browser->options.totals == TOTALS_HIDDEN) {
		browser_say(browser,
			    "--no-children leaves out totals and callees; view 2 has them");
		return true;
	}
	browser->by_total ^= action == ACTION_ORDER;
	browser->callees ^= action == ACTION_REVERSE;
	self->cursor.node = NULL;
	vec_for_each(level, &browser->levels)
		view_forget(level->views[VIEW_FUNCTIONS]);
	self->marked = action == ACTION_REVERSE;
	return true;
}

static bool act(struct view *view, enum action action)
{
	struct outline_view *self = own(view);
	struct outline *outline = &self->outline;
	struct line line = self->cursor;

	if (is_empty(self))
		return false;
	switch (action) {
	case ACTION_UP:
	case ACTION_DOWN:
		move(self, action_distance(action, 0));
		break;
	case ACTION_PAGE_UP:
	case ACTION_PAGE_DOWN:
		step(outline, &self->cursor, action_distance(action, view->box.height));
		break;
	case ACTION_FIRST:
		self->cursor = outline_first(outline);
		self->marked = false;
		break;
	case ACTION_LAST:
		self->cursor = outline_last(outline);
		break;
	case ACTION_LEFT:
		if (shows_children(self))
			outline_fold(outline, line, FOLD_CLOSED);
		else if (outline_parent(outline, &line))
			jump(self, line);
		break;
	case ACTION_RIGHT:
		if (shows_children(self))
			move(self, 1);
		else
			outline_fold(outline, line, FOLD_OPEN);
		break;
	case ACTION_TOGGLE:
		outline_fold(outline, line, shows_children(self) ? FOLD_CLOSED : FOLD_OPEN);
		break;
	case ACTION_EXPAND:
	case ACTION_COLLAPSE:
		outline_fold(outline, line,
			     action == ACTION_EXPAND ? FOLD_ALL_OPEN : FOLD_ALL_CLOSED);
		break;
	case ACTION_EXPAND_ALL:
		outline_fold_all(outline, true);
		break;
	case ACTION_COLLAPSE_ALL:
		collapse_all(self);
		break;
	case ACTION_ORDER:
	case ACTION_REVERSE:
		return rearrange(self, action);
	default:
		return false;
	}
	return true;
}

static void click(struct view *view, int x, int y)
{
	struct outline_view *self = own(view);
	int distance = y - view->box.y - self->cursor_y;
	struct line line = self->cursor;

	if (is_empty(self) || !box_holds(view->box, x, y))
		return;
	if (!distance)
		act(view, ACTION_TOGGLE);
	else if (step(&self->outline, &line, distance) == distance)
		move(self, distance);
}

static void subject(struct view *view, struct subject *subject)
{
	struct outline_view *self = own(view);
	const struct rows *rows = self->outline.rows;

	if (is_empty(self))
		return;
	if (rows && !self->cursor.node)
		subject_add_row(subject, &rows->keys, &rows->items[self->cursor.row]);
	else
		subject_add_function(subject, outline_node(&self->outline, self->cursor)->function);
}

static bool line_matches(struct outline_view *self, struct line line)
{
	struct browser *browser = self->view.browser;
	const struct rows *rows = self->outline.rows;
	struct outbuf text = { 0 };
	bool matches = false;

	if (line.node || !rows) {
		u32 function = outline_node(&self->outline, line)->function;

		return function != NO_FUNCTION &&
		       search_marks(&browser->search, browser->stacks)[function];
	}
	for (u32 i = 0; !matches && i < rows->keys.count; i++) {
		text.size = 0;
		datum_write(&rows->items[line.row].values[i], &text);
		matches = search_matches(&browser->search, out_cstr(&text));
	}
	out_release(&text);
	return matches;
}

/* Moves @line to the next or previous match within its row's tree. */
static bool find_in_tree(struct outline_view *self, struct line *line, bool backwards)
{
	struct browser *browser = self->view.browser;
	struct tree *tree = outline_tree(&self->outline, line->row);
	const struct tree_search search = { tree, tree_root(tree),
					    search_marks(&browser->search, browser->stacks) };

	line->node = backwards ? tree_search_previous(&search, line->node)
			       : tree_search_next(&search, line->node);
	return line->node;
}

/* The same among the rows, or else among the nodes of all trees. False at either end. */
static bool find_onwards(struct outline_view *self, struct line *line, bool backwards,
			 bool in_trees)
{
	while (line->row < self->outline.trees.count) {
		if (in_trees ? find_in_tree(self, line, backwards) : line_matches(self, *line))
			return true;
		line->row += backwards ? SIZE_MAX : 1;
	}
	return false;
}

/* Rows come first, then what lies inside their trees, then rows again. */
static bool find(struct view *view, enum find how)
{
	struct outline_view *self = own(view);
	bool backwards = how == FIND_PREVIOUS, in_trees;
	struct line line = self->cursor;

	if (is_empty(self))
		return false;
	if (how == FIND_FROM_HERE && line_matches(self, line))
		return true;
	if (how == FIND_FROM_HERE && self->outline.rows)
		line = (struct line){ 0 };
	else if (!line.node)
		line.row += backwards ? SIZE_MAX : 1;
	in_trees = line.node;
	for (int pass = 0; pass < 3; pass++, in_trees = !in_trees) {
		if ((!in_trees ||
		     search_has_function(&view->browser->search, view->slice->stacks)) &&
		    find_onwards(self, &line, backwards, in_trees)) {
			outline_reveal(&self->outline, line);
			jump(self, line);
			return true;
		}
		line = (struct line){ backwards ? self->outline.trees.count - 1 : 0, NULL };
	}
	return false;
}

static const struct hint row_hints[] = {
	{ ACTION_ZOOM, "zoom" },        { ACTION_TOGGLE, "open" },
	{ ACTION_SOURCE, "source" },    { ACTION_SEARCH, "search" },
	{ ACTION_ORDER, "self/total" }, { ACTION_REVERSE, "callers/callees" },
	{ ACTION_NONE, NULL },
};

static const struct hint tree_hints[] = {
	{ ACTION_ZOOM, "zoom" },     { ACTION_TOGGLE, "open" },         { ACTION_SOURCE, "source" },
	{ ACTION_SEARCH, "search" }, { ACTION_EXPAND_ALL, "open all" }, { ACTION_NONE, NULL },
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

struct view *outline_view_new(enum view_id id)
{
	struct outline_view *self = mem_new(struct outline_view);

	self->view.ops = &ops;
	self->view.hints = id == VIEW_FUNCTIONS ? row_hints : tree_hints;
	self->id = id;
	return &self->view;
}
