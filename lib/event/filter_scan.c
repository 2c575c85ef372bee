/* The syntax of the kernel's tracepoint filters. */
#include <ctype.h>
#include <strings.h>

#include "filter.h"
#include "parser.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define STRING_LENGTH_MAX 255
#define EXAMPLE "a filter reads like 'ret < 0 && (fd == 3 || comm ~ \"py*\")'"

struct scanner {
	const char *text, *at;
};

static void skip_blanks(struct scanner *scanner)
{
	scanner->at += strspn(scanner->at, BLANKS);
}

static bool take(struct scanner *scanner, const char *token)
{
	skip_blanks(scanner);
	if (!starts_with(scanner->at, token))
		return false;
	scanner->at += strlen(token);
	return true;
}

static char *take_span(struct scanner *scanner, size_t length)
{
	scanner->at += length;
	return mem_strndup(scanner->at - length, length);
}

static struct error *expected(const struct scanner *scanner, const char *what)
{
	if (!*scanner->at)
		return error_remedy(error_usage("it ends where %s should follow", what), EXAMPLE);
	return error_remedy(error_usage("expected %s at '%s'", what, scanner->at), EXAMPLE);
}

static struct error *scan_operator(struct scanner *scanner, struct filter_comparison *comparison)
{
	static const char *const operators[] = { "==", "!=", "<=", ">=", "<", ">", "&", "~" };

	skip_blanks(scanner);
	for (size_t i = 0; i < ARRAY_SIZE(operators) && !starts_with(scanner->at, "&&"); i++) {
		if (take(scanner, operators[i])) {
			comparison->relation = operators[i];
			return NULL;
		}
	}
	if (*scanner->at == '=')
		return error_remedy(expected(scanner, "a comparison"), "write == for equality");
	return expected(scanner, "one of == != < <= > >= & ~");
}

static struct error *scan_operand(struct scanner *scanner, struct filter_comparison *comparison)
{
	const char *start = (skip_blanks(scanner), scanner->at), *end;

	if (*start == '"' || *start == '\'') {
		end = strchr(start + 1, *start);
		if (!end)
			return error_usage("the string %s has no closing quote", start);
		if (end++ - start > STRING_LENGTH_MAX)
			return error_usage("a string is longer than the kernel's limit of %d bytes",
					   STRING_LENGTH_MAX - 1);
		comparison->kind = OPERAND_STRING;
	} else if (starts_with(start, "CPUS{") && strchr(start, '}')) {
		end = strchr(start, '}') + 1;
		comparison->kind = OPERAND_WORD;
	} else {
		end = start + strcspn(start, "()&|" BLANKS);
		comparison->kind =
			isdigit((u8)start[*start == '-']) ? OPERAND_NUMBER : OPERAND_WORD;
	}
	if (end == start)
		return expected(scanner, "a value");
	comparison->operand = take_span(scanner, (size_t)(end - start));
	return NULL;
}

static struct error *scan_comparison(struct scanner *scanner, struct filter_comparison *comparison)
{
	skip_blanks(scanner);
	if (!isalpha((u8)*scanner->at) && *scanner->at != '_')
		return expected(scanner, "a field's name");
	comparison->position = (size_t)(scanner->at - scanner->text);
	comparison->field = take_span(scanner, strspn(scanner->at, NAME_CHARACTERS));
	if (*scanner->at == '.') {
		scanner->at++;
		comparison->suffix = take_span(scanner, strspn(scanner->at, NAME_CHARACTERS));
		if (strcmp(comparison->suffix, "ustring") != 0 &&
		    strcmp(comparison->suffix, "function") != 0)
			return error_usage("a field may end in .ustring or .function, not .%s",
					   comparison->suffix);
	}
	return scan_operator(scanner, comparison) ?: scan_operand(scanner, comparison);
}

static struct error *explain_ending(const struct scanner *scanner, size_t depth)
{
	if (!strncasecmp(scanner->at, "and", 3) || !strncasecmp(scanner->at, "or", 2))
		return error_remedy(expected(scanner, "&& or ||"), "write && for and, || for or");
	if (*scanner->at == ')')
		return error_usage("a closing parenthesis has no opening one");
	if (*scanner->at)
		return expected(scanner, "&& or ||");
	return depth ? expected(scanner, "a closing parenthesis") : NULL;
}

struct error *filter_scan(const char *text, struct filter *filter)
{
	struct scanner scanner = { text, text };
	size_t depth = 0;

	if (strlen(text) > FILTER_LENGTH_MAX)
		return error_usage("it is longer than the limit of %d bytes", FILTER_LENGTH_MAX);
	do {
		struct error *error;

		while (take(&scanner, "!") || take(&scanner, "("))
			depth += scanner.at[-1] == '(';
		vec_push(filter, (struct filter_comparison){ 0 });
		error = scan_comparison(&scanner, &vec_last(filter));
		if (error)
			return error;
		while (depth && take(&scanner, ")"))
			depth--;
	} while (take(&scanner, "&&") || take(&scanner, "||"));
	return explain_ending(&scanner, depth);
}

void filter_release(struct filter *filter)
{
	vec_for_each(comparison, filter) {
		free(comparison->field);
		free(comparison->suffix);
		free(comparison->operand);
	}
	vec_release(filter);
}
