/* The order in which trace prints calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ui/call_queue.h"

#define PATIENCE (100 * NSEC_PER_MSEC)

struct rig {
	struct call_queue *queue;
	struct outbuf out;
};

static void rig_open(struct rig *rig)
{
	struct call_queue_options options = { .patience = PATIENCE, .shows_waiting = true };

	rig->out = (struct outbuf){ 0 };
	rig->queue = call_queue_new(&options, &rig->out);
}

static void rig_close(struct rig *rig)
{
	call_queue_free(rig->queue);
	out_release(&rig->out);
}

static void begin(struct rig *rig, s32 tid, u64 milliseconds)
{
	struct sample call = { .type = &call_type,
			       .time = milliseconds * NSEC_PER_MSEC,
			       .tid = tid,
			       .comm = "t",
			       .syscall = syscall_named("sync"),
			       .has_args = true };
	struct call_entry entry = { .syscall = call.syscall, .registers = call.args };

	call_queue_advance(rig->queue, call.time);
	call_line_begin(call_queue_start(rig->queue, tid, call.time), &(struct line_style){ 0 },
			&call, &entry);
}

static void end(struct rig *rig, s32 tid, u64 milliseconds, bool wanted)
{
	struct call_line *line = call_queue_find(rig->queue, tid);
	u64 now = milliseconds * NSEC_PER_MSEC;

	call_queue_advance(rig->queue, now);
	call_line_end(line, &(struct sample){ .has_ret = true, .duration = now - line->time });
	call_queue_finish(rig->queue, tid, wanted);
}

static void expect_by(struct rig *rig, u64 milliseconds, const char *text)
{
	call_queue_advance(rig->queue, milliseconds * NSEC_PER_MSEC);
	assert_string_equal(out_cstr(&rig->out), text);
	rig->out.size = 0;
}

static void test_calls_come_in_the_order_of_their_starts(void **state UNUSED)
{
	struct rig rig;

	rig_open(&rig);
	begin(&rig, 1, 10);
	begin(&rig, 2, 20);
	end(&rig, 2, 21, true);
	call_queue_remark(rig.queue, "remark\n");
	expect_by(&rig, 109, "");
	end(&rig, 1, 110, true);
	expect_by(&rig, 110,
		  "    0.010000  100.000 ms  t/1 sync() = 0\n"
		  "    0.020000    1.000 ms  t/2 sync() = 0\n"
		  "remark\n");
	rig_close(&rig);
}

static void test_start_that_is_heard_of_late(void **state UNUSED)
{
	struct rig rig;

	rig_open(&rig);
	begin(&rig, 2, 20);
	end(&rig, 2, 21, true);
	begin(&rig, 1, 19);
	end(&rig, 1, 22, true);
	expect_by(&rig, 40,
		  "    0.019000    3.000 ms  t/1 sync() = 0\n"
		  "    0.020000    1.000 ms  t/2 sync() = 0\n");
	rig_close(&rig);
}

static void test_long_call_steps_aside(void **state UNUSED)
{
	struct rig rig;

	rig_open(&rig);
	begin(&rig, 1, 10);
	begin(&rig, 2, 20);
	end(&rig, 2, 21, true);
	expect_by(&rig, 111,
		  "    0.010000              t/1 sync() <waiting>\n"
		  "    0.020000    1.000 ms  t/2 sync() = 0\n");
	end(&rig, 1, 2010, true);
	expect_by(&rig, 2030, "    2.010000 2000.000 ms  ... t/1 sync() = 0\n");
	rig_close(&rig);
}

static void test_unwanted_call_leaves_nothing(void **state UNUSED)
{
	struct rig rig;

	rig_open(&rig);
	begin(&rig, 1, 10);
	begin(&rig, 2, 20);
	end(&rig, 2, 21, true);
	end(&rig, 1, 30, false);
	expect_by(&rig, 40, "    0.020000    1.000 ms  t/2 sync() = 0\n");
	rig_close(&rig);
}

static void test_flood_behind_one_call_is_not_kept(void **state UNUSED)
{
	struct rig rig;

	rig_open(&rig);
	begin(&rig, 1, 10);
	for (int i = 0; i < 70000; i++) {
		begin(&rig, 2, 11);
		end(&rig, 2, 11, true);
	}
	assert_true(starts_with(out_cstr(&rig.out),
				"    0.010000              t/1 sync() <waiting>\n"
				"    0.011000    0.000 ms  t/2 sync() = 0\n"));
	rig_close(&rig);
}

/* A live run also hears of the time between events, and a replay does not. */
static void test_pauses_change_nothing(void **state UNUSED)
{
	unsigned seed = 1;
	struct rig rigs[2];
	u64 now = 0;

	rig_open(&rigs[0]);
	rig_open(&rigs[1]);
	for (int step = 0; step < 5000; step++) {
		s32 tid = rand_r(&seed) % 5;
		bool wanted = rand_r(&seed) % 4;
		u64 gap = (u64)rand_r(&seed) % 60;

		call_queue_advance(rigs[0].queue, (now + gap / 2) * NSEC_PER_MSEC);
		now += gap;
		for (int i = 0; i < 2; i++)
			if (call_queue_find(rigs[i].queue, tid))
				end(&rigs[i], tid, now, wanted);
			else
				begin(&rigs[i], tid, now);
	}
	assert_non_null(strstr(out_cstr(&rigs[0].out), "<waiting>"));
	assert_string_equal(out_cstr(&rigs[0].out), out_cstr(&rigs[1].out));
	rig_close(&rigs[0]);
	rig_close(&rigs[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_calls_come_in_the_order_of_their_starts),
		cmocka_unit_test(test_start_that_is_heard_of_late),
		cmocka_unit_test(test_long_call_steps_aside),
		cmocka_unit_test(test_unwanted_call_leaves_nothing),
		cmocka_unit_test(test_flood_behind_one_call_is_not_kept),
		cmocka_unit_test(test_pauses_change_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
