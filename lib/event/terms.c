/* The NAME=VALUE terms between an event's slashes. */
#include <strings.h>

#include "parser.h"
#include "tpprof/abi/records.h"
#include "tpprof/base/units.h"

enum term_id {
	TERM_CONFIG,
	TERM_CONFIG1,
	TERM_CONFIG2,
	TERM_PERIOD,
	TERM_FREQ,
	TERM_MAX_STACK,
	TERM_STACK_SIZE,
	TERM_AUX_SAMPLE_SIZE,
	TERM_INHERIT,
	TERM_NO_INHERIT,
	TERM_NAME,
	TERM_CALL_GRAPH,
	TERM_COUNT,
};

static const struct term {
	const char *name;
	u32 given;
	struct error *(*parse)(const char *text, u64 *value); /* NULL for text */
	u64 min, max;
	bool flag; /* it may stand without a value, for 1 */
} common_terms[TERM_COUNT] = {
	[TERM_CONFIG] = { "config", 0, parse_u64, .max = UINT64_MAX },
	[TERM_CONFIG1] = { "config1", 0, parse_u64, .max = UINT64_MAX },
	[TERM_CONFIG2] = { "config2", 0, parse_u64, .max = UINT64_MAX },
	[TERM_PERIOD] = { "period", GIVEN_PERIOD, parse_u64, .min = 1, .max = INT64_MAX },
	[TERM_FREQ] = { "freq", GIVEN_PERIOD, parse_u64, .min = 1, .max = INT32_MAX },
	[TERM_MAX_STACK] = { "max-stack", GIVEN_MAX_STACK, parse_u64, .min = 1, .max = UINT16_MAX },
	[TERM_STACK_SIZE] = { "stack-size", GIVEN_STACK_SIZE, parse_size, .min = 8,
			      .max = RECORD_SIZE_MAX },
	[TERM_AUX_SAMPLE_SIZE] = { "aux-sample-size", GIVEN_AUX_SAMPLE, parse_size,
				   .max = UINT16_MAX },
	[TERM_INHERIT] = { "inherit", GIVEN_INHERIT, parse_u64, .max = 1, .flag = true },
	[TERM_NO_INHERIT] = { "no-inherit", GIVEN_INHERIT, parse_u64, .max = 1, .flag = true },
	[TERM_NAME] = { .name = "name", .given = GIVEN_NAME },
	[TERM_CALL_GRAPH] = { .name = "call-graph", .given = GIVEN_CALL_GRAPH },
};

const char *const event_call_graph_names[] = {
	[EVENT_CALL_GRAPH_AUTO] = "auto",
	[EVENT_CALL_GRAPH_FP] = "fp",
	[EVENT_CALL_GRAPH_DWARF] = "dwarf",
	[EVENT_CALL_GRAPH_NONE] = "none",
	NULL,
};

bool event_call_graph_find(const char *name, enum event_call_graph *mode)
{
	for (size_t i = 0; event_call_graph_names[i]; i++) {
		if (!strcasecmp(strcasecmp(name, "no") ? name : "none",
				event_call_graph_names[i])) {
			*mode = (enum event_call_graph)i;
			return true;
		}
	}
	return false;
}

static struct error *set_call_graph(struct event_spec *spec, const char *value)
{
	if (event_call_graph_find(value, &spec->call_graph))
		return NULL;
	return error_usage("call-graph is auto, fp, dwarf or none, not '%s'", value);
}

static void set_number(struct event_spec *spec, enum term_id id, u64 value)
{
	struct perf_event_attr *attr = &spec->attr;
	u64 *const words[] = { &attr->config, &attr->config1, &attr->config2 };

	switch (id) {
	case TERM_PERIOD:
	case TERM_FREQ:
		attr->sample_period = value;
		attr->freq = id == TERM_FREQ;
		break;
	case TERM_MAX_STACK:
		attr->sample_max_stack = (u16)value;
		break;
	case TERM_STACK_SIZE:
		spec->stack_size = (u32)ALIGN_UP(value, 8);
		break;
	case TERM_AUX_SAMPLE_SIZE:
		attr->aux_sample_size = (u32)value;
		break;
	case TERM_INHERIT:
	case TERM_NO_INHERIT:
		attr->inherit = (id == TERM_INHERIT) == value;
		break;
	default:
		*words[id] = value;
	}
}

static struct error *apply_common_term(struct event_spec *spec, enum term_id id, const char *text)
{
	const struct term *term = &common_terms[id];
	struct error *error;
	u64 value;

	if (text ? !*text : !term->flag)
		return error_usage("%s needs a value: %s=...", term->name, term->name);
	if (id <= TERM_CONFIG2 && !spec->pmu)
		return error_usage("%s is for PMU events, such as cpu/config=0x3c/", term->name);
	if (term->given & spec->given & GIVEN_PERIOD)
		return error_usage("give one period or one freq");
	spec->given |= term->given;
	if (id == TERM_CALL_GRAPH)
		return set_call_graph(spec, text ?: "");
	if (id == TERM_NAME) {
		free(spec->name);
		spec->name = mem_strdup(text);
		return NULL;
	}
	error = term->parse(text ?: "1", &value);
	if (error)
		return error_context(error, "%s", term->name);
	if (value < term->min || value > term->max)
		return error_usage("%s must be from %llu to %llu", term->name, term->min,
				   term->max);
	set_number(spec, id, value);
	return NULL;
}

static struct error *apply_format(struct event_spec *spec, const struct pmu_format *format,
				  const char *text)
{
	u64 value;
	struct error *error = parse_u64(text ?: "1", &value);

	if (error)
		return error_context(error, "%s", format->name);
	if (pmu_format_set(format, &spec->attr, value))
		return NULL;
	if (format->word > 2)
		return error_new("%s is in config%d, which perf.data files of this version lack",
				 format->name, format->word);
	return error_usage("%s has %d bits, too few for %s", format->name,
			   __builtin_popcountll(format->mask), text);
}

static struct error *unknown_term(const struct event_spec *spec, const char *name)
{
	struct nearest nearest = { .wanted = name };

	for (size_t i = 0; i < TERM_COUNT; i++)
		nearest_offer(&nearest, common_terms[i].name);
	if (spec->pmu) {
		vec_for_each(format, &spec->pmu->formats)
			nearest_offer(&nearest, format->name);
		vec_for_each(alias, &spec->pmu->aliases)
			nearest_offer(&nearest, alias->name);
	}
	return suggest(error_usage("unknown term '%s'", name), &nearest,
		       "tpprof-list(1) has the common terms, and 'tpprof list -v' each PMU's");
}

/* cpu/r01c2/, and cpu_core/cycles/ where a machine has two kinds of core. */
static bool apply_builtin(struct event_spec *spec, const char *name)
{
	u64 config;
	u32 type;

	if (!builtin_event_find(name, &type, &config) || type == PERF_TYPE_SOFTWARE)
		return false;
	if (type != PERF_TYPE_RAW && !spec->pmu->is_core)
		return false;
	if (type != PERF_TYPE_RAW)
		spec->attr.type = type;
	spec->attr.config = config;
	return true;
}

/* @pending collects the terms that an alias leaves to the user, by writing NAME=? */
struct term_state {
	struct event_spec *spec;
	struct words pending, assigned;
	bool in_alias;
};

static struct error *apply_list(struct term_state *state, const char *terms);

static struct error *apply_alias(struct term_state *state, const struct pmu_alias *alias)
{
	struct error *error;

	state->spec->scale = alias->scale;
	state->spec->unit = alias->unit;
	state->spec->pmu_alias = state->spec->pmu->is_core ? alias->name : NULL;
	state->in_alias = true;
	error = apply_list(state, alias->terms);
	state->in_alias = false;
	return error_context(error, "sysfs defines %s as '%s'", alias->name, alias->terms);
}

static struct error *apply_term(struct term_state *state, const char *name, const char *value)
{
	struct event_spec *spec = state->spec;
	const struct pmu_format *format = spec->pmu ? pmu_find_format(spec->pmu, name) : NULL;
	const struct pmu_alias *alias = spec->pmu ? pmu_find_alias(spec->pmu, name) : NULL;

	if (format && state->in_alias && value && !strcmp(value, "?")) {
		words_add(&state->pending, format->name);
		return NULL;
	}
	if (format && state->in_alias && words_contain(&state->assigned, format->name))
		return NULL;
	if (format) {
		if (!state->in_alias)
			words_add(&state->assigned, format->name);
		return apply_format(spec, format, value);
	}
	if (alias && !value && !state->in_alias)
		return apply_alias(state, alias);
	for (size_t id = 0; id < TERM_COUNT; id++)
		if (!strcasecmp(name, common_terms[id].name))
			return apply_common_term(spec, (enum term_id)id, value);
	if (spec->pmu && !value && (apply_builtin(spec, name) || apply_vendor_name(spec, name)))
		return NULL;
	if (spec->pmu && spec->pmu->is_core && !value)
		return mention_vendor_names(unknown_term(spec, name));
	return unknown_term(spec, name);
}

static char *trim(char *text)
{
	char *end;

	text += strspn(text, BLANKS);
	for (end = text + strlen(text); end > text && strchr(BLANKS, end[-1]); end--)
		end[-1] = '\0';
	if (*text == '\'' && end > text + 1 && end[-1] == '\'') {
		end[-1] = '\0';
		text++;
	}
	return text;
}

static struct error *apply_list(struct term_state *state, const char *terms)
{
	struct error *error = NULL;

	while (*terms && !error) {
		size_t length = unquoted_span(terms, ",");
		char *term = mem_strndup(terms, length), *value = term, *name;

		name = trim(strsep(&value, "="));
		if (*name || value)
			error = apply_term(state, name, value ? trim(value) : NULL);
		free(term);
		terms += length + !!terms[length];
	}
	return error;
}

struct error *apply_terms(struct event_spec *spec, const char *terms)
{
	struct term_state state = { .spec = spec };
	struct error *error = apply_list(&state, terms);

	vec_for_each(name, &state.pending)
		if (!error && !words_contain(&state.assigned, *name))
			error = error_usage("this event needs the term %s=VALUE", *name);
	/* With a term such as cmask=1, it is no longer the event that sysfs names. */
	if (state.assigned.count)
		spec->pmu_alias = NULL;
	words_release(&state.pending);
	words_release(&state.assigned);
	return error;
}
