/* The columns that script -F chooses from. */
#include <strings.h>

#include "ui/script.h"

const char *const script_column_names[] = {
	"comm",    "pid",  "tid", "cpu", "time",   "period", "event",   "trace",
	"syscall", "addr", "ip",  "sym", "symoff", "dso",    "srcline", NULL,
};

static struct error *unknown_column(const char *name)
{
	struct error *error = error_usage("there is no field '%s'", name);
	AUTO(words_release) struct words all = { 0 };
	char *list;

	for (size_t i = 0; script_column_names[i]; i++)
		words_add(&all, script_column_names[i]);
	list = words_join(&all, ", ");
	error = error_remedy(error, "choose from %s%s", list,
			     strchr(name, ':') ? "; one list serves every kind of event" : "");
	free(list);
	return error;
}

static struct error *apply_word(struct script_columns *columns, const char *word)
{
	const char *name = word + (word[0] == '+' || word[0] == '-');
	u32 column = 0;

	for (size_t i = 0; script_column_names[i]; i++)
		if (!strcasecmp(script_column_names[i], name))
			column = 1U << i;
	if (!column)
		return unknown_column(name);
	columns->replaced |= name == word;
	columns->added = word[0] == '-' ? columns->added & ~column : columns->added | column;
	columns->removed = word[0] == '-' ? columns->removed | column : columns->removed & ~column;
	return NULL;
}

struct error *script_columns_parse(struct script_columns *columns, const char *text)
{
	struct error *error = NULL;
	AUTO(words_release) struct words words = { 0 };

	words_split(&words, text, ", ");
	if (!words.count)
		error = error_remedy(error_usage("the list of fields is empty"),
				     "write comm,time,ip for just those, or +pid,-cpu for changes");
	for (size_t i = 0; !error && i < words.count; i++)
		error = apply_word(columns, words.items[i]);
	return error;
}
