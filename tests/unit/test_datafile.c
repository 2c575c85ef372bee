/* The writer and the reader together: round trips, and a cut or damage at every byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/datafile/hidden.h"
#include "lib/datafile/preamble.h"
#include "tests/unit/dice.h"
#include "tpprof/abi/sample.h"
#include "tpprof/datafile/reader.h"
#include "tpprof/datafile/writer.h"

#define BLOCKS 4
#define SAMPLES_IN_BLOCK 3
#define ALL_BLOCKS ((1U << BLOCKS) - 1)

/* A file in memory. */
struct fixture {
	int fd;
	char path[32];
	struct metadata *metadata;
	struct outbuf written, read;
	struct source_health health;
	size_t notices;
	u64 block_starts[BLOCKS + 1];
};

static int set_up(void **state)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = STORED_ATTR_SIZE,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
	};
	struct fixture *fixture = *state = mem_new(struct fixture);

	fixture->fd = memfd_create("recording", 0);
	snprintf(fixture->path, sizeof(fixture->path), "/proc/self/fd/%d", fixture->fd);
	fixture->metadata = metadata_new();
	metadata_add_id(fixture->metadata, metadata_add_event(fixture->metadata, "a:b", &attr), 1);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	close(fixture->fd);
	metadata_free(fixture->metadata);
	out_release(&fixture->written);
	out_release(&fixture->read);
	free(fixture);
	return 0;
}

static struct writer *start_writing(struct fixture *fixture, bool compress)
{
	const struct writer_options options = { fixture->path, !compress, .unordered = true };
	struct writer *writer;

	fixture->written.size = 0;
	assert_null(writer_new(&options, fixture->metadata, &writer));
	assert_null(writer_start(writer));
	return writer;
}

static u64 finish_writing(struct writer *writer)
{
	u64 size;

	assert_null(writer_finish(writer));
	size = writer_bytes(writer);
	writer_free(writer);
	return size;
}

static void append_from(struct fixture *fixture, struct writer *writer, size_t start)
{
	const struct outbuf *out = &fixture->written;

	assert_null(writer_append(writer, out->data + start, out->size - start));
}

static void add_sample(struct fixture *fixture, u64 time, const u8 *raw, u32 size)
{
	const struct sample_record sample = { .id = { .id = 1, .time = time },
					      .raw = { raw, size } };

	assert_true(sample_encode(&fixture->written, &fixture->metadata->events.items[0]->attr,
				  &sample));
}

/* False if the file is refused. */
static bool read_back(struct fixture *fixture)
{
	struct notices notices = { 0 };
	struct batch batch = { 0 };
	struct source *source;
	struct error *error = file_source_open(fixture->path, &notices, &source);

	fixture->read.size = 0;
	while (source && !batch.last) {
		assert_null(source_next(source, &batch));
		out_bytes(&fixture->read, batch.data, batch.size);
		source_release(source, &batch);
		fixture->health = source->health;
	}
	fixture->notices = notices.lines.count;
	notices_release(&notices);
	source_free(source);
	error_free(error);
	return !error;
}

/* Runs of noise, which no frame can hold much of, among runs of zeros, which it holds plenty of. */
static void test_records_of_any_size_come_back(void **state)
{
	static u8 noise[RECORD_SIZE_MAX], zeros[RECORD_SIZE_MAX];
	const u32 largest = RECORD_SIZE_MAX - 3 * sizeof(u64) - sizeof(u32);
	struct fixture *fixture = *state;
	struct dice dice = { 1 };

	for (int compress = 0; compress < 2; compress++) {
		struct writer *writer = start_writing(fixture, compress);

		for (u64 time = 1; time < 1200; time++) {
			u32 size = time % 97 ? roll_below(&dice, 1U << time % 16) : largest;
			size_t start = fixture->written.size;

			roll_bytes(&dice, noise, size);
			add_sample(fixture, time, time / 200 % 2 ? noise : zeros, size);
			if (!roll_below(&dice, 10))
				moment_encode(&fixture->written, RECORD_STARTED, time);
			append_from(fixture, writer, start);
		}
		finish_writing(writer);
		assert_true(read_back(fixture));
		assert_int_equal(fixture->notices, 0);
		assert_int_equal(fixture->read.size, fixture->written.size);
		assert_true(!memcmp(fixture->read.data, fixture->written.data, fixture->read.size));
	}
}

/* Each block has samples and a vital record, whose times are its number. Returns the size. */
static u64 write_blocks(struct fixture *fixture, bool compress)
{
	struct writer *writer = start_writing(fixture, compress);

	fixture->block_starts[0] = writer_bytes(writer);
	for (u64 block = 0; block < BLOCKS; block++) {
		size_t start = fixture->written.size;

		moment_encode(&fixture->written, RECORD_STARTED, block);
		for (int i = 0; i < SAMPLES_IN_BLOCK; i++)
			add_sample(fixture, block, NULL, 0);
		append_from(fixture, writer, start);
		assert_null(writer_flush(writer));
		fixture->block_starts[block + 1] = writer_bytes(writer);
	}
	return finish_writing(writer);
}

/* Returns a bit for each block that has records of @type, and checks that it has them all. */
static unsigned blocks_with(const struct fixture *fixture, u32 type)
{
	bool is_sample = type == PERF_RECORD_SAMPLE;
	unsigned counts[BLOCKS] = { 0 }, found = 0;

	for (size_t at = 0; at < fixture->read.size;) {
		const struct record *record = (const void *)(fixture->read.data + at);

		if (record->type == type)
			counts[load_u64(record + 1 + is_sample) % BLOCKS]++;
		at += record->size;
	}
	for (unsigned block = 0; block < BLOCKS; block++) {
		assert_true(!counts[block] || counts[block] == (is_sample ? SAMPLES_IN_BLOCK : 1));
		found |= (unsigned)!!counts[block] << block;
	}
	return found;
}

static unsigned blocks_that_end_by(const struct fixture *fixture, u64 offset)
{
	unsigned count = 0;

	while (count < BLOCKS && fixture->block_starts[count + 1] <= offset)
		count++;
	return count;
}

static void test_cut_at_every_byte(void **state)
{
	struct fixture *fixture = *state;

	for (int compress = 0; compress < 2; compress++) {
		for (u64 size = write_blocks(fixture, compress); size--;) {
			assert_int_equal(ftruncate(fixture->fd, (off_t)size), 0);
			if (!read_back(fixture)) {
				assert_true(size < fixture->block_starts[0]);
				continue;
			}
			assert_int_equal(blocks_with(fixture, PERF_RECORD_SAMPLE),
					 (1U << blocks_that_end_by(fixture, size)) - 1);
			assert_true(fixture->health.cut && !fixture->health.damaged_blocks);
			assert_int_equal(fixture->notices, 1);
		}
	}
}

static void flip(const struct fixture *fixture, u64 offset, u8 bits)
{
	u8 byte;

	assert_int_equal(pread(fixture->fd, &byte, 1, (off_t)offset), 1);
	byte ^= bits;
	assert_int_equal(pwrite(fixture->fd, &byte, 1, (off_t)offset), 1);
}

static void check_damage_at(struct fixture *fixture, u64 offset)
{
	unsigned own =
		offset < fixture->block_starts[0] ? 0 : 1U << blocks_that_end_by(fixture, offset);
	unsigned missing;

	assert_true(read_back(fixture));
	missing = ALL_BLOCKS & ~blocks_with(fixture, PERF_RECORD_SAMPLE);
	assert_int_equal(blocks_with(fixture, RECORD_STARTED), ALL_BLOCKS);
	/* A frame has a few bits that mean nothing. */
	if (!missing)
		return;
	assert_int_equal(missing, own);
	assert_int_equal(fixture->health.damaged_blocks, 1);
	assert_true(fixture->notices && !fixture->health.cut);
}

static void test_damage_at_every_byte(void **state)
{
	struct fixture *fixture = *state;
	struct dice dice = { 2 };

	for (int compress = 0; compress < 2; compress++) {
		for (u64 offset = write_blocks(fixture, compress); offset--;) {
			u8 bits = (u8)(1 + roll_below(&dice, 255));

			flip(fixture, offset, bits);
			check_damage_at(fixture, offset);
			flip(fixture, offset, bits);
		}
	}
}

static void test_metadata_comes_back(void **state)
{
	struct fixture *fixture = *state;
	struct metadata *metadata = fixture->metadata;
	struct event_desc *event =
		metadata_add_event(metadata, "c:d", &metadata->events.items[0]->attr);
	struct source *source;

	event->role = ROLE_SYSCALL_PATH;
	event->leader = 0;
	event->filter = mem_strdup("ret < 0");
	metadata_add_id(metadata, event, 77);
	metadata_add_format(metadata, "c", "name: d\nID: 0\n");
	vec_push(&metadata->build_ids,
		 (struct listed_build_id){ mem_strdup("/bin/x"), build_id_from("abc", 3), true });
	metadata->boot_id = mem_strdup("boot");
	metadata->clock_sample = 1ULL << 40;
	finish_writing(start_writing(fixture, true));

	assert_null(file_source_open(fixture->path, NULL, &source));
	metadata = source->metadata;
	event = map_get(&metadata->event_by_id, 77);
	assert_true(event->index == 1 && !event->leader && event->role == ROLE_SYSCALL_PATH);
	assert_memory_equal(&event->attr, &fixture->metadata->events.items[1]->attr,
			    STORED_ATTR_SIZE);
	assert_string_equal(event->name, "c:d");
	assert_string_equal(event->filter, "ret < 0");
	assert_string_equal(metadata->formats.items[0].text, "name: d\nID: 0\n");
	assert_string_equal(build_id_format(&metadata->build_ids.items[0].id).text, "616263");
	assert_string_equal(metadata->boot_id, "boot");
	assert_true(metadata->format_version == FORMAT_VERSION &&
		    metadata->clock_sample == 1ULL << 40);
	assert_null(metadata->hostname);
	source_free(source);
}

/* Opens the file as a later tpprof might have written it: the first entry gets another tag. */
static struct error *open_rewritten(struct fixture *fixture, u32 version, u32 tag, u64 *unknown)
{
	u64 size = write_blocks(fixture, true);
	u8 *file = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fixture->fd, 0);
	struct preamble_head *head = (void *)(file + sizeof(struct file_header));
	struct source *source;
	struct error *error;

	head->version = version;
	memcpy(head + 1, &tag, sizeof(tag));
	head->checksum = checksum_of(head + 1, head->size, version);
	munmap(file, size);
	error = file_source_open(fixture->path, NULL, &source);
	*unknown = source ? source->health.unknown_features : 0;
	source_free(source);
	return error;
}

static void test_later_versions(void **state)
{
	struct error *error;
	u64 unknown;

	assert_null(open_rewritten(*state, FORMAT_VERSION, 0x999, &unknown));
	assert_int_equal(unknown, 1);
	error = open_rewritten(*state, FORMAT_VERSION, 0x80000999, &unknown);
	assert_non_null(strstr(error->remedy, "newer tpprof"));
	error_free(error);
	error = open_rewritten(*state, 99, 1, &unknown);
	assert_non_null(strstr(error->cause, "format version 99"));
	error_free(error);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_records_of_any_size_come_back),
		TEST(test_cut_at_every_byte),
		TEST(test_damage_at_every_byte),
		TEST(test_metadata_comes_back),
		TEST(test_later_versions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
