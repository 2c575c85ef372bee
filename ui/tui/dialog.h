/* Things that take all input until they close: menus, prompts and the range picker. */
#pragma once

#include "tpprof/base/words.h"
#include "ui/tui/view.h"

struct dialog {
	struct browser *browser;
	/* May close the dialog. */
	void (*input)(struct dialog *dialog, struct input input);
	void (*draw)(struct dialog *dialog, struct grid *grid, struct box body, struct pen footer);
	void (*free)(struct dialog *dialog);
};

struct menu_item {
	char *text, *detail; /* the menu frees both; @detail may be NULL */
	/* Runs once the menu has closed. */
	void (*choose)(struct browser *browser, const struct menu_item *item);
	struct focus focus;
	enum action action;
};

struct menu;

/* Shows at once; add at least one item. */
struct menu *menu_open(struct browser *browser, const char *title);
void menu_add(struct menu *menu, struct menu_item item, bool current);

struct prompt_setup {
	const char *label;
	const char *text;   /* to start from; typing replaces it; or NULL */
	const char *help;   /* or NULL */
	struct words names; /* listed, and completed by Tab; the prompt takes them */
	/* An error keeps the prompt open, and is shown. */
	struct error *(*accept)(struct browser *browser, const char *text);
};

void prompt_open(struct browser *browser, const struct prompt_setup *setup);
