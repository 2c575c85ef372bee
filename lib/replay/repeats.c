/* Lets a flood of like samples pass the replay in bulk, still in order but not decoded. */
#include "lib/replay/internal.h"

#define ORIGIN_PARTS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define ORIGIN_SIZE sizeof(((struct origin *)0)->words)

static size_t slot_of(const struct record *sample)
{
	const unaligned_u64 *words = (const void *)(sample + 1);

	return (words[0] * 7 + (words[2] >> 32)) % ORIGINS_KEPT;
}

static bool is_repeat(const void *context, const struct ordered *next)
{
	const struct replay *replay = context;
	const struct record *record = next->record;
	const struct origin *origin;

	if (record->type != PERF_RECORD_SAMPLE || record->size < sizeof(*record) + ORIGIN_SIZE)
		return false;
	origin = &replay->origins[slot_of(record)];
	return origin->records_before == replay->records &&
	       !memcmp(origin->words, record + 1, ORIGIN_SIZE);
}

u64 replay_copy_repeats(struct replay *replay, struct outbuf *out, size_t size_max)
{
	const struct replay_record *record = &replay->current;
	u64 parts = record->event->attr.sample_type, count = 0;
	struct ordered_stretch stretch;
	struct origin *origin;

	if ((parts & (ORIGIN_PARTS | PERF_SAMPLE_CALLCHAIN)) != ORIGIN_PARTS ||
	    !deferred_is_idle(&replay->deferred))
		return 0;
	origin = &replay->origins[slot_of(record->header)];
	memcpy(origin->words, record->header + 1, ORIGIN_SIZE);
	origin->records_before = replay->records;
	while (out->size < size_max &&
	       (stretch = order_pop_while(replay->order, is_repeat, replay, size_max - out->size))
		       .count) {
		out_bytes(out, stretch.first->record, stretch.bytes);
		replay->totals.last_time =
			MAX(replay->totals.last_time, stretch.first[stretch.count - 1].time);
		count += stretch.count;
	}
	return count;
}
