/* Thread charts and heat maps against plain counting, on made-up samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tpprof/profile/heat_map.h"
#include "tpprof/profile/thread_chart.h"

#define THREADS 5
#define WAITS 50000
#define STRETCHES_MAX 1000
#define CALLS 5000
#define LONG_WAIT 5000000000ULL

static void add_wait(struct thread_chart *chart, s32 tid, u64 time, u64 duration,
		     struct wakeup wakeup)
{
	chart->sink.sample(&chart->sink, &(struct sample){ .type = &wait_type,
							   .time = time,
							   .duration = duration,
							   .pid = tid,
							   .tid = tid,
							   .comm = "thread",
							   .state = STATE_BLOCKED,
							   .wakeup = wakeup });
}

static void add_exit(struct thread_chart *chart, s32 tid, u64 time)
{
	const struct record header = { .type = PERF_RECORD_EXIT };
	struct replay_record record = { .header = &header, .comm = vec_last(&chart->lanes).comm };

	record.sample.id.tid = tid;
	record.sample.id.time = time;
	chart->sink.record(&chart->sink, NULL, &record);
}

static void test_a_wait_ends_in_the_run_queue_and_leads_to_its_waker(UNUSED void **state)
{
	struct thread_chart *chart = thread_chart_new(0, ALL_TIME, STRETCHES_MAX);
	const struct lane *lane;
	u64 times[DOING_KINDS];

	add_wait(chart, 2, 50, 50, (struct wakeup){ "[timer]", .kind = WAKER_TIMER });
	add_exit(chart, 2, 170);
	add_wait(chart, 1, 100, 100, (struct wakeup){ "thread", 2, WAKER_EXIT, .time = 170 });
	add_wait(chart, 1, 205, 95, (struct wakeup){ "[disk]", .kind = WAKER_DISK });
	/* Another thread, with the same number. */
	add_wait(chart, 2, 250, 10, (struct wakeup){ 0 });
	thread_chart_finish(chart);

	assert_int_equal(chart->lanes.count, 3);
	assert_int_equal(chart->lanes.items[0].running, 70);
	lane = &chart->lanes.items[1];
	assert_int_equal(lane_times(lane, ALL_TIME, times), 200);
	assert_memory_equal(times,
			    ((u64[DOING_KINDS]){ [DOING_RUN] = 5,
						 [DOING_RUN_QUEUE] = 30,
						 [DOING_THREAD_WAIT] = 70,
						 [DOING_DISK_WAIT] = 95 }),
			    sizeof(times));
	assert_ptr_equal(thread_chart_waker(chart, lane, lane_stretch_at(lane, 169)),
			 chart->lanes.items);
	assert_null(thread_chart_waker(chart, lane, lane_stretch_at(lane, 250)));
	assert_null(lane_stretch_at(lane, 99));
	assert_null(lane_stretch_at(lane, 300));
	thread_chart_free(chart);
}

/* The same waits each time. Returns when the one long wait begins, which is thread 1's. */
static u64 fill(struct thread_chart *chart, u64 totals[DOING_KINDS])
{
	u64 clocks[THREADS] = { 0 }, long_wait = 0;

	for (u64 i = 0; i < WAITS; i++) {
		u64 *clock = &clocks[i % THREADS], run = *clock ? 1 + i * 7919 % 5000 : 0;
		u64 duration = i == WAITS / 2 ? LONG_WAIT : 100 + i * 104729 % 90000;

		*clock = (*clock ?: 1) + run;
		long_wait = duration == LONG_WAIT ? *clock : long_wait;
		add_wait(chart, (s32)(i % THREADS) + 1, *clock, duration,
			 (struct wakeup){ "thread", 2, WAKER_THREAD,
					  .time = *clock + duration - 40 });
		*clock += duration;
		totals[DOING_RUN] += run;
		totals[DOING_RUN_QUEUE] += 40;
		totals[DOING_THREAD_WAIT] += duration - 40;
	}
	thread_chart_finish(chart);
	return long_wait;
}

static void test_merging_bounds_the_stretches_and_loses_no_time(UNUSED void **state)
{
	struct thread_chart *chart = thread_chart_new(0, ALL_TIME, STRETCHES_MAX), *detail;
	u64 totals[DOING_KINDS] = { 0 }, found[DOING_KINDS] = { 0 }, start = fill(chart, totals);
	const struct stretch *wait = lane_stretch_at(chart->lanes.items, start);
	size_t room = 0;

	vec_for_each(lane, &chart->lanes) {
		u64 times[DOING_KINDS];

		lane_times(lane, ALL_TIME, times);
		for (int doing = 0; doing < DOING_KINDS; doing++)
			found[doing] += times[doing];
		room += lane->stretches.capacity;
	}
	assert_memory_equal(found, totals, sizeof(totals));
	assert_in_range(room, 1, 3 * STRETCHES_MAX);
	assert_int_equal(wait->until - wait->from, LONG_WAIT - 40);
	assert_ptr_equal(thread_chart_waker(chart, chart->lanes.items, wait),
			 &chart->lanes.items[1]);

	assert_true(lane_stretch_at(chart->lanes.items, start / 2)->is_merged);
	detail = thread_chart_new(0, (struct time_span){ start / 2, start / 2 + 1000000 },
				  STRETCHES_MAX);
	fill(detail, totals);
	assert_int_equal(detail->resolution, 0);
	assert_false(lane_stretch_at(detail->lanes.items, start / 2)->is_merged);
	thread_chart_free(detail);
	thread_chart_free(chart);
}

static u64 count_in_cell(const struct sample *calls, const struct heat_grid *grid, u32 column,
			 u32 row)
{
	struct time_span span = { heat_column_time(grid, column),
				  heat_column_time(grid, column + 1) };
	u64 least = heat_row_duration(grid, row), beyond = heat_row_duration(grid, row + 1),
	    count = 0;

	for (const struct sample *call = calls; call < calls + CALLS; call++)
		count += call->time >= span.from && call->time < span.until &&
			 call->duration >= least && call->duration < beyond;
	return count;
}

static void test_each_cell_counts_the_calls_within_its_edges(UNUSED void **state)
{
	static const u32 sizes[][2] = { { 1, 1 }, { 37, 2 }, { 20, 9 }, { 7, 200 } };
	AUTO_FREE struct sample *calls = mem_array(CALLS, sizeof(*calls));
	AUTO(heat_maps_release) struct heat_maps maps = { 0 };
	u64 power = 1;

	/* Out of order, and with durations on either side of each power of ten. */
	for (u64 i = 0; i < CALLS; i++, power = power < 100000000000000ULL ? power * 10 : 1) {
		calls[i] = (struct sample){ .type = &call_type,
					    .time = 1000000000000ULL + i * i * 7919 % 999999937,
					    .duration = i % 7 < 3 ? power - 1 + i % 7
								  : i * 104729 % power };
		heat_maps_add(&maps, &calls[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		AUTO(heat_grid_release) struct heat_grid grid =
			heat_grid_of(&maps, NULL, sizes[i][0], sizes[i][1]);
		u64 total = 0;

		assert_in_range(grid.rows, 1, sizes[i][1]);
		for (u32 cell = 0; cell < grid.rows * grid.columns; cell++) {
			u32 column = cell % grid.columns, row = cell / grid.columns;

			assert_int_equal(heat_count(&grid, column, row),
					 count_in_cell(calls, &grid, column, row));
			total += heat_count(&grid, column, row);
		}
		assert_int_equal(total, CALLS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_wait_ends_in_the_run_queue_and_leads_to_its_waker),
		cmocka_unit_test(test_merging_bounds_the_stretches_and_loses_no_time),
		cmocka_unit_test(test_each_cell_counts_the_calls_within_its_edges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
