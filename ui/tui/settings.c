/* Changing the sort keys, the weight and the filter. */
#include "ui/tui/commands.h"
#include "ui/tui/labels.h"

static struct words all_names(const struct browser *browser)
{
	struct words names = { 0 }, fields = { 0 };

	for (const char *const *name = key_names; *name; name++)
		words_add(&names, *name);
	topic_field_names(browser->options.dataset, browser->settings.topic, false, &fields);
	vec_for_each(field, &fields)
		if (!words_contain(&names, *field))
			words_add(&names, *field);
	words_release(&fields);
	return names;
}

static struct error *apply(struct browser *browser, const struct browser_settings *settings,
			   const char *what)
{
	struct error *error;

	browser->settings = *settings;
	error = load_has_settings(browser) ? NULL : load_check_again(browser, what);
	if (error) {
		browser->settings = browser->last_shown;
		return error;
	}
	browser_forget(browser);
	browser_sync(browser);
	return NULL;
}

static struct error *accept_keys(struct browser *browser, const char *text)
{
	struct browser_settings settings = browser->settings;
	struct error *error = NULL;

	settings.keys.count = 0;
	if (text[strspn(text, " ,")])
		error = key_list_parse(browser->options.dataset, text, &settings.keys);
	error = error ?: apply(browser, &settings, "sorting by that");
	if (!error)
		show_view(browser, ACTION_FUNCTIONS);
	return error;
}

void choose_keys(struct browser *browser, enum action action UNUSED)
{
	struct outbuf text = { 0 };
	struct key_list keys;

	browser_keys(browser, &keys);
	for (u32 i = 0; i < keys.count; i++)
		out_printf(&text, "%s%s", i ? "," : "", keys.items[i].name);
	prompt_open(browser, &(struct prompt_setup){ "Sort keys", out_cstr(&text),
						     "Rows are grouped by these keys, separated by "
						     "commas. Tab completes a name.",
						     all_names(browser), accept_keys });
	out_release(&text);
}

static void accept_weight(struct browser *browser, const struct menu_item *item)
{
	struct browser_settings settings = browser->settings;
	struct error *error = weight_parse(browser->options.dataset, item->text, &settings.weight);

	error = error ?: apply(browser, &settings, "that weight");
	if (error)
		browser_complain(browser, error);
}

static void offer_weight(struct browser *browser, struct menu *menu, const char *name, char *detail)
{
	const char *current =
		weight_name(&browser->settings.weight, browser_slice(browser)->weight_kind);

	menu_add(menu, (struct menu_item){ mem_strdup(name), detail, .choose = accept_weight },
		 !strcmp(name, current));
}

void choose_weight(struct browser *browser, enum action action UNUSED)
{
	const struct topic *topic = browser_topic(browser);
	struct menu *menu = menu_open(browser, "Weight");
	struct words fields = { 0 };

	offer_weight(browser, menu, "count", mem_printf("number of %s", items_noun(topic)));
	if (topic->has_time)
		offer_weight(browser, menu, "time", mem_strdup("time spent"));
	if (topic->kind == TOPIC_SAMPLES)
		offer_weight(browser, menu, "period", mem_strdup("events that samples stand for"));
	topic_field_names(browser->options.dataset, browser->settings.topic, true, &fields);
	vec_for_each(field, &fields)
		offer_weight(browser, menu, *field, mem_strdup("sum of this field"));
	words_release(&fields);
}

static struct error *accept_filter(struct browser *browser, const char *text)
{
	const struct level *level = browser_level(browser);
	struct selection selection = browser_selection(browser);
	struct error *error;

	text += strspn(text, " ");
	if (!strcmp(text, selection.where ?: ""))
		return NULL;
	selection.where = *text ? text : NULL;
	error = load_check_again(browser, "a filter")
			?: selection_check(browser->options.dataset, &selection);
	if (error)
		return error;
	if (level->kind == LEVEL_FILTER && !strcmp(text, level[-1].where ?: "")) {
		browser_set_panel(browser, NULL);
		go_back(browser, ACTION_BACK);
	} else {
		browser_push(browser,
			     (struct level){ LEVEL_FILTER, mem_strdup(*text ? text : "no filter"),
					     .where = mem_strdup(text) });
	}
	return NULL;
}

void choose_filter(struct browser *browser, enum action action UNUSED)
{
	struct error *error = load_check_again(browser, "a filter");

	if (error) {
		browser_complain(browser, error);
		return;
	}
	prompt_open(browser, &(struct prompt_setup){ "Filter", browser_selection(browser).where,
						     "Such as: duration > 1ms && errno == ENOENT, "
						     "or: comm ~ \"cc*\". Tab completes a name.",
						     all_names(browser), accept_filter });
}
