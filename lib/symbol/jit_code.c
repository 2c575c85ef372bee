/* Chooses among the functions that have covered an address. */
#include "jit_code.h"

/* Declares @function as each one that covers @address. */
#define for_each_covering(function, code, address)                                                 \
	for (const struct range *range = NULL;                                                     \
	     (range = ranges_next(&(code)->ranges, address, range));)                              \
		for (const struct jit_function *function = &(code)->functions.items[range->value]; \
		     function; function = NULL)

void jit_code_add(struct jit_code *code, const struct jit_function *function)
{
	if (function->start + function->size <= function->start)
		return;
	ranges_add(&code->ranges, function->start, function->start + function->size,
		   (u32)code->functions.count);
	vec_push(&code->functions, *function);
}

void jit_code_release(struct jit_code *code)
{
	vec_release(&code->functions);
	ranges_release(&code->ranges);
	arena_release(&code->arena);
}

static bool same_name(const struct jit_function *a, const struct jit_function *b)
{
	return a->name && b->name ? !strcmp(a->name, b->name) : a->name == b->name;
}

static bool came_later(const struct jit_function *a, const struct jit_function *b)
{
	return (COMPARE(a->arrival.until, b->arrival.until) ?: COMPARE(a->serial, b->serial)) > 0;
}

/* Of the functions that were seen first, all at one look, the last. */
static bool is_better_first(const struct jit_function *a, const struct jit_function *b)
{
	return a->arrival.until == b->arrival.until ? came_later(a, b) : came_later(b, a);
}

static void cut_span(struct time_span *span, u64 time, u64 change)
{
	if (change <= time)
		span->from = MAX(span->from, change);
	else
		span->until = MIN(span->until, change);
}

/* Whether @other may be the one that ran at @time, in the place of @chosen. */
static bool is_rival(const struct jit_function *other, const struct jit_function *chosen, u64 time)
{
	if (other->arrival.timing != chosen->arrival.timing || same_name(other, chosen))
		return false;
	if (other->arrival.until == chosen->arrival.until)
		return time < chosen->arrival.written;
	return other->arrival.from <= time && time < other->arrival.until;
}

/* A map may be written long after its code has run, so its first name also holds for the past. */
static const struct jit_function *likeliest(struct jit_code *code, u64 address, u64 time,
					    enum jit_timing timing)
{
	const struct jit_function *current = NULL, *first = NULL;

	for_each_covering(function, code, address)
	{
		if (function->arrival.timing != timing)
			continue;
		if (function->arrival.until <= time && (!current || came_later(function, current)))
			current = function;
		if (!first || is_better_first(function, first))
			first = function;
	}
	return current || timing == JIT_TIMED ? current : first;
}

struct jit_choice jit_code_choose(struct jit_code *code, u64 address, u64 time)
{
	struct jit_choice choice = { .span = ALL_TIME };
	const struct jit_function *chosen = NULL;

	for (int timing = 0; !chosen && timing < JIT_TIMING_COUNT; timing++)
		chosen = likeliest(code, address, time, (enum jit_timing)timing);
	for_each_covering(function, code, address)
	{
		cut_span(&choice.span, time, function->arrival.from);
		cut_span(&choice.span, time, function->arrival.written);
		cut_span(&choice.span, time, function->arrival.until);
		choice.turn += chosen && function <= chosen;
		choice.in_doubt |= chosen && is_rival(function, chosen, time);
	}
	choice.function = choice.in_doubt ? NULL : chosen;
	return choice;
}

bool jit_code_was_late(struct jit_code *code, u64 address, u64 time)
{
	const struct jit_function *chosen = jit_code_choose(code, address, time).function;

	for_each_covering(function, code,
			  address) if (chosen &&
				       function->arrival.timing <= chosen->arrival.timing &&
				       time < function->arrival.from &&
				       function->arrival.from < function->learnt &&
				       !same_name(function, chosen)) return true;
	return false;
}

bool jit_code_overlaps(struct jit_code *code, u64 start, u64 end)
{
	const struct range *last = ranges_floor(&code->ranges, end - 1);

	return last && last->reach > start;
}

const struct jit_line *jit_line_at(const struct jit_function *function, u64 address)
{
	const struct jit_line *found = NULL;

	for (u32 i = 0; i < function->line_count; i++) {
		const struct jit_line *line = &function->lines[i];

		if (line->offset <= address - function->start &&
		    (!found || line->offset >= found->offset))
			found = line;
	}
	return found;
}
