/* Searching: matching names, walking trees for them, and the commands. */
#include <fnmatch.h>

#include "ui/tui/browser.h"
#include "ui/tui/commands.h"

void search_release(struct search *search)
{
	free(search->text);
	search->text = NULL;
	vec_release(&search->marks);
}

const char *search_locate(const struct search *search, const char *text, size_t *length)
{
	const char *match = search->text ? strcasestr(text, search->text) : NULL;

	if (match) {
		*length = strlen(search->text);
		return match;
	}
	if (!search->text || !strpbrk(search->text, "*?") ||
	    fnmatch(search->text, text, FNM_CASEFOLD))
		return NULL;
	*length = strlen(text);
	return text;
}

bool search_matches(const struct search *search, const char *text)
{
	size_t length;

	return search_locate(search, text, &length);
}

const bool *search_marks(struct search *search, const struct stacks *stacks)
{
	vec_reserve(&search->marks, stacks_function_count(stacks));
	for (u32 id = (u32)search->marks.count; id < stacks_function_count(stacks); id++) {
		bool matches = search_matches(search, stacks_function(stacks, id)->name);

		vec_push(&search->marks, matches);
	}
	return search->marks.items;
}

bool search_has_function(struct search *search, const struct stacks *stacks)
{
	const bool *marks = search_marks(search, stacks);

	return memchr(marks, true, search->marks.count);
}

/* Expands @node if a match lies under it. */
static bool leads_on(const struct tree_search *search, struct tree_node *node)
{
	if (!node->has_children || !tree_weight_towards(search->tree, node, search->marks))
		return false;
	tree_expand(search->tree, node);
	return true;
}

static struct tree_node *first_under(const struct tree_search *search, struct tree_node *node);

/* The first match in the children of @parent from @index on, or under them. */
static struct tree_node *first_among(const struct tree_search *search, struct tree_node *parent,
				     u32 index)
{
	struct tree_node *found = NULL;

	for (; !found && index < parent->child_count; index++) {
		struct tree_node *child = &parent->children[index];

		found = search->marks[child->function] ? child : first_under(search, child);
	}
	return found;
}

static struct tree_node *first_under(const struct tree_search *search, struct tree_node *node)
{
	if (!leads_on(search, node))
		return NULL;
	/* Down a line of only children there is no choice to weigh. */
	while (node->child_count == 1 && !search->marks[node->children->function])
		tree_expand(search->tree, node = node->children);
	return first_among(search, node, 0);
}

/* The last match in the children of @parent before @index, or under them. */
static struct tree_node *last_among(const struct tree_search *search, struct tree_node *parent,
				    u32 index)
{
	struct tree_node *found = NULL;

	while (!found && index--) {
		struct tree_node *child = &parent->children[index];

		if (leads_on(search, child))
			found = last_among(search, child, child->child_count);
		if (!found && search->marks[child->function])
			found = child;
	}
	return found;
}

struct tree_node *tree_search_next(const struct tree_search *search, struct tree_node *from)
{
	struct tree_node *node = from ?: search->top, *found = first_under(search, node);

	for (; !found && node != search->top; node = node->parent)
		found = first_among(search, node->parent, (u32)(node - node->parent->children) + 1);
	return found;
}

struct tree_node *tree_search_previous(const struct tree_search *search, struct tree_node *from)
{
	struct tree_node *top = search->top, *found = NULL;

	if (!from || from == top)
		return leads_on(search, top) ? last_among(search, top, top->child_count) : NULL;
	for (; !found && from != top; from = from->parent) {
		found = last_among(search, from->parent, (u32)(from - from->parent->children));
		if (!found && from->parent != top && search->marks[from->parent->function])
			found = from->parent;
	}
	return found;
}

static void find(struct browser *browser, enum find how)
{
	const struct event *event = browser_event(browser);
	struct view *view = browser_view(browser);

	if (view->ops->find && view->ops->find(view, how))
		return;
	/* Fields and arguments are only in single events. */
	if (!browser->panel && (event->is_tracepoint || event->type->has_results))
		events_view_search(browser_view_named(browser, VIEW_EVENTS));
	else
		browser_say(browser, "No match for '%s'", browser->search.text);
}

static struct error *accept_search(struct browser *browser, const char *text)
{
	search_release(&browser->search);
	if (*text) {
		browser->search.text = mem_strdup(text);
		find(browser, FIND_FROM_HERE);
	}
	return NULL;
}

void start_search(struct browser *browser, enum action action UNUSED)
{
	prompt_open(browser, &(struct prompt_setup){ "Search", .accept = accept_search });
}

void repeat_search(struct browser *browser, enum action action)
{
	if (browser->search.text)
		find(browser, action == ACTION_NEXT_MATCH ? FIND_NEXT : FIND_PREVIOUS);
	else
		browser_say(browser, "Nothing is being searched for; / starts a search");
}
