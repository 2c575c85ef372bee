/* The value of one option: from text to the field that holds it. */
#pragma once

#include "cmd/options.h"
#include "tpprof/base/units.h"

/* @value is NULL if the option takes none; only a flag can be @negated. */
MUST_CHECK struct error *option_store(const struct option *option, void *field, const char *value,
				      bool negated);
/* Whether @word, which may be NULL, is an optional value and not the next argument. */
bool option_takes_word(const struct option *option, const char *word);
/* "--name", or else "-n". */
struct short_text option_label(const struct option_use *use);
