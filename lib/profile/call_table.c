/* Groups intervals by syscall, or by probed function. */
#include "tpprof/profile/call_table.h"

#include "tpprof/base/intern.h"
#include "tpprof/syscall/syscalls.h"

static void add_error(struct call_row *row, int errnum, u64 count)
{
	row->errors += count;
	vec_for_each(known, &row->errnos) {
		if (known->errnum == errnum) {
			known->count += count;
			return;
		}
	}
	vec_push(&row->errnos, (struct errno_count){ errnum, count });
}

static u64 self_time(const struct hist_entry *entry)
{
	u64 time = entry->weights[WEIGHT_TIME];

	return time - MIN(entry->intervals->inner_time, time);
}

static void add_member(struct call_row *row, const struct slice_entry *member)
{
	const struct hist_entry *entry = member->entry;

	row->calls += member->count;
	row->time += entry->weights[WEIGHT_TIME];
	row->unfinished += entry->intervals->unfinished;
	row->self_time += self_time(entry);
	row->left_early += entry->intervals->left_early;
	row->ended_in_jump += entry->intervals->ended_in_jump;
	row->negative_results += entry->intervals->negative_results;
	histogram_merge(&row->durations, &entry->intervals->durations);
	if (entry->key.errnum)
		add_error(row, entry->key.errnum, member->count);
}

static int compare_errnos(const void *left, const void *right)
{
	const struct errno_count *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->errnum, b->errnum);
}

static int compare_rows(const void *left, const void *right)
{
	const struct call_row *a = left, *b = right;

	return COMPARE(b->time, a->time) ?: strcmp(a->name, b->name);
}

struct call_table *call_table_new(const struct slice *slice)
{
	const struct event *event = slice_event(slice);
	struct call_table *table = mem_new(struct call_table);
	bool of_spans = event->type->may_overlap;
	AUTO(intern_release) struct intern_table functions = { 0 };
	struct map places = { 0 };

	vec_for_each(member, &slice->members) {
		const struct syscall *syscall = of_spans ? NULL : member->entry->key.syscall;
		const char *function =
			event->type->has_functions ? member->entry->key.function : NULL;
		struct map_slot *place;

		if (!member->entry->intervals)
			continue;
		place = map_insert(&places, function
						    ? (uintptr_t)intern_string(&functions, function)
						    : (uintptr_t)syscall);
		if (!place->number) {
			vec_push(table, (struct call_row){ .syscall = syscall });
			vec_last(table).name = syscall    ? syscall->name
					       : function ? function
					       : of_spans ? event->name
							  : "(no known call)";
			place->number = table->count;
		}
		add_member(&table->items[place->number - 1], member);
	}
	map_release(&places);
	table->total.name = "total";
	vec_for_each(row, table) {
		vec_sort(&row->errnos, compare_errnos);
		table->total.calls += row->calls;
		table->total.errors += row->errors;
		table->total.time += row->time;
		table->total.self_time += row->self_time;
		histogram_merge(&table->total.durations, &row->durations);
	}
	vec_sort(table, compare_rows);
	return table;
}

void call_table_free(struct call_table *table)
{
	if (!table)
		return;
	vec_for_each(row, table) {
		histogram_release(&row->durations);
		vec_release(&row->errnos);
	}
	histogram_release(&table->total.durations);
	vec_release(table);
	free(table);
}
