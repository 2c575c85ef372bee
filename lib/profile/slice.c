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
	if (profile_options(profile)->folds_parked)
		slice_fold_parked(slice);
	return slice;
}

void slice_fold_parked(struct slice *slice)
{
	AUTO(parked_threads_release) struct parked_threads all =
		find_parked_threads(slice->profile, slice->event);
	AUTO_FREE bool *is_member = mem_array(all.count + 1, sizeof(bool));
	size_t kept = 0;

	while (kept < slice->members.count &&
	       parked_thread(&all, slice->members.items[kept].entry->key.tid))
		kept++;
	if (!all.count || kept == slice->members.count)
		return;
	kept = 0;
	vec_for_each(member, &slice->members) {
		const struct parked_thread *thread = parked_thread(&all, member->entry->key.tid);

		if (!thread) {
			slice->members.items[kept++] = *member;
			continue;
		}
		is_member[thread - all.items] = true;
		slice->parked_weight += member->weight;
		slice->count -= member->count;
	}
	slice->members.count = kept;
	slice->weight -= slice->parked_weight;
	for (size_t i = 0; i < all.count; i++)
		if (is_member[i])
			vec_push(&slice->parked, all.items[i]);
}

void slice_free(struct slice *slice)
{
	if (!slice)
		return;
	vec_release(&slice->members);
	parked_threads_release(&slice->parked);
	free(slice);
}
