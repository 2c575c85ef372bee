/* Decodes a hostile record under a hostile attr. What decodes must survive being encoded again. */
#include "lib/datafile/swap.h"
#include "tpprof/abi/sample.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static bool same_bytes(struct byte_span a, struct byte_span b)
{
	return a.size <= b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static struct byte_span chain_of(const struct sample_record *sample)
{
	return (struct byte_span){ (const u8 *)sample->callchain, sample->callchain_length * 8 };
}

static void check_sample(const struct perf_event_attr *attr, const struct record *record,
			 struct outbuf *out)
{
	struct sample_record sample, again;
	u64 id, value;

	if (!sample_decode(attr, record, &sample))
		return;
	for (size_t i = 0; sample_counter(attr, &sample, i, &id, &value); i++)
		require(i < sample.read.size / sizeof(value));
	if (!sample_encode(out, attr, &sample))
		return;
	require(sample_decode(attr, (const void *)out->data, &again));
	require(again.ip == sample.ip && again.id.time == sample.id.time &&
		again.period == sample.period && again.regs.abi == sample.regs.abi);
	/* Encoding may pad. */
	require(same_bytes(chain_of(&sample), chain_of(&again)) &&
		same_bytes(sample.read, again.read) && same_bytes(sample.raw, again.raw) &&
		same_bytes(sample.branches, again.branches) &&
		same_bytes(sample.stack, again.stack) && same_bytes(sample.tail, again.tail) &&
		same_bytes(sample.aux, again.aux));
}

static void check_others(const struct perf_event_attr *attr, const struct record *record,
			 struct outbuf *out)
{
	struct mmap_record mmap, again;
	struct blocked_record blocked;
	struct open_file_record file;
	struct comm_record comm;
	struct sample_id id;

	require(sample_id_decode(attr, record, &id) ==
		(record->size >= sizeof(*record) + sample_id_size(attr)));
	if (mmap_decode(record, &mmap)) {
		mmap_encode(out, &mmap, attr, &id);
		require(mmap_decode((const void *)out->data, &again));
		require(again.offset == mmap.offset && !strcmp(again.path, mmap.path) &&
			!memcmp(&again.build_id, &mmap.build_id, sizeof(mmap.build_id)));
	}
	/* Encoding reads every byte that was borrowed, where the sanitizer can see it. */
	if (comm_decode(record, &comm))
		comm_encode(out, &comm, attr, &id);
	if (blocked_decode(record, &blocked))
		blocked_encode(out, &blocked);
	if (open_file_decode(record, &file))
		open_file_encode(out, &file);
	task_decode(record, &(struct task_record){ 0 });
	lost_decode(record, &(struct lost_record){ 0 });
	gap_decode(record, &(struct gap_record){ 0 });
}

static struct perf_event_attr take_attr(struct cursor *input)
{
	struct perf_event_attr attr = { .sample_type = cursor_u32(input) };

	attr.branch_sample_type = cursor_u32(input);
	attr.sample_regs_user = cursor_u16(input);
	attr.sample_regs_intr = cursor_u16(input);
	attr.read_format = cursor_u8(input);
	attr.sample_id_all = attr.read_format >> 7;
	return attr;
}

/* The input is a few members of an attr, a byte that asks for swapping, and a record. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct perf_event_attr attr = take_attr(&input);
	bool swap = cursor_u8(&input) & 1;
	struct outbuf out = { 0 };
	struct metadata *metadata;
	struct record *record;

	if (input.left < sizeof(*record) || input.left > RECORD_SIZE_MAX / 2)
		return 0;
	record = mem_dup(input.at, input.left);
	record->size = (u16)input.left;
	metadata = metadata_new();
	for (u64 id = 1; id <= 2; id++)
		metadata_add_id(metadata, metadata_add_event(metadata, NULL, &attr), id);
	if (swap)
		record_swap_body(metadata, record);
	metadata_event_of(metadata, record);
	(record->type == PERF_RECORD_SAMPLE ? check_sample : check_others)(&attr, record, &out);
	metadata_free(metadata);
	out_release(&out);
	free(record);
	return 0;
}
