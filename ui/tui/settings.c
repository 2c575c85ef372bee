/* Changing the sort keys, the weight, the filter and what is left out. */
#include "tpprof/base/map.h"
#include "tpprof/syscall/syscalls.h"
#include "ui/tui/commands.h"
#include "ui/tui/labels.h"

/* Of the syscalls on show: all of them together have hundreds. @sizes leaves the summable ones. */
static void add_arguments(struct browser *browser, bool sizes, struct words *names)
{
	struct map seen = { 0 };

	vec_for_each(member, &browser_slice(browser)->members) {
		const struct syscall *syscall = member->entry->key.syscall;

		if (!syscall || map_insert(&seen, (uintptr_t)syscall)->number++)
			continue;
		for (size_t i = 0; i < SYSCALL_ARGS_MAX; i++) {
			const struct syscall_argument *argument = &syscall->arguments[i];

			if (argument->name && (!sizes || argument->kind == VALUE_ULONG))
				words_add_once(names, argument->name);
		}
	}
	map_release(&seen);
}

/* The likeliest first. */
static struct words all_names(struct browser *browser)
{
	struct words names = { 0 }, fields = { 0 };

	for (const struct key_def *def = key_table; def->name; def++)
		words_add(&names, def->name);
	add_arguments(browser, false, &names);
	event_field_names(browser->options.session, browser->settings.event, false, &fields);
	vec_for_each(field, &fields)
		words_add_once(&names, *field);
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
		error = key_list_parse(browser->options.session, text, &settings.keys);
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
	struct error *error = weight_parse(browser->options.session, item->text, &settings.weight);

	error = error ?: apply(browser, &settings, "that weight");
	if (error)
		browser_complain(browser, error);
}

static void offer_weight(struct browser *browser, struct menu *menu, const char *name, char *detail)
{
	enum weight_kind kind = browser_slice(browser)->weight_kind;
	const char *current = weight_name(&browser->settings.weight, kind);

	menu_add(menu, (struct menu_item){ mem_strdup(name), detail, .choose = accept_weight },
		 !strcmp(name, current));
}

/* A field such as write's "count" needs a prefix to be told from the weight or key of that name. */
static void offer_field(struct browser *browser, struct menu *menu, const char *field)
{
	struct weight weight;
	struct error *error = weight_parse(browser->options.session, field, &weight);
	bool hidden = error || weight.kind != WEIGHT_FIELD || !key_is_field(&weight.field);
	char *name = mem_printf("%s%s", hidden ? "field." : "", field);

	offer_weight(browser, menu, name, mem_strdup("sum of this field"));
	error_free(error);
	free(name);
}

void choose_weight(struct browser *browser, enum action action UNUSED)
{
	const struct event *event = browser_event(browser);
	struct menu *menu = menu_open(browser, "Weight");
	struct words fields = { 0 };

	offer_weight(browser, menu, "count", mem_printf("number of %s", samples_noun(event)));
	if (event->has_time)
		offer_weight(browser, menu, "time", mem_strdup("time spent"));
	if (!event->type->has_durations)
		offer_weight(browser, menu, "period", mem_strdup("events that samples stand for"));
	if (event->type->has_results && !event->type->has_functions) {
		offer_weight(browser, menu, "ret", mem_strdup("sum of results, such as bytes"));
		add_arguments(browser, true, &fields);
	} else if (!event->type->has_waits) {
		event_field_names(browser->options.session, browser->settings.event, true, &fields);
	}
	vec_for_each(field, &fields)
		offer_field(browser, menu, *field);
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
			?: selection_check(browser->options.session, &selection);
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

void toggle_trimming(struct browser *browser, enum action action UNUSED)
{
	bool trims = !stacks_are_trimmed(browser->stacks);

	browser_forget(browser);
	stacks_set_trimming(browser->stacks, trims);
	browser_say(browser,
		    trims ? "Leaving out the frames of start-up, kernel entry and the scheduler"
			  : "Showing all frames");
}

void toggle_parked(struct browser *browser, enum action action UNUSED)
{
	bool had_some = browser_slice(browser)->parked.count;

	browser_forget(browser);
	browser->folds_parked = !had_some;
	if (had_some)
		browser_say(browser, "Showing parked threads too");
	else if (!browser_slice(browser)->parked.count)
		browser_say(browser, "There are no parked threads to leave out here");
}
