/* The flame graph. It hangs from its root, so that it scrolls like the other views. */
#include "tpprof/base/escape.h"
#include "ui/tui/labels.h"
#include "ui/tui/outline.h"
#include "ui/tui/shorten.h"

/* A search zooms in until its match has this many columns. */
#define MATCH_WIDTH_MIN 8
#define NAMED_WIDTH_MIN 3
/* Lines kept in sight beyond the cursor, where there are any. */
#define LOOK_AHEAD 4
/* Blocks this wide make a trunk, which says little. */
#define TRUNK_SHARE 0.85

struct block {
	struct tree_node *node; /* NULL for all the children that are too narrow to draw */
	u32 depth;
	int x, width;
};

struct flame_view {
	struct view view;
	enum tree_direction direction;
	struct tree *tree;
	struct tree_node *zoom, *cursor; /* the cursor is above the zoom, at it or under it */
	struct bookmark zoom_mark, cursor_mark;
	VEC(struct block) blocks; /* left to right within each depth */
	u32 top;                  /* the depth of the first line */
	bool introduced;
	char *weighed_search; /* what @matched_weight is for; or NULL */
	u64 matched_weight;
};

static struct flame_view *own(struct view *view)
{
	return container_of(view, struct flame_view, view);
}

static void build(struct view *view)
{
	struct flame_view *self = own(view);

	self->tree = tree_of_slice(view->slice, self->direction);
	self->zoom = bookmark_find(&self->zoom_mark, self->tree);
	self->cursor = bookmark_find(&self->cursor_mark, self->tree);
}

static void forget(struct view *view)
{
	struct flame_view *self = own(view);

	if (view->slice->members.count) {
		bookmark_node(&self->zoom_mark, self->zoom);
		bookmark_node(&self->cursor_mark, self->cursor);
	}
	tree_free(self->tree);
	self->blocks.count = 0;
	free(self->weighed_search);
	self->weighed_search = NULL;
}

static void release(struct view *view)
{
	vec_release(&own(view)->zoom_mark.functions);
	vec_release(&own(view)->cursor_mark.functions);
	vec_release(&own(view)->blocks);
}

static struct tree_node *ancestor_at(struct tree_node *node, u32 depth)
{
	while (node->depth > depth)
		node = node->parent;
	return node;
}

static double columns_of(const struct flame_view *self, const struct tree_node *node)
{
	return self->view.box.width * fraction(node->weight, self->zoom->weight);
}

/* Zooms out or in by as little as gives the cursor @columns. */
static void keep_in_sight(struct flame_view *self, int columns)
{
	struct tree_node *cursor = self->cursor;

	while (ancestor_at(cursor, self->zoom->depth) != ancestor_at(self->zoom, cursor->depth))
		self->zoom = self->zoom->parent;
	while (self->zoom->depth < cursor->depth && columns_of(self, cursor) < columns)
		self->zoom = ancestor_at(cursor, self->zoom->depth + 1);
}

static void add_block(struct flame_view *self, struct tree_node *node, u32 depth, double from,
		      double to)
{
	int x = (int)(from + 0.5), width = (int)(to + 0.5) - x;

	if (width > 0)
		vec_push(&self->blocks, (struct block){ node, depth, x, width });
}

static void place_children(struct flame_view *self, struct tree_node *node, double x, u32 deepest)
{
	double end = x + columns_of(self, node) * (1 - fraction(node->self, node->weight));

	if (node->depth >= deepest || !node->has_children)
		return;
	tree_expand(self->tree, node);
	for (u32 i = 0; i < node->child_count; i++) {
		struct tree_node *child = &node->children[i];
		double columns = columns_of(self, child);

		if (columns < 1) {
			add_block(self, NULL, child->depth, x, end);
			break;
		}
		add_block(self, child, child->depth, x, x + columns);
		place_children(self, child, x, deepest);
		x += columns;
	}
}

static void lay_out(struct flame_view *self)
{
	u32 height = (u32)MAX(self->view.box.height, 1), depth = self->cursor->depth;
	u32 margin = MIN(LOOK_AHEAD, (height - 1) / 2), deepest = 0;

	keep_in_sight(self, 1);
	self->top = MIN(self->top, depth - MIN(depth, margin));
	self->top = MAX(self->top + height, depth + margin + 1) - height;
	self->blocks.count = 0;
	for (u32 above = 0; above <= self->zoom->depth; above++)
		add_block(self, ancestor_at(self->zoom, above), above, 0, self->view.box.width);
	place_children(self, self->zoom, 0, self->top + height);
	vec_for_each(block, &self->blocks)
		deepest = MAX(deepest, block->depth);
	self->top = MIN(self->top, MAX(deepest + 1, height) - height);
}

/* A trunk that would fill most of the screen starts out scrolled off it. */
static void skip_trunk(struct flame_view *self)
{
	struct tree_node *node = self->cursor;

	for (; node->has_children; node = node->children) {
		tree_expand(self->tree, node);
		if (fraction(node->children->weight, self->view.slice->weight) < TRUNK_SHARE)
			break;
	}
	if (node->depth > (u32)self->view.box.height * 2 / 3) {
		self->cursor = node;
		self->top = node->depth;
	}
	self->introduced = true;
}

static const char *name_of(const struct flame_view *self, const struct tree_node *node)
{
	return node->parent ? stacks_function(self->view.browser->stacks, node->function)->name
			    : "all";
}

static enum style style_of(const struct flame_view *self, const struct tree_node *node)
{
	const struct browser *browser = self->view.browser;
	const struct function *function;
	u32 shade = 0;

	if (node == self->cursor)
		return STYLE_CURSOR;
	if (!node->parent)
		return STYLE_FLAME_ANCESTOR;
	function = stacks_function(browser->stacks, node->function);
	if (search_matches(&browser->search, function->name))
		return STYLE_MATCH;
	if (node->depth < self->zoom->depth)
		return STYLE_FLAME_ANCESTOR;
	if (function->kind == FRAME_LABEL || function->unnamed)
		return STYLE_FLAME_LABEL;
	for (const char *at = function->name; *at; at++)
		shade = shade * 31 + (u8)*at;
	return (function->kind == FRAME_KERNEL ? STYLE_FLAME_KERNEL : STYLE_FLAME_USER) +
	       shade % FLAME_SHADES;
}

static void draw_block(const struct flame_view *self, struct pen pen, const struct tree_node *node)
{
	struct outbuf name = { 0 };
	enum style style;

	if (!node) {
		pen_repeat(&pen, STYLE_DIM, "░", pen_room(&pen));
		return;
	}
	style = style_of(self, node);
	pen_text(&pen, style, "▏");
	if (pen_room(&pen) >= NAMED_WIDTH_MIN) {
		shorten_name(name_of(self, node), pen_room(&pen), &name);
		pen_text(&pen, style, out_cstr(&name));
		out_release(&name);
	}
	pen_repeat(&pen, style, pen.grid->colour ? " " : "─", pen_room(&pen));
}

static void draw_matched_share(struct flame_view *self, struct pen *pen)
{
	struct browser *browser = self->view.browser;
	char *text;

	if (!self->weighed_search || strcmp(self->weighed_search, browser->search.text) != 0) {
		free(self->weighed_search);
		self->weighed_search = mem_strdup(browser->search.text);
		self->matched_weight =
			tree_weight_towards(self->tree, tree_root(self->tree),
					    search_marks(&browser->search, browser->stacks));
	}
	text = mem_printf(" matched %s ",
			  share_text(self->matched_weight, self->view.slice->weight).text);
	pen_text_right(pen, STYLE_MATCH, text);
	free(text);
}

/* What the cursor is on, in full. */
static void draw_status(struct flame_view *self, struct pen pen)
{
	const struct browser *browser = self->view.browser;
	const struct tree_node *node = self->cursor;
	struct outbuf text = { 0 };

	if (browser->search.text)
		draw_matched_share(self, &pen);
	pen_share(&pen, node->weight, self->view.slice->weight);
	write_amount(browser, node->count, node->weight, &text);
	pen_printf(&pen, STYLE_DIM, "  %s  ", out_cstr(&text));
	text.size = 0;
	shorten_name(name_of(self, node), pen_room(&pen), &text);
	pen_text(&pen, STYLE_STRONG, out_cstr(&text));
	if (node->parent)
		pen_printf(&pen, STYLE_DIM, "  %s", binary_label(browser, node->function));
	out_release(&text);
}

static void draw(struct view *view, struct grid *grid, struct box box)
{
	struct flame_view *self = own(view);
	struct pen status;
	bool goes_on = false;

	if (draw_if_empty(view, grid, box))
		return;
	status = pen_at(grid, box_take_bottom(&box, box.height > 1), 0);
	view->box = box;
	if (!self->introduced)
		skip_trunk(self);
	lay_out(self);
	vec_for_each(block, &self->blocks) {
		int row = (int)block->depth - (int)self->top;
		struct pen pen = pen_at(grid, box, row);

		pen_take(&pen, block->x);
		draw_block(self, pen_take(&pen, block->width), block->node);
		goes_on |= row >= box.height;
	}
	if (goes_on)
		pen_text_right(&status, STYLE_ACCENT, " ▾ more below ");
	if (self->top) {
		char *text = mem_printf(" ▴ %u above ", self->top);

		pen_text_right(&status, STYLE_ACCENT, text);
		free(text);
	}
	draw_status(self, status);
}

static void trail(struct view *view, struct outbuf *out)
{
	struct flame_view *self = own(view);

	if (self->zoom->parent)
		out_str(out, name_of(self, self->zoom));
	else if (self->direction == TOWARDS_CALLERS)
		out_str(out, "callees first");
}

/* To the neighbouring block on the cursor's line, whoever its parent is. */
static void move_sideways(struct flame_view *self, bool right)
{
	struct tree_node *previous = NULL, *cursor = self->cursor;

	lay_out(self);
	vec_for_each(block, &self->blocks) {
		if (!block->node || block->depth != cursor->depth)
			continue;
		if (previous && (right ? previous : block->node) == cursor)
			self->cursor = right ? block->node : previous;
		previous = block->node;
	}
}

static void move_vertically(struct flame_view *self, int distance)
{
	for (; distance < 0 && self->cursor->parent; distance++)
		self->cursor = self->cursor->parent;
	for (; distance > 0 && self->cursor->has_children; distance--) {
		tree_expand(self->tree, self->cursor);
		self->cursor = self->cursor->depth < self->zoom->depth
				       ? ancestor_at(self->zoom, self->cursor->depth + 1)
				       : self->cursor->children;
	}
	keep_in_sight(self, 1);
}

static void reverse(struct flame_view *self)
{
	self->direction = self->direction == TOWARDS_CALLEES ? TOWARDS_CALLERS : TOWARDS_CALLEES;
	self->zoom = self->cursor = tree_root(self->tree);
	self->introduced = false;
	view_forget(&self->view);
}

static bool act(struct view *view, enum action action)
{
	struct flame_view *self = own(view);
	int distance = action_distance(action, view->box.height);

	if (action == ACTION_REVERSE) {
		reverse(self);
		return true;
	}
	if (distance)
		move_vertically(self, distance);
	else if (action == ACTION_LEFT || action == ACTION_RIGHT)
		move_sideways(self, action == ACTION_RIGHT);
	else if ((action == ACTION_ZOOM || action == ACTION_TOGGLE) && self->zoom != self->cursor)
		self->zoom = self->cursor;
	else if ((action == ACTION_BACK || action == ACTION_TOGGLE) && self->zoom->parent)
		self->zoom = tree_root(self->tree);
	else
		return false;
	/* A cursor too narrow to see would zoom straight back in. */
	while (self->cursor->depth > self->zoom->depth && columns_of(self, self->cursor) < 1)
		self->cursor = self->cursor->parent;
	return true;
}

static void click(struct view *view, int x, int y)
{
	struct flame_view *self = own(view);

	vec_for_each(block, &self->blocks) {
		struct box box = { view->box.x + block->x,
				   view->box.y + (int)block->depth - (int)self->top, block->width,
				   1 };

		if (!block->node || !box_holds(box, x, y) || !box_holds(view->box, x, y))
			continue;
		if (block->node == self->cursor)
			self->zoom = block->node;
		self->cursor = block->node;
	}
}

static void subject(struct view *view, struct subject *subject)
{
	subject_add_function(subject, own(view)->cursor->function);
}

static bool find(struct view *view, enum find how)
{
	struct flame_view *self = own(view);
	const struct tree_search search = { self->tree, tree_root(self->tree),
					    search_marks(&view->browser->search,
							 view->browser->stacks) };
	struct tree_node *(*next)(const struct tree_search *, struct tree_node *) =
		how == FIND_PREVIOUS ? tree_search_previous : tree_search_next;
	struct tree_node *found = self->cursor;

	if (how != FIND_FROM_HERE || !found->parent || !search.marks[found->function])
		found = next(&search, found) ?: next(&search, NULL);
	if (!found)
		return false;
	self->cursor = found;
	keep_in_sight(self, how == FIND_FROM_HERE ? 1 : MATCH_WIDTH_MIN);
	return true;
}

static const struct hint hints[] = {
	{ ACTION_ZOOM, "zoom" },       { ACTION_SEARCH, "search" }, { ACTION_SOURCE, "source" },
	{ ACTION_REVERSE, "reverse" }, { ACTION_NONE, NULL },
};

static const struct view_ops ops = {
	.build = build,
	.forget = forget,
	.release = release,
	.draw = draw,
	.trail = trail,
	.act = act,
	.click = click,
	.subject = subject,
	.find = find,
};

struct view *flame_view_new(void)
{
	struct flame_view *self = mem_new(struct flame_view);

	self->view = (struct view){ .ops = &ops, .hints = hints };
	return &self->view;
}
