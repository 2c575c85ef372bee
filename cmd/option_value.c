/* Checks and stores the values of options. */
#include "cmd/option_value.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static struct error *check_range(const struct option *option, const char *text, u64 value,
				 struct short_text (*format)(u64))
{
	if (value < option->min)
		return error_remedy(error_usage("%s is too small", text), "the least is %s",
				    format(option->min).text);
	if (option->max && value > option->max)
		return error_remedy(error_usage("%s is too large", text), "the most is %s",
				    format(option->max).text);
	return NULL;
}

/* Not strtod(), which follows the locale and accepts "nan". */
static struct error *store_percent(const struct option *option, double *field, const char *text)
{
	const char *at = text + strspn(text, " \t");
	bool has_digit = isdigit((u8)at[*at == '.']);
	double digits = 0, divisor = 1;

	for (; isdigit((u8)*at); at++)
		digits = digits * 10 + (*at - '0');
	if (*at == '.') {
		for (at++; isdigit((u8)*at); at++) {
			if (divisor < 1e15) {
				digits = digits * 10 + (*at - '0');
				divisor *= 10;
			}
		}
	}
	at += strspn(at, " \t");
	at += *at == '%';
	if (!has_digit || at[strspn(at, " \t\r\n")] || digits > 1e300)
		return error_remedy(error_usage("'%s' is not a percentage", text),
				    "write a number that is not negative, such as 0.5 or 5%%");
	*field = digits / divisor;
	if (option->max && *field > (double)option->max)
		return error_remedy(error_usage("%s is too large", text), "the most is %llu%%",
				    option->max);
	return NULL;
}

static struct error *unknown_choice(const struct option *option, const char *text)
{
	struct nearest nearest = { .wanted = text };
	struct error *error = error_usage("'%s' is not one of its values", text);
	struct words choices = { 0 };
	char *all, *guess;

	for (const char *const *word = option->words; *word; word++) {
		if (**word) {
			words_add(&choices, *word);
			nearest_offer(&nearest, *word);
		}
	}
	all = words_join(&choices, ", ");
	guess = nearest_finish(&nearest);
	if (guess)
		error = error_remedy(error, "did you mean %s? The values are %s", guess, all);
	else
		error = error_remedy(error, "the values are %s", all);
	free(guess);
	free(all);
	words_release(&choices);
	return error;
}

/* The index among the option's words of the first @length bytes of @text, or -1. */
static int find_word(const struct option *option, const char *text, size_t length)
{
	for (int i = 0; length && option->words && option->words[i]; i++)
		if (!strncasecmp(option->words[i], text, length) && !option->words[i][length])
			return i;
	return -1;
}

static struct error *store_choice(const struct option *option, void *field, const char *text)
{
	const char *start = text + strspn(text, " \t");
	size_t length = strlen(start);
	int index;

	while (length && isspace((u8)start[length - 1]))
		length--;
	index = find_word(option, start, length);
	if (index < 0)
		return unknown_choice(option, text);
	memcpy(field, &index, sizeof(index));
	return NULL;
}

/* An empty list would select everything, which an unset shell variable never meant. */
static struct error *store_list(const struct option *option, struct words *list, const char *text)
{
	size_t before = list->count;

	words_split(list, text, ",");
	if (list->count == before)
		return error_remedy(error_usage("the list is empty"),
				    "give %s with commas between them", option->value_name);
	return NULL;
}

struct error *option_store(const struct option *option, void *field, const char *value,
			   bool negated)
{
	u64 *number = field;

	switch (option->type) {
	case OPTION_TYPE_FLAG:
		*(bool *)field = !negated;
		return NULL;
	case OPTION_TYPE_CONSTANT:
		memcpy(field, &option->constant, sizeof(option->constant));
		return NULL;
	case OPTION_TYPE_STRING:
		*(const char **)field = value;
		return NULL;
	case OPTION_TYPE_NUMBER:
		return parse_u64(value, number)
			       ?: check_range(option, value, *number, format_count);
	case OPTION_TYPE_DURATION:
		return parse_duration(value, option->unit, number)
			       ?: check_range(option, value, *number, format_duration);
	case OPTION_TYPE_SIZE:
		return parse_size(value, number)
			       ?: check_range(option, value, *number, format_size);
	case OPTION_TYPE_PERCENT:
		return store_percent(option, field, value);
	case OPTION_TYPE_CHOICE:
		return store_choice(option, field, value);
	case OPTION_TYPE_LIST:
		return store_list(option, field, value);
	case OPTION_TYPE_REPEATED:
		words_add(field, value);
		return NULL;
	default:
		return option->callback(field, value);
	}
}

bool option_takes_word(const struct option *option, const char *word)
{
	return word && find_word(option, word, strcspn(word, ",")) >= 0;
}

struct short_text option_label(const struct option_use *use)
{
	struct short_text label = { .text = { '-', use->letter } };

	if (use->name)
		snprintf(label.text, sizeof(label.text), "--%s", use->name);
	return label;
}
