/* Word lists and spelling suggestions. */
#include "tpprof/base/words.h"

#include <ctype.h>
#include <fnmatch.h>

#include "tpprof/base/outbuf.h"

#define SUGGESTIONS_MAX 3
#define COMPARED_LENGTH_MAX 127

void words_add(struct words *words, const char *word)
{
	vec_push(words, mem_strdup(word));
}

void words_split(struct words *words, const char *text, const char *separators)
{
	while (*text) {
		const char *end = text + strcspn(text, separators), *next = end + !!*end;

		while (text < end && isspace((u8)*text))
			text++;
		while (end > text && isspace((u8)end[-1]))
			end--;
		if (end > text)
			vec_push(words, mem_strndup(text, (size_t)(end - text)));
		text = next;
	}
}

bool words_contain(const struct words *words, const char *word)
{
	vec_for_each(item, words)
		if (!strcmp(*item, word))
			return true;
	return false;
}

static char *join(const struct words *words, const char *separator, const char *last_separator)
{
	struct outbuf out = { 0 };

	for (size_t i = 0; i < words->count; i++) {
		if (i)
			out_str(&out, i + 1 < words->count ? separator : last_separator);
		out_str(&out, words->items[i]);
	}
	return out_detach(&out);
}

char *words_join(const struct words *words, const char *separator)
{
	return join(words, separator, separator);
}

void words_release(struct words *words)
{
	vec_for_each(item, words)
		free(*item);
	vec_release(words);
}

static bool same_letter(char a, char b)
{
	return tolower((u8)a) == tolower((u8)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, COMPARED_LENGTH_MAX),
	       b_length = strnlen(b, COMPARED_LENGTH_MAX);
	int rows[3][COMPARED_LENGTH_MAX + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = (int)(i + j);
				continue;
			}
			row[j] = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
			row[j] = MIN(row[j], MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return (size_t)rows[a_length % 3][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t length = strlen(nearest->wanted), tolerance = MIN(1 + length / 4, 4);
	size_t distance = edit_distance(nearest->wanted, candidate);

	/* A part of a longer name is a fair guess too, but any near miss is a better one. */
	if (distance > tolerance) {
		if (length < 3 || !strcasestr(candidate, nearest->wanted))
			return;
		distance = tolerance + 1;
	}
	if (!nearest->best.count || distance < nearest->distance) {
		words_release(&nearest->best);
		nearest->distance = distance;
	}
	if (distance == nearest->distance && nearest->best.count < SUGGESTIONS_MAX &&
	    !words_contain(&nearest->best, candidate))
		words_add(&nearest->best, candidate);
}

char *nearest_finish(struct nearest *nearest)
{
	char *text = nearest->best.count ? join(&nearest->best, ", ", " or ") : NULL;

	words_release(&nearest->best);
	return text;
}

void words_add_once(struct words *words, const char *word)
{
	if (!words_contain(words, word))
		words_add(words, word);
}

bool list_has_word(const char *list, const char *word)
{
	for (size_t length; *list; list += length + !!list[length]) {
		length = strcspn(list, ",");
		if (!strncmp(list, word, length) && !word[length])
			return true;
	}
	return false;
}

bool name_matches(const char *pattern, const char *name, int fnmatch_flags)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, fnmatch_flags);
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *path_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
