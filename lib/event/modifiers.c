/* The letters after an event's colon. */
#include "parser.h"
#include "tpprof/event/open.h"

/* Case matters, as in perf; U and K mean nothing else there, so they pass for u and k. */
#define MODIFIER_LETTERS "ukhUKIGHpPSDWe"
#define PRECISION_MAX 3

bool is_modifier_list(const char *text)
{
	return *text && !text[strspn(text, MODIFIER_LETTERS)];
}

/* The first of u, k and h excludes the others, and each further one lets its own back in. */
static void count_in_mode(struct event_spec *spec, char mode)
{
	struct perf_event_attr *attr = &spec->attr;

	if (!(spec->given & GIVEN_PRIVILEGE))
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	spec->given |= GIVEN_PRIVILEGE;
	if (mode == 'u' || mode == 'U')
		attr->exclude_user = 0;
	else if (mode == 'k' || mode == 'K')
		attr->exclude_kernel = 0;
	else
		attr->exclude_hv = 0;
}

static void count_in_machine(struct event_spec *spec, bool guest)
{
	if (!(spec->given & GIVEN_GUEST))
		spec->attr.exclude_guest = spec->attr.exclude_host = 1;
	spec->given |= GIVEN_GUEST;
	if (guest)
		spec->attr.exclude_guest = 0;
	else
		spec->attr.exclude_host = 0;
}

static struct error *apply_modifier(struct event_spec *spec, char letter)
{
	struct perf_event_attr *attr = &spec->attr;

	switch (letter) {
	case 'G':
	case 'H':
		count_in_machine(spec, letter == 'G');
		break;
	case 'p':
		if (attr->precise_ip == PRECISION_MAX)
			return error_usage("the highest precision is ppp");
		attr->precise_ip++;
		break;
	case 'P':
		spec->given |= GIVEN_MAX_PRECISE;
		break;
	case 'I':
		attr->exclude_idle = 1;
		break;
	case 'D':
		attr->pinned = 1;
		break;
	case 'e':
		attr->exclusive = 1;
		break;
	case 'S':
		spec->given |= GIVEN_SAMPLE_READ;
		break;
	case 'W':
		spec->given |= GIVEN_WEAK_GROUP;
		break;
	default:
		count_in_mode(spec, letter);
	}
	return NULL;
}

void event_name_modifiers(struct event_spec *spec, const char *modifiers)
{
	const char *colon = strrchr(spec->name, ':'), *slash = strrchr(spec->name, '/');
	const char *end = colon && (!slash || colon > slash) ? colon : slash;
	bool joins = end && (!end[1] || is_modifier_list(end + 1));
	char *name;

	if (spec->given & GIVEN_NAME)
		return;
	name = mem_printf("%s%s%s", spec->name, joins ? "" : ":", modifiers);
	free(spec->name);
	spec->name = name;
}

void event_limit_to_mode(struct event_spec *spec, char mode)
{
	if (!mode || spec->given & GIVEN_PRIVILEGE)
		return;
	count_in_mode(spec, mode);
	event_name_modifiers(spec, (char[]){ mode, '\0' });
}

struct error *apply_modifiers(struct event_spec *spec, const char *modifiers)
{
	struct error *error = NULL;

	if (!is_modifier_list(modifiers))
		return error_remedy(
			error_usage("'%s' is not a list of modifiers", modifiers),
			"they are u (user), k (kernel), h, I, G, H, p, P, S, D, W and e: "
			"see tpprof-list(1)");
	for (const char *letter = modifiers; *letter && !error; letter++)
		error = apply_modifier(spec, *letter);
	if (spec->given & GIVEN_MAX_PRECISE)
		spec->attr.precise_ip = PRECISION_MAX;
	/* Precise sampling would write to a guest's addresses, so the kernel insists on this. */
	if (spec->attr.precise_ip && !(spec->given & GIVEN_GUEST))
		spec->attr.exclude_guest = 1;
	event_name_modifiers(spec, modifiers);
	return error;
}
