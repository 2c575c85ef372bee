/* Merging of deferred user callchains. */
#include "lib/replay/deferred.h"

#include "tpprof/base/cursor.h"

#define WAITING_BYTES_MAX (64 * MIB)
#define DEFERRED_FRAMES_MAX 510 /* the kernel keeps a page of them */

struct waiting_record {
	struct ordered ordered;
	void *bytes;
};

struct user_chain {
	u64 cookie, count;
	const unaligned_u64 *addresses; /* NULL if there is no chain */
};

void deferred_hold(struct deferred *deferred, s32 tid, const struct ordered *record)
{
	struct map_slot *slot = map_insert(&deferred->by_thread, (u32)tid);
	struct waiting_record waiting = { *record, mem_dup(record->record, record->record->size) };
	struct waiting_list *list = slot->pointer ? slot->pointer : mem_new(struct waiting_list);

	slot->pointer = list;
	waiting.ordered.record = waiting.bytes;
	vec_push(list, waiting);
	deferred->bytes += record->record->size;
	if (deferred->bytes > WAITING_BYTES_MAX)
		deferred_give_up(deferred);
}

static struct user_chain user_chain_of(const struct record *record)
{
	struct cursor cursor = cursor_over(record + 1, record->size - sizeof(*record));
	struct user_chain chain;

	chain.cookie = cursor_u64(&cursor);
	chain.count = cursor_u64(&cursor);
	chain.addresses = cursor_array(&cursor, chain.count, sizeof(u64));
	return chain;
}

/* A sample that is left as it was still ends in its cookie, which marks it as cut. */
static void merge(struct waiting_record *waiting, const struct user_chain *user)
{
	const struct perf_event_attr *attr = &waiting->ordered.event->attr;
	struct outbuf entries = { 0 }, merged = { 0 };
	struct sample_record sample;

	if (waiting->ordered.record->type != PERF_RECORD_SAMPLE ||
	    !sample_decode(attr, waiting->ordered.record, &sample) ||
	    !sample_is_deferred(&sample) ||
	    sample.callchain[sample.callchain_length - 1] != user->cookie)
		return;
	out_bytes(&entries, sample.callchain, (sample.callchain_length - 2) * sizeof(u64));
	put_u64(&entries, PERF_CONTEXT_USER);
	out_bytes(&entries, user->addresses, user->count * sizeof(u64));
	if (user->count >= DEFERRED_FRAMES_MAX)
		put_u64(&entries, STACK_CUT_SENTINEL + STACK_CUT_DEPTH);
	sample.callchain = (const unaligned_u64 *)entries.data;
	sample.callchain_length = (u32)(entries.size / sizeof(u64));
	if (sample_encode(&merged, attr, &sample)) {
		free(waiting->bytes);
		waiting->ordered.record = waiting->bytes = mem_dup(merged.data, merged.size);
	}
	out_release(&merged);
	out_release(&entries);
}

static void let_go(struct deferred *deferred, struct waiting_list *list, const struct record *chain)
{
	struct user_chain user = chain ? user_chain_of(chain) : (struct user_chain){ 0 };

	vec_for_each(waiting, list) {
		deferred->bytes -= waiting->ordered.record->size;
		if (user.addresses)
			merge(waiting, &user);
		vec_push(&deferred->ready, *waiting);
	}
	vec_release(list);
	free(list);
}

void deferred_resolve(struct deferred *deferred, s32 tid, const struct record *chain)
{
	struct waiting_list *list = map_get(&deferred->by_thread, (u32)tid);

	if (list) {
		map_remove(&deferred->by_thread, (u32)tid);
		let_go(deferred, list, chain);
	}
}

void deferred_give_up(struct deferred *deferred)
{
	map_for_each(slot, &deferred->by_thread)
		let_go(deferred, slot->pointer, NULL);
	map_release(&deferred->by_thread);
}

static void clear_ready(struct deferred *deferred)
{
	vec_for_each(waiting, &deferred->ready)
		free(waiting->bytes);
	deferred->ready.count = deferred->given = 0;
}

const struct ordered *deferred_pop(struct deferred *deferred)
{
	if (deferred->given < deferred->ready.count)
		return &deferred->ready.items[deferred->given++].ordered;
	clear_ready(deferred);
	return NULL;
}

void deferred_release(struct deferred *deferred)
{
	deferred_give_up(deferred);
	clear_ready(deferred);
	vec_release(&deferred->ready);
}
