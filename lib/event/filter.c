/* Checking a filter against the fields of its events, and giving it to those that have them. */
#include "filter.h"

#include <errno.h>
#include <strings.h>

#include "parser.h"
#include "tpprof/syscall/syscalls.h"

/* The kernel lets a filter use these on any event. */
static const struct field generic_fields[] = {
	{ .name = "comm", .type = "char[]", .kind = FIELD_STRING },
	{ .name = "cpu", .type = "int", .kind = FIELD_INTEGER, .size = 4, .is_signed = true },
	{ .name = "common_cpu",
	  .type = "int",
	  .kind = FIELD_INTEGER,
	  .size = 4,
	  .is_signed = true },
};

static const struct field *find_field(const struct format *format, const char *name)
{
	const struct field *field = format_field(format, name);

	/* COMM and CPU are how to reach the generic ones past an event's own comm and cpu. */
	bool generic = !strcmp(name, "COMM") || !strcmp(name, "CPU");

	for (u32 i = 0; !field && !generic && i < format->field_count; i++)
		if (!strcasecmp(format->fields[i].name, name))
			field = &format->fields[i];
	for (size_t i = 0; !field && i < ARRAY_SIZE(generic_fields); i++)
		if (!strcasecmp(generic_fields[i].name, name))
			field = &generic_fields[i];
	return field;
}

/* The first comparison whose field @format lacks, or NULL. */
static const struct filter_comparison *first_missing(const struct filter *filter,
						     const struct format *format)
{
	vec_for_each(comparison, filter)
		if (!find_field(format, comparison->field))
			return comparison;
	return NULL;
}

static bool is_string_pointer(const struct field *field)
{
	return !strcmp(field->type, "const char *") || !strcmp(field->type, "char *");
}

static struct error *check_string(const struct filter_comparison *comparison,
				  const struct field *field, const struct format *format)
{
	const char *name = field->name, *relation = comparison->relation;
	bool in_user_memory = is_string_pointer(field) && !strcmp(format->system, "syscalls");
	const char *suffix = in_user_memory ? ".ustring" : "";

	if (strchr("<>&", *relation))
		return error_usage("%s is a string: compare it with ==, != or ~", name);
	if (comparison->kind != OPERAND_STRING)
		return error_remedy(error_usage("%s is a string, so its value needs quotes", name),
				    "write '%s%s %s \"%s\"'", name, suffix, relation,
				    comparison->operand);
	if (in_user_memory && !comparison->suffix)
		return error_remedy(
			error_usage("%s points into the task's memory, so this would never match",
				    name),
			"write '%s.ustring %s %s'", name, relation, comparison->operand);
	return NULL;
}

static struct error *explain_unsigned(const struct filter_comparison *comparison,
				      const struct field *field, u64 value)
{
	const char *name = field->name, *relation = comparison->relation;
	struct error *error =
		error_usage("the kernel takes %s as unsigned, so it is never negative", name);

	if (strchr("<>&", *relation))
		return error_remedy(error, "test its sign bit: '%s & 0x%llx'", name,
				    1ULL << (8 * MIN(MAX(field->size, 1), 4) - 1));
	if (field->size < sizeof(u64))
		return error_remedy(error, "write '%s %s 0x%llx'", name, relation,
				    value & ((1ULL << 8 * field->size) - 1));
	/* An int in a register has whatever upper half the caller left there. */
	return error_remedy(error, "write '%s %s 0x%x %s %s %s 0x%llx'", name, relation, (u32)value,
			    *relation == '=' ? "||" : "&&", name, relation, value);
}

static struct error *explain_word(const struct filter_comparison *comparison,
				  const struct field *field)
{
	const char *word = comparison->operand;
	int errnum = errno_number(word + (*word == '-'));
	struct error *error = error_usage("%s is a number, and %s is not", field->name, word);

	if (errnum)
		return error_remedy(error, "write '%s %s -%d'", field->name, comparison->relation,
				    errnum);
	return error_remedy(error, "the kernel knows no constants by name: write it in decimal, or "
				   "in hexadecimal after 0x");
}

static struct error *check_number(const struct filter_comparison *comparison,
				  const struct field *field)
{
	const char *operand = comparison->operand;
	char *end;
	u64 value;

	if (comparison->suffix || starts_with(operand, "CPUS{"))
		return NULL;
	if (field->kind == FIELD_ARRAY)
		return error_usage("%s is an array, which the kernel cannot filter on",
				   field->name);
	if (*comparison->relation == '~')
		return error_usage("%s is a number, and ~ is for strings", field->name);
	errno = 0;
	value = strtoull(operand, &end, 0);
	if (comparison->kind != OPERAND_NUMBER || *end)
		return explain_word(comparison, field);
	if (errno)
		return error_usage("%s does not fit in 64 bits", operand);
	if (!field->is_signed &&
	    (*operand == '-' || (!value && !strcmp(comparison->relation, "<"))))
		return explain_unsigned(comparison, field, value);
	return NULL;
}

/* Checks the types, and gives the filter with the fields spelt as the kernel has them. */
static struct error *fit_filter(const struct filter *filter, const struct format *format,
				char *text)
{
	vec_for_each(comparison, filter) {
		const struct field *field = find_field(format, comparison->field);
		struct error *error = field->kind == FIELD_STRING || is_string_pointer(field)
					      ? check_string(comparison, field, format)
					      : check_number(comparison, field);

		if (error)
			return error;
		if (strcmp(comparison->field, "COMM") != 0 && strcmp(comparison->field, "CPU") != 0)
			memcpy(text + comparison->position, field->name, strlen(comparison->field));
	}
	return NULL;
}

/* One tracepoint, or the two of a pair. */
struct filter_subject {
	struct event_spec *specs;
	struct format *formats[2];
	size_t count;
};

static struct error *explain_unknown_field(const struct filter_subject *subject, const char *name)
{
	const struct event_spec *spec = subject->specs;
	struct nearest nearest = { .wanted = name };
	struct words names = { 0 };
	char *listed, *near;
	struct error *error = error_usage("%s:%s has no field '%s'", spec->system,
					  spec->half ? spec->syscall : spec->tracepoint, name);

	for (size_t half = 0; half < subject->count; half++) {
		const struct format *format = subject->formats[half];

		for (u32 i = format->common_count; i < format->field_count; i++)
			if (!words_contain(&names, format->fields[i].name))
				words_add(&names, format->fields[i].name);
	}
	words_split(&names, "common_pid,comm,cpu", ",");
	vec_for_each(known, &names)
		nearest_offer(&nearest, *known);
	listed = words_join(&names, ", ");
	near = nearest_finish(&nearest);
	if (near)
		error_remedy(error, "did you mean %s?\nits fields are %s", near, listed);
	else
		error_remedy(error, "its fields are %s", listed);
	free(near);
	free(listed);
	words_release(&names);
	return error;
}

static struct error *explain_misfit(const struct filter *filter,
				    const struct filter_subject *subject)
{
	const struct format *enter = subject->formats[0],
			    *exit = subject->formats[subject->count - 1];

	vec_for_each(comparison, filter)
		if (!find_field(enter, comparison->field) && !find_field(exit, comparison->field))
			return explain_unknown_field(subject, comparison->field);
	return error_remedy(
		error_usage("%s is known only on entry to %s, and %s only on exit",
			    first_missing(filter, exit)->field, subject->specs->syscall,
			    first_missing(filter, enter)->field),
		"give each half a --filter of its own, or use --where on the recording");
}

/* Sets @texts, which has an entry for each of the subject's events, for those that it fits. */
static struct error *route(struct kernel *kernel, const struct filter *filter, const char *text,
			   struct filter_subject *subject, char **texts)
{
	struct error *error = NULL;
	bool fitted = false;

	for (size_t i = 0; !error && i < subject->count; i++) {
		struct event_spec *spec = &subject->specs[i];

		error = event_format(kernel, spec)
				?: format_parse(spec->system, spec->format, &subject->formats[i]);
		if (error || first_missing(filter, subject->formats[i]))
			continue;
		texts[i] = mem_strdup(text);
		error = fit_filter(filter, subject->formats[i], texts[i]);
		fitted = true;
	}
	if (!error && !fitted)
		error = explain_misfit(filter, subject);
	for (size_t i = 0; i < subject->count; i++)
		format_free(subject->formats[i]);
	return error;
}

static struct error *route_to_tracepoints(struct event_list *list, const char *text, char **texts)
{
	struct filter filter = { 0 };
	struct error *error = filter_scan(text, &filter);

	for (size_t i = list->last_added; !error && i < list->count; i++) {
		struct event_spec *spec = &list->items[i];
		struct filter_subject subject = { .specs = spec, .count = spec->half ? 2 : 1 };

		if (spec->system && spec->half != PAIR_EXIT)
			error = route(list->kernel, &filter, text, &subject, texts + i);
	}
	filter_release(&filter);
	return error;
}

static void add_filter(struct event_spec *spec, const char *text)
{
	char *both =
		spec->filter ? mem_printf("(%s) && (%s)", spec->filter, text) : mem_strdup(text);

	free(spec->filter);
	spec->filter = both;
}

struct error *event_list_set_filter(struct event_list *list, const char *filter)
{
	bool has_tracepoint = false;
	struct error *error;
	char **texts;

	for (size_t i = list->last_added; i < list->count; i++)
		has_tracepoint |= list->items[i].system != NULL;
	if (!has_tracepoint && list->count && vec_last(list).pmu && vec_last(list).pmu->has_aux) {
		/* An address filter, in a language of its own that we leave to the kernel. */
		free(vec_last(list).filter);
		vec_last(list).filter = mem_strdup(filter);
		return NULL;
	}
	if (!has_tracepoint && list->count && vec_last(list).probe)
		return error_remedy(
			error_usage("--filter does not apply to %s", vec_last(list).name),
			"choose by arguments with --where, in trace, top or report");
	if (!has_tracepoint)
		return error_remedy(error_usage("a filter must follow an -e that has a tracepoint"),
				    "write, for instance, -e syscalls:openat --filter 'ret < 0'");
	texts = mem_array(list->count, sizeof(*texts));
	error = route_to_tracepoints(list, filter, texts);
	for (size_t i = 0; i < list->count; i++) {
		if (!error && texts[i])
			add_filter(&list->items[i], texts[i]);
		free(texts[i]);
	}
	free(texts);
	return error && error->is_usage ? error_context(error, "bad filter '%.200s'", filter)
					: error;
}
