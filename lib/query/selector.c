/* --comms, --pid, --time and the rest. */
#include "lib/query/selector.h"

#include "lib/query/input.h"
#include "tpprof/base/units.h"

static struct error *parse_range(char *text, struct number_range *range)
{
	char *dash = strchr(text, '-');
	struct error *error;

	if (dash)
		*dash = '\0';
	error = parse_u64(text, &range->first) ?: parse_u64(dash ? dash + 1 : text, &range->last);
	if (!error && range->first > range->last)
		return error_remedy(error_usage("%s-%s runs backwards", text, dash + 1),
				    "put the lower number first");
	return error;
}

static struct error *parse_numbers(const char *option, const char *text, struct number_set *set)
{
	struct words parts = { 0 };
	struct error *error = NULL;

	words_split(&parts, text ?: "", ",");
	vec_resize(set, parts.count);
	for (size_t i = 0; !error && i < parts.count; i++)
		error = parse_range(parts.items[i], &set->items[i]);
	words_release(&parts);
	return error_context(error, "%s", option);
}

/* An empty text leaves @bound as it is. */
static struct error *parse_bound(const char *text, struct time_bound *bound)
{
	text += strspn(text, " \t");
	if (!text[strspn(text, " \t\r\n")])
		return NULL;
	bound->relative = *text == '+';
	return parse_duration(text + bound->relative, NSEC_PER_SEC, &bound->time);
}

static struct error *parse_time(struct selector *selector, const char *text)
{
	const char *comma = strchr(text, ',');
	struct error *error;
	char *from;

	if (!comma)
		return error_remedy(error_usage("'%s' is not FROM,TO", text),
				    "write 120.5,121 in seconds as script shows them, or +1s,+2s "
				    "from the start; either end may be left out");
	from = mem_strndup(text, (size_t)(comma - text));
	error = parse_bound(from, &selector->from) ?: parse_bound(comma + 1, &selector->to);
	free(from);
	if (!error && selector->from.relative == selector->to.relative &&
	    selector->from.time > selector->to.time)
		return error_remedy(error_usage("'%s' ends before it starts", text),
				    "put the earlier time first");
	return error;
}

static void add_condition(struct selector *selector, struct where *condition)
{
	condition->next = selector->conditions;
	selector->conditions = condition;
}

struct error *selector_init(struct selector *selector, struct session *session,
			    const struct selection *selection)
{
	struct error *error;

	*selector = (struct selector){ .session = session, .to.time = UINT64_MAX };
	error = selection->where ? where_parse(session, selection->where, &selector->conditions)
				 : NULL;
	if (error)
		return error_context(error, "--where");
	if (selection->symbols)
		add_condition(selector, where_one_of(KEY_SYM, selection->symbols));
	if (selection->dsos)
		add_condition(selector, where_one_of(KEY_DSO, selection->dsos));
	if (selection->comms)
		add_condition(selector, where_one_of(KEY_COMM, selection->comms));
	if (selection->time)
		error = error_context(parse_time(selector, selection->time), "--time");
	selector->selects_all = !selector->conditions && !selection->time && !selection->pids &&
				!selection->tids && !selection->cpus;
	return error
		       ?: parse_numbers("--pid", selection->pids, &selector->pids)
		       ?: parse_numbers("--tid", selection->tids, &selector->tids)
		       ?: parse_numbers("--cpu", selection->cpus, &selector->cpus);
}

void selector_release(struct selector *selector)
{
	vec_release(&selector->pids);
	vec_release(&selector->tids);
	vec_release(&selector->cpus);
	where_free(selector->conditions);
}

static bool set_has(const struct number_set *set, s32 number)
{
	vec_for_each(range, set)
		if (number >= 0 && (u64)number >= range->first && (u64)number <= range->last)
			return true;
	return !set->count;
}

static u64 counted_from(const struct time_bound *bound, u64 start, u64 time)
{
	return bound->relative ? time - MIN(start, time) : time;
}

bool selector_takes(struct selector *selector, const struct sample *sample, u64 start)
{
	if (!set_has(&selector->pids, sample->pid) || !set_has(&selector->tids, sample->tid) ||
	    !set_has(&selector->cpus, sample->cpu) ||
	    counted_from(&selector->from, start, sample->time) < selector->from.time ||
	    counted_from(&selector->to, start, sample->time) > selector->to.time)
		return false;
	for (struct where *where = selector->conditions; where; where = where->next)
		if (!where_holds(where, selector->session, sample))
			return false;
	return true;
}

static bool shows_alone(const struct session *session, enum call_half half)
{
	vec_for_each(input, &session->inputs)
		input_for_each_route(route, input)
			if (route->half == half && route->event != NO_EVENT)
				return true;
	return false;
}

static bool is_result(const struct key *key)
{
	return key->kind == KEY_RET || key->kind == KEY_ERRNO;
}

static bool is_argument(const struct key *key)
{
	return key->kind == KEY_FIELD || key->kind == KEY_PATH;
}

void selector_explain_no_match(const struct selector *selector)
{
	const struct where *where = selector->conditions;

	if (where_reads(where, is_result) && shows_alone(selector->session, HALF_ENTER) &&
	    (where_reads(where, is_argument) || !shows_alone(selector->session, HALF_EXIT)))
		notices_add(selector->session->notices,
			    "nothing matched, and only a syscall's exit has its result; to test "
			    "enter and exit together, record and report with -e syscalls:NAME");
}
