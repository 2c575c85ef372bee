/* Chooses the entries of a profile that a view is about. */
#include "tpprof/profile/slice.h"

void focus_add_to(const struct focus *focus, struct session *session, struct where *filter)
{
	where_add(filter, where_compare(session, focus->key, WHERE_EQUAL, focus->value))
		->any_frame = true;
}

static bool entry_passes(const struct profile *profile, const struct hist_entry *entry,
			 struct where *filter)
{
	struct sample sample = profile_sample(profile, entry);

	return where_holds(filter, &sample);
}

struct slice *slice_new(struct profile *profile, u32 event, enum weight_kind weight_kind,
			struct where *filter)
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

		if (filter && filter->children && !entry_passes(profile, entry, filter))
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
