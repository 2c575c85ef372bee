/* Splits the text of a print format into tokens. */
#include "scanner.h"

#include <ctype.h>

#include "tpprof/base/outbuf.h"
#include "tpprof/base/words.h"

void scan_blanks(const char **at)
{
	while (isspace((unsigned char)**at))
		++*at;
}

bool scan_symbol(const char **at, const char *symbol)
{
	scan_blanks(at);
	if (**at != *symbol || !starts_with(*at, symbol))
		return false;
	*at += strlen(symbol);
	return true;
}

bool scan_word(const char **at, struct word *word)
{
	size_t length = 0;

	scan_blanks(at);
	while (length <= WORD_MAX &&
	       (isalnum((unsigned char)(*at)[length]) || (*at)[length] == '_'))
		length++;
	if (!length || length > WORD_MAX || isdigit((unsigned char)**at))
		return false;
	memcpy(word->text, *at, length);
	word->text[length] = '\0';
	*at += length;
	return true;
}

/* Takes one character of a literal, which is not at the end of the text. */
static char unescape(const char **at)
{
	char c = *(*at)++;

	if (c != '\\' || !**at)
		return c;
	c = *(*at)++;
	return (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c == '0' ? '\0' : c);
}

const char *scan_string(const char **at, struct arena *arena)
{
	struct outbuf text = { 0 };
	const char *string = NULL;
	bool closed = false;

	while (scan_symbol(at, "\"")) {
		while (**at && **at != '"')
			out_char(&text, unescape(at));
		closed = scan_symbol(at, "\"");
	}
	if (closed)
		string = arena_strdup(arena, out_cstr(&text));
	out_release(&text);
	return string;
}

bool scan_character(const char **at, u64 *value)
{
	if (!scan_symbol(at, "'") || !**at)
		return false;
	*value = (u8)unescape(at);
	return scan_symbol(at, "'");
}

const char *scan_to_separator(const char *at)
{
	size_t depth = 0;
	char quote = 0;

	for (; *at; at++) {
		if (quote && *at == '\\' && at[1])
			at++;
		else if (quote)
			quote = (char)(*at == quote ? 0 : quote);
		else if (*at == '"' || *at == '\'')
			quote = *at;
		else if (strchr("([{", *at))
			depth++;
		else if (!depth && strchr(",)]}", *at))
			break;
		else if (strchr(")]}", *at))
			depth--;
	}
	return at;
}
