/* The codec and the sums of RECORD_UNSEEN. */
#include "tpprof/abi/unseen.h"

#include "tpprof/base/cursor.h"

void unseen_encode(struct outbuf *out, const struct unseen_record *unseen)
{
	size_t start = record_begin(out, RECORD_UNSEEN, 0);

	put_u64(out, unseen->time);
	put_u64(out, unseen->kind);
	put_u64(out, unseen->amount);
	put_u64(out, unseen->cpu_time);
	out_bytes(out, unseen->pids, sizeof(unseen->pids));
	record_end(out, start);
}

void unseen_encode_count(struct outbuf *out, enum unseen_kind kind, u64 count)
{
	if (count)
		unseen_encode(out, &(struct unseen_record){ .kind = kind, .amount = count });
}

bool unseen_decode(const struct record *record, struct unseen_record *unseen)
{
	struct cursor cursor = cursor_over(record + 1, record->size - sizeof(*record));

	unseen->time = cursor_u64(&cursor);
	unseen->kind = (u32)cursor_u64(&cursor);
	unseen->amount = cursor_u64(&cursor);
	unseen->cpu_time = cursor_u64(&cursor);
	for (size_t i = 0; i < UNSEEN_PIDS_MAX; i++)
		unseen->pids[i] = (s32)cursor_u32(&cursor);
	return !cursor.overrun;
}

bool unseen_add(struct unseen *sum, const struct unseen_record *unseen)
{
	struct unseen one = { .cpu_time = unseen->cpu_time };

	if (unseen->kind >= UNSEEN_KINDS)
		return false;
	one.amounts[unseen->kind] = unseen->amount;
	memcpy(one.child_pids, unseen->pids, sizeof(one.child_pids));
	unseen_merge(sum, &one);
	return true;
}

void unseen_merge(struct unseen *sum, const struct unseen *other)
{
	bool same_children = !memcmp(sum->child_pids, other->child_pids, sizeof(sum->child_pids));

	for (size_t kind = 0; kind < UNSEEN_KINDS; kind++)
		if (kind != UNSEEN_CHILDREN || !same_children)
			sum->amounts[kind] += other->amounts[kind];
	sum->cpu_time += other->cpu_time;
	if (!sum->child_pids[0])
		memcpy(sum->child_pids, other->child_pids, sizeof(sum->child_pids));
}

void unseen_encode_children(struct outbuf *out, const struct unseen *sum, u64 time)
{
	struct unseen_record children = { .time = time,
					  .kind = UNSEEN_CHILDREN,
					  .amount = sum->amounts[UNSEEN_CHILDREN] };

	memcpy(children.pids, sum->child_pids, sizeof(children.pids));
	if (children.amount)
		unseen_encode(out, &children);
}
