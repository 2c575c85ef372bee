/* The record codec, on records of random shapes that are laid out here by the kernel's rules. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <sys/mman.h>

#include "tests/unit/dice.h"
#include "tpprof/abi/metadata.h"
#include "tpprof/abi/sample.h"

#define ROUNDS 3000
#define RECORD_OF(out) ((struct record *)(out)->data)

/* A sample under construction, and what decoding it must give. */
struct layout {
	struct dice *dice;
	struct perf_event_attr attr;
	struct outbuf out;
	struct sample_record fixed;
	size_t callchain, raw, regs, stack, aux; /* where their contents start */
	u64 counters, last_value, last_id;
};

static bool has(const struct layout *layout, u64 part)
{
	return layout->attr.sample_type & part;
}

static u64 word_if(struct layout *layout, bool present)
{
	u64 value = roll(layout->dice);

	if (present)
		put_u64(&layout->out, value);
	return present ? value : 0;
}

static size_t words(struct layout *layout, u64 count)
{
	size_t start = layout->out.size;

	while (count--)
		word_if(layout, true);
	return start;
}

static u64 count_below(struct layout *layout, u64 limit, u64 scale)
{
	u64 count = roll_below(layout->dice, limit) * scale;

	put_u64(&layout->out, count);
	return count;
}

static void lay_out_head(struct layout *layout)
{
	struct sample_record *fixed = &layout->fixed;

	fixed->id = (struct sample_id){ .pid = -1, .tid = -1, .cpu = -1 };
	fixed->id.id = word_if(layout, has(layout, PERF_SAMPLE_IDENTIFIER));
	fixed->ip = word_if(layout, has(layout, PERF_SAMPLE_IP));
	if (has(layout, PERF_SAMPLE_TID)) {
		put_u32(&layout->out, fixed->id.pid = 11);
		put_u32(&layout->out, fixed->id.tid = 12);
	}
	fixed->id.time = word_if(layout, has(layout, PERF_SAMPLE_TIME));
	fixed->addr = word_if(layout, has(layout, PERF_SAMPLE_ADDR));
	if (has(layout, PERF_SAMPLE_ID))
		put_u64(&layout->out, fixed->id.id = fixed->id.id ?: 13);
	fixed->id.stream_id = word_if(layout, has(layout, PERF_SAMPLE_STREAM_ID));
	if (has(layout, PERF_SAMPLE_CPU)) {
		put_u32(&layout->out, fixed->id.cpu = 14);
		put_u32(&layout->out, 0);
	}
	fixed->period = word_if(layout, has(layout, PERF_SAMPLE_PERIOD))
				?: layout->attr.freq ? 1
						     : layout->attr.sample_period;
}

static void lay_out_counters(struct layout *layout)
{
	u64 format = layout->attr.read_format;
	bool group = format & PERF_FORMAT_GROUP;
	u64 times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
		    !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);

	layout->counters = group ? count_below(layout, 4, 1) : 1;
	words(layout, group ? times : 0);
	for (u64 i = 0; i < layout->counters; i++) {
		layout->last_value = word_if(layout, true);
		words(layout, group ? 0 : times);
		layout->last_id = word_if(layout, format & PERF_FORMAT_ID);
		word_if(layout, format & PERF_FORMAT_LOST);
	}
}

static size_t lay_out_registers(struct layout *layout, u64 mask)
{
	return count_below(layout, 3, 1) ? words(layout, (u64)__builtin_popcountll(mask)) : 0;
}

static void lay_out_lists(struct layout *layout)
{
	struct sample_record *fixed = &layout->fixed;

	if (has(layout, PERF_SAMPLE_CALLCHAIN)) {
		fixed->callchain_length = (u32)count_below(layout, 5, 1);
		layout->callchain = words(layout, fixed->callchain_length);
	}
	if (has(layout, PERF_SAMPLE_RAW)) {
		put_u32(&layout->out, fixed->raw.size = 4 + 8 * (u32)roll_below(layout->dice, 4));
		layout->raw = layout->out.size;
		out_repeat(&layout->out, 'r', fixed->raw.size);
	}
	if (has(layout, PERF_SAMPLE_BRANCH_STACK)) {
		u64 count = count_below(layout, 4, 1);

		word_if(layout, layout->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		words(layout, 3 * count);
	}
	if (has(layout, PERF_SAMPLE_REGS_USER))
		layout->regs = lay_out_registers(layout, layout->attr.sample_regs_user);
	if (has(layout, PERF_SAMPLE_STACK_USER) &&
	    (fixed->stack_room = count_below(layout, 5, 8))) {
		fixed->stack.size = (u32)roll_below(layout->dice, fixed->stack_room + 1);
		layout->stack = layout->out.size;
		out_repeat(&layout->out, 's', fixed->stack.size);
		out_repeat(&layout->out, '\0', fixed->stack_room - fixed->stack.size);
		put_u64(&layout->out, fixed->stack.size);
	}
}

static void lay_out_tail(struct layout *layout)
{
	word_if(layout, has(layout, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	word_if(layout, has(layout, PERF_SAMPLE_DATA_SRC));
	word_if(layout, has(layout, PERF_SAMPLE_TRANSACTION));
	if (has(layout, PERF_SAMPLE_REGS_INTR))
		lay_out_registers(layout, layout->attr.sample_regs_intr);
	word_if(layout, has(layout, PERF_SAMPLE_PHYS_ADDR));
	word_if(layout, has(layout, PERF_SAMPLE_CGROUP));
	word_if(layout, has(layout, PERF_SAMPLE_DATA_PAGE_SIZE));
	word_if(layout, has(layout, PERF_SAMPLE_CODE_PAGE_SIZE));
	if (has(layout, PERF_SAMPLE_AUX)) {
		layout->fixed.aux.size = (u32)count_below(layout, 4, 8);
		layout->aux = words(layout, layout->fixed.aux.size / 8);
	}
}

static struct perf_event_attr random_attr(struct dice *dice)
{
	struct perf_event_attr attr = { .sample_period = 4000 };

	attr.sample_type = roll_below(dice, PERF_SAMPLE_MAX);
	attr.read_format = roll_below(dice, PERF_FORMAT_LOST << 1);
	attr.branch_sample_type = roll(dice) & PERF_SAMPLE_BRANCH_HW_INDEX;
	attr.sample_regs_user = roll_any_size(dice) | 1;
	attr.sample_regs_intr = roll_any_size(dice);
	attr.freq = roll(dice) & 1;
	attr.sample_id_all = roll_below(dice, 4) > 0;
	return attr;
}

static struct layout random_sample(struct dice *dice)
{
	struct layout layout = { .dice = dice, .attr = random_attr(dice) };

	record_begin(&layout.out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	lay_out_head(&layout);
	if (has(&layout, PERF_SAMPLE_READ))
		lay_out_counters(&layout);
	lay_out_lists(&layout);
	lay_out_tail(&layout);
	record_end(&layout.out, 0);
	return layout;
}

static void assert_same_id(const struct sample_id *a, const struct sample_id *b)
{
	assert_true(a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu);
	assert_true(a->time == b->time && a->id == b->id && a->stream_id == b->stream_id);
}

static void check_part(const struct layout *layout, const void *data, u32 size, size_t offset,
		       u32 expected_size)
{
	assert_int_equal(size, expected_size);
	if (size)
		assert_ptr_equal(data, layout->out.data + offset);
}

static void check_decoded(const struct layout *layout, const struct sample_record *got)
{
	const struct sample_record *fixed = &layout->fixed;
	u64 id = 0, value = 0, count = 0;

	assert_same_id(&got->id, &fixed->id);
	assert_true(got->ip == fixed->ip && got->addr == fixed->addr);
	assert_int_equal(got->period, fixed->period);
	check_part(layout, got->callchain, got->callchain_length, layout->callchain,
		   fixed->callchain_length);
	check_part(layout, got->raw.data, got->raw.size, layout->raw, fixed->raw.size);
	check_part(layout, got->regs.values, !!got->regs.abi, layout->regs, !!layout->regs);
	check_part(layout, got->stack.data, got->stack.size, layout->stack, fixed->stack.size);
	check_part(layout, got->aux.data, got->aux.size, layout->aux, fixed->aux.size);
	while (sample_counter(&layout->attr, got, count, &id, &value))
		count++;
	assert_int_equal(count, layout->counters);
	assert_true(!count || (id == layout->last_id && value == layout->last_value));
}

static void test_samples_of_every_shape(UNUSED void **state)
{
	struct dice dice = { 1 };

	for (int i = 0; i < ROUNDS; i++) {
		struct layout layout = random_sample(&dice);
		struct record *record = RECORD_OF(&layout.out);
		struct sample_record sample;
		struct outbuf again = { 0 };

		assert_true(sample_decode(&layout.attr, record, &sample));
		check_decoded(&layout, &sample);
		assert_true(sample_encode(&again, &layout.attr, &sample));
		assert_int_equal(again.size, record->size);
		assert_memory_equal(again.data, record, again.size);
		while (record->size-- > sizeof(*record))
			assert_false(sample_decode(&layout.attr, record, &sample));
		out_release(&again);
		out_release(&layout.out);
	}
}

static void test_encoding_narrows_registers_and_refuses_excess(UNUSED void **state)
{
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = 0x104,
	};
	struct sample_record sample = { .regs = { 2, 0x185, (u64[]){ 10, 12, 17, 18 } } };
	struct outbuf out = { 0 };

	assert_true(sample_encode(&out, &attr, &sample));
	assert_memory_equal(RECORD_OF(&out) + 1, ((u64[]){ 2, 12, 18, 0 }), 4 * sizeof(u64));
	out.size = 0;
	sample.stack_room = RECORD_SIZE_MAX - 5 * sizeof(u64);
	assert_false(sample_encode(&out, &attr, &sample));
	assert_int_equal(out.size, 0);
	sample.stack_room -= sizeof(u64);
	assert_true(sample_encode(&out, &attr, &sample));
	assert_int_equal(out.size, RECORD_SIZE_MAX);
	out_release(&out);
}

static struct sample_id id_kept_by(const struct perf_event_attr *attr, struct sample_id id)
{
	u64 parts = attr->sample_id_all ? attr->sample_type : 0;

	return (struct sample_id){
		.pid = parts & PERF_SAMPLE_TID ? id.pid : -1,
		.tid = parts & PERF_SAMPLE_TID ? id.tid : -1,
		.cpu = parts & PERF_SAMPLE_CPU ? id.cpu : -1,
		.time = parts & PERF_SAMPLE_TIME ? id.time : 0,
		.id = parts & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? id.id : 0,
		.stream_id = parts & PERF_SAMPLE_STREAM_ID ? id.stream_id : 0,
	};
}

static void test_mappings_and_their_tails(UNUSED void **state)
{
	const struct sample_id id = { 1, 2, 3, 4, 5, 6 };
	struct dice dice = { 2 };

	for (int i = 0; i < ROUNDS; i++) {
		struct mmap_record got, mmap = { 7, 8, 0x1000, 0x2000, 0x3000, .inode = 9 };
		struct perf_event_attr attr = random_attr(&dice);
		struct sample_id tail, kept = id_kept_by(&attr, id);
		struct outbuf out = { 0 };

		mmap.path = &"/usr/lib/libexample.so"[roll_below(&dice, 23)];
		mmap.build_id = build_id_from("0123456789abcdefghij", roll_below(&dice, 21));
		mmap.kernel = i & 1;
		mmap.executable = i & 2;
		mmap_encode(&out, &mmap, &attr, &id);
		assert_true(out.size % 8 == 0 && RECORD_OF(&out)->size == out.size);
		assert_true(mmap_decode(RECORD_OF(&out), &got));
		assert_true(got.pid == 7 && got.tid == 8 && got.start == 0x1000 &&
			    got.length == 0x2000 && got.offset == 0x3000);
		assert_true(got.kernel == mmap.kernel && got.executable == mmap.executable);
		assert_int_equal(got.protection, mmap.executable ? PROT_EXEC : 0);
		assert_int_equal(got.inode, mmap.build_id.size ? 0 : 9);
		assert_memory_equal(&got.build_id, &mmap.build_id, sizeof(got.build_id));
		assert_string_equal(got.path, mmap.path);
		assert_true(sample_id_decode(&attr, RECORD_OF(&out), &tail));
		assert_same_id(&tail, &kept);
		RECORD_OF(&out)->size = (u16)(got.path + strlen(got.path) - out.data);
		assert_false(mmap_decode(RECORD_OF(&out), &got));
		out_release(&out);
	}
}

/* Decodes what is in @out, but not once it is a word shorter. Leaves @out empty. */
#define assert_decodes(decode, out, into)                                                          \
	do {                                                                                       \
		RECORD_OF(out)->size -= 8;                                                         \
		assert_false(decode(RECORD_OF(out), into));                                        \
		RECORD_OF(out)->size += 8;                                                         \
		assert_true(decode(RECORD_OF(out), into));                                         \
		(out)->size = 0;                                                                   \
	} while (0)

static void test_other_kernel_records(UNUSED void **state)
{
	const struct perf_event_attr attr = { 0 };
	struct outbuf out = { 0 };
	struct comm_record comm;
	struct task_record task;
	struct lost_record lost;

	comm_encode(&out, &(struct comm_record){ 1, 2, true, "12345678" }, &attr, NULL);
	assert_decodes(comm_decode, &out, &comm);
	assert_true(comm.pid == 1 && comm.tid == 2 && comm.exec && !strcmp(comm.comm, "12345678"));
	task_encode(&out, PERF_RECORD_FORK, &(struct task_record){ 1, 2, 3, 4, 5, true }, &attr,
		    NULL);
	assert_memory_equal(RECORD_OF(&out) + 1, ((s32[]){ 1, 2, 3, 4 }), 4 * sizeof(s32));
	assert_decodes(task_decode, &out, &task);
	assert_true(task.parent_pid == 2 && task.tid == 3 && task.time == 5 && task.existing);
	lost_encode(&out, &(struct lost_record){ 1, 2 }, &attr, NULL);
	assert_decodes(lost_decode, &out, &lost);
	assert_true(lost.id == 1 && lost.count == 2);
	out_release(&out);
}

static void test_private_records(UNUSED void **state)
{
	struct blocked_record blocked = { 1, 2,    3, -1, true, { [5] = 4 }, 5, 6, (u64[]){ 7, 8 },
					  2, NULL, 0 };
	struct open_file_record file;
	struct outbuf out = { 0 };
	struct gap_record gap;

	blocked_encode(&out, &blocked);
	blocked = (struct blocked_record){ 0 };
	assert_decodes(blocked_decode, &out, &blocked);
	assert_true(blocked.syscall == -1 && blocked.compat && blocked.args[5] == 4 &&
		    blocked.ip == 6 && blocked.callchain[1] == 8 && !blocked.stack_size);
	gap_encode(&out, &(struct gap_record){ 1, 2 });
	assert_decodes(gap_decode, &out, &gap);
	assert_true(gap.from == 1 && gap.until == 2);
	open_file_encode(&out, &(struct open_file_record){ 1, 2, 3, "/etc/passwd" });
	assert_decodes(open_file_decode, &out, &file);
	assert_true(file.pid == 2 && file.fd == 3 && !strcmp(file.path, "/etc/passwd"));
	out_release(&out);
}

static void test_records_find_their_event(UNUSED void **state)
{
	struct dice dice = { 3 };

	for (int i = 0; i < ROUNDS; i++) {
		struct layout layout = random_sample(&dice);
		struct metadata *original = metadata_new(), *metadata;
		const struct sample_id *id = &layout.fixed.id;
		struct outbuf lost = { 0 };

		metadata_add_event(original, "first", &layout.attr);
		metadata_add_id(original, metadata_add_event(original, "second", &layout.attr),
				id->id);
		metadata = metadata_copy(original);
		metadata_free(original);
		assert_string_equal(metadata_event_of(metadata, RECORD_OF(&layout.out))->name,
				    id->id ? "second" : "first");
		lost_encode(&lost, &(struct lost_record){ 0 }, &layout.attr, id);
		assert_int_equal(metadata_event_of(metadata, RECORD_OF(&lost))->index,
				 id->id && layout.attr.sample_id_all);
		map_remove(&metadata->event_by_id, id->id);
		assert_int_equal(!metadata_event_of(metadata, RECORD_OF(&layout.out)), !!id->id);
		metadata_free(metadata);
		out_release(&lost);
		out_release(&layout.out);
	}
}

static void test_build_ids(UNUSED void **state)
{
	struct build_id exact = build_id_from("\x01\xab", 2), padded = build_id_from("\x01\xab", 3);
	struct build_id longer = build_id_from("\x01\xab\x02", 3), unknown = { 0 };

	assert_string_equal(build_id_format(&exact).text, "01ab");
	assert_true(build_id_matches(&exact, &padded));
	assert_false(build_id_matches(&exact, &longer));
	assert_false(build_id_matches(&unknown, &unknown));
	assert_int_equal(build_id_from((u8[32]){ 0 }, 32).size, BUILD_ID_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_samples_of_every_shape),
		cmocka_unit_test(test_encoding_narrows_registers_and_refuses_excess),
		cmocka_unit_test(test_mappings_and_their_tails),
		cmocka_unit_test(test_other_kernel_records),
		cmocka_unit_test(test_private_records),
		cmocka_unit_test(test_records_find_their_event),
		cmocka_unit_test(test_build_ids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
