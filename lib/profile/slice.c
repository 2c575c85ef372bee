/* Chooses the entries of a profile that a view is about. */
#include "tpprof/profile/slice.h"

static bool stack_has(const struct focus *focus, struct stacks *stacks, u32 stack)
{
	struct id_list frames = stack_frames(stacks, stack);

	for (u32 i = 0; i < frames.count; i++) {
		u32 function = stacks_frame(stacks, frames.ids[i])->function;

		if (focus->kind == FOCUS_FUNCTION
			    ? function == focus->function
			    : !strcmp(stacks_function(stacks, function)->dso, focus->name))
			return true;
	}
	return false;
}

static bool focus_has(const struct focus *focus, struct stacks *stacks, const struct hist_key *key)
{
	switch (focus->kind) {
	case FOCUS_THREAD:
		return key->tid == focus->tid;
	case FOCUS_COMM:
		return !strcmp(key->comm, focus->name);
	case FOCUS_SYSCALL:
		return key->syscall == focus->syscall;
	case FOCUS_ERRNO:
		return key->errnum == focus->errnum;
	default:
		return stack_has(focus, stacks, key->stack);
	}
}

bool focus_has_sample(const struct focus *focus, struct stacks *stacks, const struct sample *sample)
{
	return focus_has(focus, stacks,
			 &(struct hist_key){ .comm = sample->comm,
					     .syscall = sample->syscall,
					     .tid = sample->tid,
					     .stack = sample->stack,
					     .errnum = (u16)sample->errnum });
}

struct slice *slice_new(struct profile *profile, u32 event, enum weight_kind weight_kind,
			const struct focus *focuses, size_t focus_count)
{
	struct slice *slice = mem_new(struct slice);

	slice->profile = profile;
	slice->stacks = session_stacks(profile_session(profile));
	slice->event = event;
	slice->weight_kind = weight_kind;
	for (const struct hist_entry *entry = profile_entries(profile, event); entry;
	     entry = entry->next) {
		struct slice_entry member = { entry, entry->weights[weight_kind],
					      entry->weights[WEIGHT_COUNT] };
		bool passes = true;

		for (size_t j = 0; passes && j < focus_count; j++)
			passes = focus_has(&focuses[j], slice->stacks, &entry->key);
		if (!passes)
			continue;
		/* No sum of members can overflow, then. */
		member.weight = MIN(member.weight, UINT64_MAX - slice->weight);
		slice->weight += member.weight;
		slice->count += member.count;
		vec_push(&slice->members, member);
	}
	if (slice->weight == UINT64_MAX)
		notices_add(
			session_notices(profile_session(profile)),
			"the weights add up to more than 64 bits hold, so the shares are wrong; "
			"leave the huge values out with --where, or use --weight count");
	return slice;
}

void slice_free(struct slice *slice)
{
	if (slice)
		vec_release(&slice->members);
	free(slice);
}
