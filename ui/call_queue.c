/* A list of lines in time order, printed from its head. */
#include "ui/call_queue.h"

/* With this many lines behind it, a call steps aside early: memory stays bounded. */
#define HELD_MAX 65536
/* A start is heard of a little late if its strings come in a second event. */
#define SETTLING_TIME (10 * NSEC_PER_MSEC)

enum entry_state {
	ENTRY_OPEN,
	ENTRY_ASIDE, /* still open, and no longer in the list */
	ENTRY_READY,
	ENTRY_REMARK,
};

struct queue_entry {
	struct queue_entry *previous, *next;
	enum entry_state state;
	enum line_kind kind;
	u64 time; /* its place in the list */
	struct call_line line;
};

struct call_queue {
	struct call_queue_options options;
	struct outbuf *out;
	u64 now;
	struct queue_entry list; /* the ends of a ring; its time is 0 */
	size_t held;
	struct map open; /* by tid */
	VEC(struct queue_entry *) all, spare;
};

struct call_queue *call_queue_new(const struct call_queue_options *options, struct outbuf *out)
{
	struct call_queue *queue = mem_new(struct call_queue);

	queue->options = *options;
	queue->out = out;
	queue->list.previous = queue->list.next = &queue->list;
	return queue;
}

void call_queue_free(struct call_queue *queue)
{
	if (!queue)
		return;
	vec_for_each(entry, &queue->all) {
		out_release(&(*entry)->line.text);
		free(*entry);
	}
	vec_release(&queue->all);
	vec_release(&queue->spare);
	map_release(&queue->open);
	free(queue);
}

static struct queue_entry *take_entry(struct call_queue *queue)
{
	if (queue->spare.count)
		return queue->spare.items[--queue->spare.count];
	vec_push(&queue->all, mem_new(struct queue_entry));
	return vec_last(&queue->all);
}

static void insert(struct call_queue *queue, struct queue_entry *entry, enum entry_state state,
		   u64 time)
{
	struct queue_entry *before = queue->list.previous;

	while (before->time > time)
		before = before->previous;
	entry->state = state;
	entry->time = time;
	entry->previous = before;
	entry->next = before->next;
	entry->next->previous = before->next = entry;
	queue->held++;
}

static void take_out(struct call_queue *queue, struct queue_entry *entry)
{
	entry->previous->next = entry->next;
	entry->next->previous = entry->previous;
	queue->held--;
}

static void print_entry(struct call_queue *queue, const struct queue_entry *entry,
			enum line_kind kind)
{
	if (entry->state == ENTRY_REMARK)
		out_bytes(queue->out, entry->line.text.data, entry->line.text.size);
	else
		call_line_print(&entry->line, &queue->options.style, kind, entry->time, queue->out);
}

static void print_due(struct call_queue *queue)
{
	while (queue->held) {
		struct queue_entry *entry = queue->list.next;
		bool open = entry->state == ENTRY_OPEN;
		u64 age = queue->now - MIN(entry->time, queue->now);

		if (age <= (open ? queue->options.patience : SETTLING_TIME) &&
		    queue->held <= HELD_MAX)
			return;
		take_out(queue, entry);
		if (!open || queue->options.shows_waiting)
			print_entry(queue, entry, open ? LINE_WAITING : entry->kind);
		if (open)
			entry->state = ENTRY_ASIDE;
		else
			vec_push(&queue->spare, entry);
	}
}

void call_queue_advance(struct call_queue *queue, u64 now)
{
	queue->now = MAX(queue->now, now);
	print_due(queue);
}

struct call_line *call_queue_start(struct call_queue *queue, s32 tid, u64 time)
{
	struct queue_entry *entry;

	call_queue_finish(queue, tid, false);
	entry = take_entry(queue);
	entry->kind = LINE_CALL;
	insert(queue, entry, ENTRY_OPEN, time);
	map_insert(&queue->open, (u32)tid)->pointer = entry;
	return &entry->line;
}

struct call_line *call_queue_find(const struct call_queue *queue, s32 tid)
{
	struct queue_entry *entry = map_get(&queue->open, (u32)tid);

	return entry ? &entry->line : NULL;
}

void call_queue_finish(struct call_queue *queue, s32 tid, bool wanted)
{
	struct queue_entry *entry = map_get(&queue->open, (u32)tid);

	if (!entry)
		return;
	map_remove(&queue->open, (u32)tid);
	if (!wanted) {
		if (entry->state == ENTRY_OPEN)
			take_out(queue, entry);
		vec_push(&queue->spare, entry);
	} else if (entry->state == ENTRY_ASIDE) {
		entry->kind = LINE_RESUMED;
		insert(queue, entry, ENTRY_READY, queue->now);
	} else {
		entry->state = ENTRY_READY;
	}
}

struct call_line *call_queue_event(struct call_queue *queue, u64 time)
{
	struct queue_entry *entry = take_entry(queue);

	entry->kind = LINE_EVENT;
	insert(queue, entry, ENTRY_READY, time);
	return &entry->line;
}

void call_queue_remark(struct call_queue *queue, const char *text)
{
	struct queue_entry *entry;

	if (queue->options.style.json)
		return;
	entry = take_entry(queue);
	entry->line.text.size = 0;
	out_str(&entry->line.text, text);
	insert(queue, entry, ENTRY_REMARK, queue->now);
}

void call_queue_carry_stacks(struct call_queue *queue, struct stacks *stacks)
{
	vec_for_each(entry, &queue->spare)
		(*entry)->line.stack = STACK_EMPTY;
	vec_for_each(entry, &queue->all)
		(*entry)->line.stack = stacks_carry(stacks, (*entry)->line.stack);
}
