/* Joining a cut stack to the frames that its thread had before the sample, and still has after. */
#include "lib/replay/joins.h"

#include "tpprof/base/units.h"

#define AMBIGUOUS_MAX 65536
/* If the thread had left those frames by the reading, the earlier stack must be this recent. */
#define JUST_BEFORE (2 * NSEC_PER_MSEC)

struct stack_history {
	struct known_stack earlier;
	struct known_stack waiting; /* from a reading, and of use only to the samples after it */
};

/* The state of one walk beyond the copy. */
struct reader {
	struct joins *joins;
	const struct join *join;
	u64 time; /* of the latest reading that it used; 0 if there was none */
};

void stack_history_free(struct stack_history *history)
{
	if (!history)
		return;
	vec_release(&history->earlier.frames);
	vec_release(&history->waiting.frames);
	free(history);
}

void joins_release(struct joins *joins)
{
	outer_pieces_release(&joins->pieces);
	map_release(&joins->ambiguous);
	vec_release(&joins->marks);
	vec_release(&joins->ips);
	vec_release(&joins->draft.frames);
}

static struct byte_span read_stack(void *context, u64 address, u64 *start)
{
	struct reader *reader = context;
	const struct outer_stack_record *piece = outer_pieces_find(
		&reader->joins->pieces, reader->join->tid, address, reader->join->time);

	if (!piece)
		return (struct byte_span){ 0 };
	reader->time = MAX(reader->time, piece->read_at);
	*start = piece->start;
	return (struct byte_span){ piece->bytes, piece->size };
}

static bool is_same_frame(const struct frame_mark *a, const struct frame_mark *b)
{
	return a->sp == b->sp && a->pc == b->pc && a->registers == b->registers;
}

static u64 hash_of_frame(const struct join *join, const struct frame_mark *frame)
{
	return hash_mix(hash_mix(hash_mix(frame->registers, frame->sp), frame->pc), (u32)join->tid);
}

/* Notes the frames that both stacks have, although their callers differ. */
static void note_ambiguous(struct joins *joins, const struct join *join,
			   const struct known_stack *a, const struct known_stack *b)
{
	size_t i = 0, j;

	while (i < MIN(a->frames.count, b->frames.count) &&
	       a->frames.items[i].pc == b->frames.items[i].pc)
		i++;
	if (joins->ambiguous.count > AMBIGUOUS_MAX)
		map_release(&joins->ambiguous);
	for (j = i; i < a->frames.count && j < b->frames.count;) {
		const struct frame_mark *of_a = &a->frames.items[i], *of_b = &b->frames.items[j];

		if (is_same_frame(of_a, of_b))
			map_insert(&joins->ambiguous, hash_of_frame(join, of_a));
		i += of_a->sp >= of_b->sp;
		j += of_b->sp >= of_a->sp;
	}
}

/* Appends the first @count marks, which the unwinder gave innermost first, to the draft. */
static void draft_marks(struct joins *joins, u32 count, u64 time)
{
	while (count)
		vec_push(&joins->draft.frames, joins->marks.items[--count]);
	joins->draft.time = time;
}

static void exchange(struct known_stack *a, struct known_stack *b)
{
	struct known_stack kept = *a;

	*a = *b;
	*b = kept;
}

static void remember_draft(struct joins *joins, const struct join *join)
{
	struct known_stack *earlier = &(*join->history)->earlier;

	note_ambiguous(joins, join, earlier, &joins->draft);
	exchange(earlier, &joins->draft);
}

/* Whether the outermost @count frames of the two are the same. */
static bool begin_alike(const struct known_stack *a, const struct known_stack *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (i >= a->frames.count ||
		    !is_same_frame(&a->frames.items[i], &b->frames.items[i]))
			return false;
	return true;
}

/* The draft has @beyond frames that were read after the sample. Were they there before it too? */
static bool is_confirmed(struct joins *joins, const struct join *join, size_t beyond)
{
	struct stack_history *history = *join->history;
	struct known_stack *waiting = &history->waiting;

	if (waiting->time && waiting->time <= join->time) {
		if (waiting->time > history->earlier.time)
			exchange(waiting, &history->earlier);
		waiting->time = 0;
	}
	note_ambiguous(joins, join, &history->earlier, &joins->draft);
	if (begin_alike(&history->earlier, &joins->draft, beyond))
		return true;
	if (!waiting->time)
		exchange(waiting, &joins->draft);
	return false;
}

/* Drafts the earlier stack's callers of the outermost of @copied frames, and then those. */
static bool draft_from_earlier(struct joins *joins, const struct join *join, u32 copied)
{
	vec_for_each(frame, &(*join->history)->earlier.frames) {
		if (is_same_frame(frame, &joins->marks.items[copied - 1])) {
			draft_marks(joins, copied, join->time);
			return true;
		}
		vec_push(&joins->draft.frames, *frame);
	}
	return false;
}

/* The frames that the kernel found beyond the copy are certain, so the draft must have them. */
static bool take_draft(const struct known_stack *draft, struct join *join, u32 copied)
{
	size_t count = draft->frames.count;

	if (count > join->input->max_frames || count < join->count)
		return false;
	for (size_t i = copied; i < join->count; i++)
		if (join->ips[i] != draft->frames.items[count - 1 - i].pc)
			return false;
	for (; join->count < count; join->count++)
		join->ips[join->count] = draft->frames.items[count - 1 - join->count].pc;
	join->cut = STACK_WHOLE;
	return true;
}

static bool complete(struct joins *joins, struct join *join)
{
	struct reader reader = { .joins = joins, .join = join };
	struct unwind_input input = *join->input;
	u32 count, copied = 0;
	enum stack_cut cut;

	vec_reserve(&joins->ips, input.max_frames);
	vec_reserve(&joins->marks, input.max_frames);
	input.marks = joins->marks.items;
	input.beyond = &(struct stack_reader){ read_stack, &reader, &copied };
	input.chain_length = 0;
	cut = unwind(join->unwinder, &input, joins->ips.items, &count);
	if (!copied)
		return false;
	if (!cut) {
		draft_marks(joins, count, reader.time);
		if (!is_confirmed(joins, join, count - copied))
			return false;
	} else if ((reader.time && join->time - (*join->history)->earlier.time > JUST_BEFORE) ||
		   !draft_from_earlier(joins, join, copied)) {
		return false;
	}
	if (map_find(&joins->ambiguous, hash_of_frame(join, &joins->marks.items[copied - 1])) ||
	    !take_draft(&joins->draft, join, copied))
		return false;
	joins->draft.time = join->time;
	exchange(&(*join->history)->earlier, &joins->draft);
	return true;
}

void joins_prepare(struct joins *joins, const struct join *join)
{
	if (!*join->history)
		return;
	vec_reserve(&joins->marks, join->input->max_frames);
	join->input->marks = joins->marks.items;
}

bool joins_apply(struct joins *joins, struct join *join)
{
	joins->draft.frames.count = 0;
	/* A runtime has put frames of its own among these. */
	if (join->input->step_generated || !join->count)
		return false;
	if (join->cut == STACK_CUT_COPY_FULL || join->cut == STACK_CUT_UNTOUCHED) {
		*join->history = *join->history ?: mem_new(struct stack_history);
		return complete(joins, join);
	}
	if (*join->history && !join->cut && joins->marks.items[join->count - 1].sp) {
		draft_marks(joins, join->count, join->time);
		remember_draft(joins, join);
	}
	return false;
}
