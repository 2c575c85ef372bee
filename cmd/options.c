/* Matches the words of a command line with the options that they name. */
#include "cmd/options.h"

#include "cmd/option_value.h"
#include "cmd/perf_habits.h"

struct option_parser {
	const struct option_set *set;
	struct option_set without_effect; /* found only by their exact spelling */
	struct parse_request *request;
	char *settings;
	char **next;                              /* the first word not yet read */
	VEC(const struct option_use *) constants; /* those given so far */
};

/* One way to spell a long option. */
struct match {
	const struct option_use *use;
	bool negated;
};

static void add_table(struct option_set *set, const struct option *table, size_t offset,
		      const char *heading)
{
	for (const struct option *option = table; option && option->type; option++) {
		struct option_use use = { option, option->letter, option->name,
					  offset + option->offset, heading };

		if (option->type == OPTION_TYPE_GROUP) {
			add_table(set, option->group, use.offset, option->help ?: heading);
			continue;
		}
		if (option_set_find_letter(set, use.letter))
			use.letter = 0;
		if (use.name && option_set_find_name(set, use.name))
			use.name = NULL;
		vec_push(set, use);
	}
}

void option_set_add(struct option_set *set, const struct option *table)
{
	add_table(set, table, 0, NULL);
}

const struct option_use *option_set_find_letter(const struct option_set *set, char letter)
{
	vec_for_each(use, set)
		if (letter && use->letter == letter)
			return use;
	return NULL;
}

const struct option_use *option_set_find_name(const struct option_set *set, const char *name)
{
	vec_for_each(use, set)
		if (use->name && !strcmp(use->name, name))
			return use;
	return NULL;
}

/* For the caller to free; NULL where there is no such spelling. */
static char *spelling_of(struct match match)
{
	const char *name = match.use->name;

	if (!name || !match.negated)
		return mem_strdup(name);
	if (match.use->option->type != OPTION_TYPE_FLAG)
		return NULL;
	return starts_with(name, "no-") ? mem_strdup(name + 3) : mem_printf("no-%s", name);
}

struct option_search {
	struct match exact, abbreviated;
	struct words longer; /* the spellings that begin with the name */
	struct nearest nearest;
};

static void search_offer(struct option_search *search, const char *name, struct match match)
{
	char *spelling = spelling_of(match), *dashed;

	if (!spelling)
		return;
	dashed = mem_printf("--%s", spelling);
	if (!strcmp(spelling, name) && (!search->exact.use || !match.negated))
		search->exact = match;
	/* An undocumented negation must not make a documented name ambiguous. */
	if (!match.negated || match.use->option->negatable) {
		if (starts_with(spelling, name)) {
			search->abbreviated = match;
			words_add(&search->longer, dashed);
		}
		nearest_offer(&search->nearest, dashed);
	}
	free(dashed);
	free(spelling);
}

static struct error *unknown_option(const struct option_parser *parser, const char *typed,
				    char *nearest)
{
	const char *command = parser->request->command;
	struct error *error = error_usage("%s has no option %s", command, typed);

	if (nearest)
		error = error_remedy(error, "did you mean %s?", nearest);
	else
		error = error_remedy(error, "'tpprof %s --help' lists the options", command);
	free(nearest);
	return error;
}

/* @typed is "--name". */
static struct error *find_long(const struct option_parser *parser, const char *typed,
			       struct match *match)
{
	struct option_search search = { .nearest.wanted = typed };
	struct error *error = NULL;

	vec_for_each(use, parser->set) {
		search_offer(&search, typed + 2, (struct match){ use, false });
		search_offer(&search, typed + 2, (struct match){ use, true });
	}
	if (!search.exact.use)
		search.exact =
			(struct match){ option_set_find_name(&parser->without_effect, typed + 2),
					false };
	*match = search.exact.use ? search.exact : search.abbreviated;
	if (!search.exact.use)
		error = explain_perf_option(parser->request->command, typed);
	if (!search.exact.use && !error && search.longer.count > 1) {
		char *candidates = words_join(&search.longer, ", ");

		error = error_remedy(error_usage("%s is ambiguous", typed), "write one of %s",
				     candidates);
		free(candidates);
	}
	if (!match->use && !error)
		error = unknown_option(parser, typed, nearest_finish(&search.nearest));
	words_release(&search.longer);
	words_release(&search.nearest.best);
	return error;
}

static struct error *check_exclusion(struct option_parser *parser, const struct option_use *use)
{
	vec_for_each(earlier, &parser->constants) {
		if ((*earlier)->offset == use->offset &&
		    (*earlier)->option->constant != use->option->constant)
			return error_remedy(error_usage("%s and %s exclude each other",
							option_label(*earlier).text,
							option_label(use).text),
					    "choose one");
	}
	vec_push(&parser->constants, use);
	return NULL;
}

/* A forgotten value must not swallow the option that follows. */
static bool can_be_value(const struct option_parser *parser, const char *word)
{
	const char *name = word ? skip_prefix(word, "--") : NULL;

	return word && !(name && (!*name || option_set_find_name(parser->set, name)));
}

/* @value is what was attached to the option, or NULL. */
static struct error *apply(struct option_parser *parser, struct match match, const char *typed,
			   const char *value)
{
	const struct option *option = match.use->option;
	struct error *error;

	if (value && !option->value_name)
		return error_remedy(error_usage("%s takes no value", typed), "leave out '=%s'",
				    value);
	if (!value && option->implied)
		value = option_takes_word(option, *parser->next) ? *parser->next++
								 : option->implied;
	if (!value && option->value_name) {
		if (!can_be_value(parser, *parser->next))
			return error_remedy(error_usage("%s needs a value", typed), "%s %s: %s",
					    typed, option->value_name, option->help ?: "");
		value = *parser->next++;
	}
	if (option->type == OPTION_TYPE_CONSTANT) {
		error = check_exclusion(parser, match.use);
		if (error)
			return error;
	}
	error = option_store(option, parser->settings + match.use->offset, value, match.negated);
	return error && error->is_usage ? error_context(error, "%s", typed) : error;
}

static struct error *parse_long(struct option_parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	char *typed = mem_strndup(word, (size_t)(equals - word));
	struct error *error = NULL;
	struct match match;

	if (!strcmp(typed, "--help")) {
		parser->request->wants_help = true;
	} else {
		error = find_long(parser, typed, &match);
		if (!error && match.use)
			error = apply(parser, match, typed, *equals ? equals + 1 : NULL);
	}
	free(typed);
	return error;
}

/* "-sort" would otherwise pass for "-s ort". */
static struct error *check_single_dash(const struct option_parser *parser, const char *word)
{
	char *name = mem_strndup(word + 1, strcspn(word + 1, "="));
	struct error *error = NULL;

	if (strlen(name) > 2 && option_set_find_name(parser->set, name))
		error = error_remedy(error_usage("-%s has one dash", name), "write --%s", name);
	free(name);
	return error;
}

static struct error *parse_letters(struct option_parser *parser, const char *word)
{
	struct error *error = check_single_dash(parser, word);

	for (const char *at = word + 1; *at && !error; at++) {
		struct match match = { option_set_find_letter(parser->set, *at), false };
		const char typed[] = { '-', *at, '\0' };

		match.use = match.use ?: option_set_find_letter(&parser->without_effect, *at);
		if (!match.use && *at == 'h') {
			parser->request->wants_help = true;
			break;
		}
		if (!match.use)
			return explain_perf_option(parser->request->command, typed)
				       ?: unknown_option(parser, typed, NULL);
		if (match.use->option->value_name)
			return apply(parser, match, typed, at[1] ? at + 1 : NULL);
		error = apply(parser, match, typed, NULL);
	}
	return error;
}

/* But for a comma that is the whole value, as in -x, */
static bool ends_in_comma(const char *word)
{
	return ends_with(word, ",") && strlen(word) > (*word == '-' ? 3 : 1);
}

struct error *options_parse(const struct option_set *set, struct parse_request *request,
			    char **argv, void *settings)
{
	struct option_parser parser = {
		.set = set, .request = request, .settings = settings, .next = argv
	};
	struct error *error = NULL;
	bool options_ended = false;
	char **operands = argv;

	option_set_add(&parser.without_effect, options_without_effect(request->command));
	while (*parser.next && !error && !request->wants_help) {
		char *word = *parser.next++;

		if (options_ended || word[0] != '-' || !word[1]) {
			if (argv == operands && parser.next - 1 > operands)
				request->split_list =
					!options_ended && ends_in_comma(parser.next[-2]);
			*argv++ = word;
			options_ended |= request->stop_at_operand;
		} else if (!strcmp(word, "--")) {
			options_ended = true;
		} else {
			error = word[1] == '-' ? parse_long(&parser, word)
					       : parse_letters(&parser, word);
		}
	}
	*argv = NULL;
	vec_release(&parser.constants);
	vec_release(&parser.without_effect);
	return error;
}

void options_release(const struct option_set *set, void *settings)
{
	vec_for_each(use, set)
		if (use->option->type == OPTION_TYPE_LIST ||
		    use->option->type == OPTION_TYPE_REPEATED)
			words_release((void *)((char *)settings + use->offset));
}
