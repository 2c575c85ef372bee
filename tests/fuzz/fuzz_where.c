/* --where on a few made-up calls: an expression and its negation must select each exactly once. */
#include "tests/unit/story.h"

#define CALLS 3

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* How many calls pass, or -1 if the expression is refused. */
static int count_selected(const char *where)
{
	struct error *error;
	struct story story;
	int count;

	story_open(&story, WITH_CALLS | WITH(OPENAT_ENTER));
	tell_path(&story, 9, 1, "/lib/a.so");
	tell_enter(&story, 10, 1, 257, 0);
	tell_exit(&story, 20, 1, 257, -2);
	tell_enter(&story, 30, 2, 0, 3);
	tell_exit(&story, 4000, 2, 0, 4096);
	tell_enter(&story, 5000, 2, 231, 0);
	story_load(&story);
	story.selection.where = where;
	error = selection_check(story.session, &story.selection);
	count = error ? -1 : 0;
	for (const char *c = error ? "" : story_items(&story); *c; c++)
		count += *c == '\n';
	error_free(error);
	story_close(&story);
	return count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *where = mem_strndup((const char *)data, size), *negation = mem_printf("!(%s)", where);
	int selected = count_selected(where), others = selected < 0 ? -1 : count_selected(negation);

	/* The negation nests one deeper, and so may be refused. */
	if (others >= 0 && selected + others != CALLS)
		abort();
	free(where);
	free(negation);
	return 0;
}
