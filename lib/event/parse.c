/*
 * The punctuation of -e:
 *
 *	list   = item { "," item }
 *	item   = event | [ name ] "{" event { "," event } "}" [ ":" modifiers ]
 *	event  = head [ "/" terms "/" [ [ ":" ] modifiers ] ]
 */
#include <ctype.h>
#include <strings.h>

#include "parser.h"
#include "tpprof/abi/probes.h"

#define EVENT_TEXT_MAX 4096

size_t unquoted_span(const char *text, const char *stops)
{
	bool quoted = false;
	size_t length = 0;

	for (; text[length] && (quoted || !strchr(stops, text[length])); length++)
		quoted ^= text[length] == '\'';
	return length;
}

static bool take(const char **at, char wanted)
{
	*at += strspn(*at, BLANKS);
	if (**at != wanted)
		return false;
	(*at)++;
	return true;
}

static char *take_modifiers(const char **at)
{
	const char *start;

	take(at, ':');
	start = *at + strspn(*at, BLANKS);
	*at = start + strcspn(start, ",{}" BLANKS);
	return *at > start ? mem_strndup(start, (size_t)(*at - start)) : NULL;
}

static size_t head_length(const char *text)
{
	size_t length = strcspn(text, ",{}/");

	/* A breakpoint's length also follows a slash. */
	if (!strncasecmp(text, "mem:", 4) && text[length] == '/' && isdigit((u8)text[length + 1]))
		length += 1 + strcspn(text + length + 1, ",{}/");
	return length;
}

static struct error *scan_event(const char **at, struct event_text *text)
{
	size_t length = head_length(*at);
	char *head = mem_strndup(*at, length);

	words_split(&text->head, head, ":");
	text->names_table = starts_with(head + strcspn(head, ":"), "::");
	free(head);
	*at += length;
	if (!text->head.count)
		return error_usage("an event's name is missing");
	vec_for_each(part, &text->head)
		if (strpbrk(*part, BLANKS))
			return error_remedy(error_usage("'%s' has a space in it", *part),
					    "separate events with commas");
	if (take(at, '/')) {
		length = unquoted_span(*at, "/");
		text->terms = mem_strndup(*at, length);
		*at += length;
		if (!take(at, '/'))
			return error_remedy(error_usage("the closing slash is missing"),
					    "write EVENT/TERMS/, such as cpu-clock/period=100000/");
		text->modifiers = take_modifiers(at);
	}
	return NULL;
}

/* Puts the event as written before a cause that does not already quote it. */
static struct error *blame(struct error *error, const char *start, const char *end)
{
	char *written;

	if (!error || !error->is_usage || start == end)
		return error;
	written = mem_strndup(start, (size_t)(end - start));
	if (!strstr(error->cause, written))
		error_context(error, "%s", written);
	free(written);
	return error;
}

bool names_probe(const char *text)
{
	return !strncasecmp(text, FUNC_PREFIX, strlen(FUNC_PREFIX)) ||
	       !strncasecmp(text, KFUNC_PREFIX, strlen(KFUNC_PREFIX)) ||
	       !strncasecmp(text, USDT_PREFIX, strlen(USDT_PREFIX));
}

/* A function's name may have slashes and blanks, and within brackets commas too. */
size_t probe_text_length(const char *text)
{
	size_t length = 0, depth = 0;

	for (; text[length] && (depth || text[length] != ','); length++) {
		if (!strncmp(text + length, "operator", strlen("operator")))
			length += strlen("operator") - 1 +
				  strspn(text + length + strlen("operator"), "<>");
		else if (strchr("<([", text[length]))
			depth++;
		else if (depth && strchr(">)]", text[length]))
			depth--;
	}
	return length;
}

static struct error *parse_probe(struct event_list *list, const char **at)
{
	size_t length = probe_text_length(*at);

	event_list_add(list, mem_strndup(*at, length), PERF_TYPE_TRACEPOINT, 0)->probe =
		PROBE_UNPLACED;
	*at += length;
	return NULL;
}

static struct error *parse_event(struct event_list *list, const char **at)
{
	const char *start = *at += strspn(*at, BLANKS);
	struct event_text text = { 0 };
	struct error *error = scan_event(at, &text);

	if (!error && *at - start > EVENT_TEXT_MAX)
		error = error_usage("an event is longer than the limit of %d bytes",
				    EVENT_TEXT_MAX);
	else
		error = blame(error ?: add_events(list, &text), start, *at);
	if (!error && list->count > EVENTS_MAX)
		error = error_usage("more than the limit of %d events", EVENTS_MAX);
	words_release(&text.head);
	free(text.terms);
	free(text.modifiers);
	return error;
}

static bool take_group_start(const char **at)
{
	const char *brace = *at + strcspn(*at, ",{}/:");

	if (*brace != '{')
		return false;
	*at = brace + 1;
	return true;
}

static struct error *parse_group(struct event_list *list, const char **at)
{
	size_t leader = list->count;
	struct error *error;
	char *modifiers;

	do {
		if (take_group_start(at))
			return error_usage("a group cannot hold another group");
		if (names_probe(*at + strspn(*at, BLANKS)))
			return error_usage("a group cannot hold func:, kfunc: or usdt:");
		error = parse_event(list, at);
	} while (!error && take(at, ','));
	if (error)
		return error;
	if (!take(at, '}'))
		return error_remedy(
			error_usage("the group's closing brace is missing"),
			"write '{a,b}', with the quotes, or the shell takes the braces");
	modifiers = take_modifiers(at);
	for (size_t i = leader; !error && i < list->count; i++) {
		struct event_spec *spec = &list->items[i];

		spec->leader = (u32)leader;
		if (modifiers)
			error = apply_modifiers(spec, modifiers);
		/* The kernel takes these two from the leader, for the whole group. */
		if (i > leader)
			spec->attr.pinned = spec->attr.exclusive = 0;
	}
	free(modifiers);
	return error ?: event_list_narrow_group(list, leader);
}

static struct error *parse_list(struct event_list *list, const char *at)
{
	size_t first = list->count;
	struct error *error = NULL;

	while (!error && *(at += strspn(at, "," BLANKS))) {
		if (names_probe(at))
			error = parse_probe(list, &at);
		else
			error = take_group_start(&at) ? parse_group(list, &at)
						      : parse_event(list, &at);
		if (!error && !take(&at, ',') && *at)
			error = error_remedy(error_usage("cannot make sense of '%s'", at),
					     "separate events with commas");
	}
	if (!error && list->count == first)
		error = error_remedy(error_usage("the list of events is empty"),
				     "'tpprof list' shows the events of this machine");
	return error;
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
	bool all_syscalls = list->all_syscalls;
	size_t first = list->count;
	struct error *error = parse_list(list, text);

	if (error) {
		while (list->count > first)
			event_spec_release(&list->items[--list->count]);
		list->all_syscalls = all_syscalls;
		return error;
	}
	list->last_added = first;
	return NULL;
}
