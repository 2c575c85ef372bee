/* A list to choose from. */
#include "tpprof/base/escape.h"
#include "ui/tui/browser.h"

#define MENU_WIDTH_MIN 36

struct menu {
	struct dialog dialog;
	const char *title;
	VEC(struct menu_item) items;
	struct scroll scroll;
	struct box box;
	int width;
};

static void choose(struct menu *menu)
{
	struct browser *browser = menu->dialog.browser;
	struct menu_item item = menu->items.items[menu->scroll.cursor];

	item.text = mem_strdup(item.text);
	item.detail = NULL;
	browser_set_dialog(browser, NULL);
	item.choose(browser, &item);
	free(item.text);
}

static void menu_input(struct dialog *dialog, struct input input)
{
	struct menu *menu = container_of(dialog, struct menu, dialog);
	enum action action = input.code == INPUT_WHEEL_UP     ? ACTION_UP
			     : input.code == INPUT_WHEEL_DOWN ? ACTION_DOWN
							      : action_of_key(input.code);
	bool clicked = input.code == INPUT_CLICK;

	if (clicked && box_holds(menu->box, input.x, input.y)) {
		scroll_click(&menu->scroll, menu->items.count, menu->box, input.x, input.y);
		choose(menu);
	} else if (action == ACTION_ZOOM || action == ACTION_RIGHT) {
		choose(menu);
	} else if (clicked || action == ACTION_BACK || action == ACTION_LEFT ||
		   action == ACTION_QUIT) {
		browser_set_dialog(dialog->browser, NULL);
	} else {
		scroll_act(&menu->scroll, action, menu->items.count, menu->box.height);
	}
}

static void menu_draw(struct dialog *dialog, struct grid *grid, struct box body, struct pen footer)
{
	struct menu *menu = container_of(dialog, struct menu, dialog);
	int width = MIN(MAX(menu->width + 4, MENU_WIDTH_MIN), body.width);
	int height = (int)MIN(menu->items.count + 2, (size_t)body.height);
	struct box frame = { (body.width - width) / 2, body.y + (body.height - height) / 3, width,
			     height };

	menu->box = grid_frame(grid, frame, menu->title);
	scroll_fit(&menu->scroll, menu->items.count, menu->box.height);
	for (int row = 0; row < menu->box.height; row++) {
		size_t index = menu->scroll.top + (size_t)row;
		const struct menu_item *item = &menu->items.items[index];
		struct pen pen = pen_at(grid, menu->box, row);

		pen_text_right(&pen, STYLE_DIM, item->detail ?: "");
		pen_text(&pen, STYLE_PLAIN, item->text);
		if (index == menu->scroll.cursor)
			pen_restyle(pen_at(grid, menu->box, row), STYLE_CURSOR);
	}
	pen_text(&footer, STYLE_DIM, " Enter chooses, Esc cancels");
}

static void menu_free(struct dialog *dialog)
{
	struct menu *menu = container_of(dialog, struct menu, dialog);

	vec_for_each(item, &menu->items) {
		free(item->text);
		free(item->detail);
	}
	vec_release(&menu->items);
	free(menu);
}

struct menu *menu_open(struct browser *browser, const char *title)
{
	struct menu *menu = mem_new(struct menu);

	menu->dialog = (struct dialog){ browser, menu_input, menu_draw, menu_free };
	menu->title = title;
	browser_set_dialog(browser, &menu->dialog);
	return menu;
}

void menu_add(struct menu *menu, struct menu_item item, bool current)
{
	int width = (int)(text_width(item.text) + 3 + text_width(item.detail ?: ""));

	if (current)
		menu->scroll.cursor = menu->items.count;
	menu->width = MAX(menu->width, width);
	vec_push(&menu->items, item);
}
