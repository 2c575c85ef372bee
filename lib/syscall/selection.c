/* Turns "openat,%network" into a set of syscall names. */
#include <ctype.h>
#include <fnmatch.h>

#include "table.h"

static const struct {
	const char *name;
	u16 classes;
} classes[] = {
	{ "file", CLASS_FILE },     { "desc", CLASS_DESC },       { "network", CLASS_NETWORK },
	{ "net", CLASS_NETWORK },   { "process", CLASS_PROCESS }, { "memory", CLASS_MEMORY },
	{ "signal", CLASS_SIGNAL }, { "ipc", CLASS_IPC },         { "creds", CLASS_CREDS },
	{ "clock", CLASS_CLOCK },   { "stat", CLASS_STAT },       { "statfs", CLASS_STATFS },
};

const char *syscall_class_name(size_t index)
{
	return index < ARRAY_SIZE(classes) ? classes[index].name : NULL;
}

static u16 class_named(const char *name)
{
	name += strspn(name, "%");
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (!strcmp(classes[i].name, name))
			return classes[i].classes;
	return 0;
}

static void add_name(struct syscall_selection *selection, const char *name)
{
	if (!words_contain(&selection->names, name))
		words_add(&selection->names, name);
}

/* Adds the calls that are in one of @wanted_classes or match @pattern. Returns whether any did. */
static bool add_matches(struct syscall_selection *selection, u16 wanted_classes,
			const char *pattern)
{
	bool found = false;

	for (size_t i = 0; i < syscall_table_size; i++) {
		const struct syscall *syscall = &syscall_table[i];

		if ((syscall->classes & wanted_classes) || !fnmatch(pattern, syscall->name, 0)) {
			add_name(selection, syscall->name);
			found = true;
		}
	}
	return found;
}

static struct error *unknown_word(const char *word)
{
	struct nearest nearest = { .wanted = word };
	struct error *error;
	char *names;

	if (word[0] == '%')
		return error_remedy(
			error_usage("there is no syscall class '%s'", word),
			"the classes are %%file, %%desc, %%network, %%process, %%memory, "
			"%%signal, %%ipc, %%creds, %%clock, %%stat and %%statfs");
	error = error_usage("no syscall is called '%s'", word);
	if (strchr(word, ':'))
		return error_remedy(error,
				    "for other events use 'tpprof record -e %s', then "
				    "'tpprof script'",
				    word);
	for (size_t i = 0; i < syscall_table_size; i++)
		nearest_offer(&nearest, syscall_table[i].name);
	names = nearest_finish(&nearest);
	if (names)
		error = error_remedy(error, "did you mean %s?", names);
	else
		error = error_remedy(error, "'tpprof list syscalls' shows the names");
	free(names);
	return error;
}

static struct error *add_word(struct syscall_selection *selection, const char *word)
{
	static const char *const prefixes[] = { "syscalls:", "sys_enter_", "sys_exit_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		word = skip_prefix(word, prefixes[i]) ?: word;
	if (!strcmp(word, "all"))
		word = "*";
	if (starts_with(word, "syscall_") && syscall_number(SYSCALL_ABI_UNKNOWN, word) >= 0) {
		add_name(selection, word);
		return NULL;
	}
	/* "umount" is both a call of its own and the tracepoint of umount2. */
	if (syscall_name_of_tracepoint(word) != word) {
		add_name(selection, syscall_name_of_tracepoint(word));
		add_matches(selection, 0, word);
		return NULL;
	}
	if (add_matches(selection, 0, word) || add_matches(selection, class_named(word), ""))
		return NULL;
	return unknown_word(word);
}

static struct error *add_list(struct syscall_selection *selection, const char *list)
{
	struct error *error = NULL;
	struct words words = { 0 };
	bool inverted;

	list += strspn(list, " \t");
	list = skip_prefix(list, "trace=") ?: list;
	inverted = list[0] == '!';
	if (strchr(list + inverted, '!') ||
	    (selection->names.count && selection->inverted != inverted))
		return error_remedy(error_usage("syscalls cannot be both chosen and left out"),
				    "put one '!' before the whole list, as in '!read,write'");
	selection->chosen = true;
	selection->inverted = inverted;

	words_split(&words, list + inverted, ", \t\r\n");
	if (!words.count)
		error = error_remedy(error_usage("the list of syscalls is empty"),
				     "give names or classes, as in 'openat,%%network'");
	for (size_t i = 0; !error && i < words.count; i++)
		error = add_word(selection, words.items[i]);
	words_release(&words);
	/* A list of every name would leave out the calls that have none. */
	if (!error && !inverted && selection->names.count >= syscall_table_size)
		selection->chosen = false;
	return error;
}

struct error *syscall_selection_add(struct syscall_selection *selection, const char *text)
{
	char *list = mem_strndup(text, strlen(text));
	struct error *error;

	for (char *c = list; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	error = add_list(selection, list);
	free(list);
	return error;
}

void syscall_selection_include(struct syscall_selection *selection, const char *name)
{
	struct words *names = &selection->names;

	if (syscall_selected(selection, name))
		return;
	if (!selection->inverted) {
		words_add(names, name);
		return;
	}
	for (size_t i = names->count; i--;) {
		if (!strcmp(names->items[i], name)) {
			free(names->items[i]);
			names->items[i] = names->items[--names->count];
		}
	}
	selection->chosen = selection->inverted = names->count;
}

void syscall_selection_copy(struct syscall_selection *to, const struct syscall_selection *from)
{
	*to = (struct syscall_selection){ .chosen = from->chosen, .inverted = from->inverted };
	vec_for_each(name, &from->names)
		words_add(&to->names, *name);
}

bool syscall_selected(const struct syscall_selection *selection, const char *name)
{
	return !selection->chosen || words_contain(&selection->names, name) != selection->inverted;
}

void syscall_selection_release(struct syscall_selection *selection)
{
	words_release(&selection->names);
	*selection = (struct syscall_selection){ 0 };
}
