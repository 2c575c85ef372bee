/* The tokens of C, as far as print formats use them. Each function first skips blanks. */
#pragma once

#include "tpprof/base/arena.h"

#define WORD_MAX 127

struct word {
	char text[WORD_MAX + 1];
};

void scan_blanks(const char **at);
/* Steps past @symbol if it comes next. */
bool scan_symbol(const char **at, const char *symbol);
/* An identifier or a keyword. */
bool scan_word(const char **at, struct word *word);
/* Adjacent string literals as one, with escapes resolved. NULL if none comes next. */
const char *scan_string(const char **at, struct arena *arena);
bool scan_character(const char **at, u64 *value);
/* The next comma or closing bracket that is in no brackets or quotes, or the end of the text. */
const char *scan_to_separator(const char *at);
