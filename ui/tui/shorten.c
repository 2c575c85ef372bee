/* Shortening C++, Rust, Go and Java names by their structure. */
#include "ui/tui/shorten.h"

#include "tpprof/base/escape.h"
#include "tpprof/base/words.h"

#define NESTING_KEPT_MAX 3

/* The length of what must not be taken for a bracket: "operator<<", "operator()", "->". */
static size_t operator_length(const char *text)
{
	const char *symbol = skip_prefix(text, "operator");

	if (!symbol)
		return starts_with(text, "->") ? 2 : 0;
	if (starts_with(symbol, "()"))
		return (size_t)(symbol - text) + 2;
	return (size_t)(symbol - text) + strspn(symbol, "<>=-");
}

/* Copies @name without what lies within more than @kept brackets. */
static void fold_brackets(const char *name, int kept, struct outbuf *out)
{
	/* Rust's "<Type as Trait>::method" opens with a bracket that holds the main thing. */
	int depth = *name == '<' ? -1 : 0;

	while (*name) {
		size_t length = operator_length(name);
		bool opens = !length && strchr("<(", *name) && name[1] != ')' && name[1] != '*';
		bool closes = !length && strchr(">)", *name) && depth > 0;

		if (!length)
			length = starts_with(name, "()") ? 2 : 1;
		depth -= closes;
		if (depth <= kept)
			out_bytes(out, name, length);
		if (opens && depth++ == kept)
			out_str(out, "…");
		name += length;
	}
}

/* What follows the first scope of @name, from its separator; NULL if it has none. */
static const char *next_scope(const char *name)
{
	if (!*name)
		return NULL;
	for (const char *at = name + 1; *at; at++)
		if ((starts_with(at, "::") && at[2]) || (*at == '/' && at[1]))
			return at;
	return NULL;
}

void shorten_name(const char *name, int width, struct outbuf *out)
{
	struct outbuf folded = { 0 };
	const char *rest = name, *next;
	size_t room = (size_t)MAX(width, 0);

	for (int kept = NESTING_KEPT_MAX; kept >= 0 && text_width(rest) > room; kept--) {
		folded.size = 0;
		fold_brackets(name, kept, &folded);
		rest = out_cstr(&folded);
	}
	if (text_width(rest) > room && next_scope(rest)) {
		while (text_width(rest) >= room && (next = next_scope(rest)))
			rest = next;
		/* If even the last part is too long, every column goes to it. */
		if (text_width(rest) < room)
			out_str(out, "…");
		else
			rest += strspn(rest, ":/");
	}
	out_str(out, rest);
	out_release(&folded);
}
