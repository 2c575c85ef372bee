/* The codec for every record but the sample. */
#include "tpprof/abi/records.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "tpprof/base/cursor.h"

#define SAMPLE_ID_PARTS                                                                            \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static struct cursor body_of(const struct record *record)
{
	return cursor_over(record + 1, record->size - sizeof(*record));
}

static s32 cursor_s32(struct cursor *cursor)
{
	return (s32)cursor_u32(cursor);
}

static void put_s32_pair(struct outbuf *out, s32 first, s32 second)
{
	put_u32(out, (u32)first);
	put_u32(out, (u32)second);
}

size_t sample_id_size(const struct perf_event_attr *attr)
{
	if (!attr->sample_id_all)
		return 0;
	return sizeof(u64) * (size_t)__builtin_popcountll(attr->sample_type & SAMPLE_ID_PARTS);
}

bool sample_id_decode(const struct perf_event_attr *attr, const struct record *record,
		      struct sample_id *id)
{
	u64 parts = attr->sample_id_all ? attr->sample_type : 0;
	struct cursor cursor = body_of(record);

	*id = (struct sample_id){ .pid = -1, .tid = -1, .cpu = -1 };
	if (cursor.left < sample_id_size(attr))
		return false;
	cursor_bytes(&cursor, cursor.left - sample_id_size(attr));
	if (parts & PERF_SAMPLE_TID) {
		id->pid = cursor_s32(&cursor);
		id->tid = cursor_s32(&cursor);
	}
	if (parts & PERF_SAMPLE_TIME)
		id->time = cursor_u64(&cursor);
	if (parts & PERF_SAMPLE_ID)
		id->id = cursor_u64(&cursor);
	if (parts & PERF_SAMPLE_STREAM_ID)
		id->stream_id = cursor_u64(&cursor);
	if (parts & PERF_SAMPLE_CPU) {
		id->cpu = cursor_s32(&cursor);
		cursor_u32(&cursor);
	}
	if (parts & PERF_SAMPLE_IDENTIFIER)
		id->id = cursor_u64(&cursor);
	return true;
}

size_t record_begin(struct outbuf *out, u32 type, u16 misc)
{
	size_t start = out->size;

	out_bytes(out, &(struct record){ .type = type, .misc = misc }, sizeof(struct record));
	return start;
}

static void pad_record(struct outbuf *out, size_t start)
{
	out_repeat(out, '\0', (long)((start - out->size) % sizeof(u64)));
}

void record_end(struct outbuf *out, size_t start)
{
	pad_record(out, start);
	((struct record *)(out->data + start))->size = (u16)(out->size - start);
}

void record_end_with_id(struct outbuf *out, size_t start, const struct perf_event_attr *attr,
			const struct sample_id *id)
{
	u64 parts = attr->sample_id_all ? attr->sample_type : 0;

	pad_record(out, start);
	if (parts & PERF_SAMPLE_TID)
		put_s32_pair(out, id->pid, id->tid);
	if (parts & PERF_SAMPLE_TIME)
		put_u64(out, id->time);
	if (parts & PERF_SAMPLE_ID)
		put_u64(out, id->id);
	if (parts & PERF_SAMPLE_STREAM_ID)
		put_u64(out, id->stream_id);
	if (parts & PERF_SAMPLE_CPU)
		put_s32_pair(out, id->cpu, 0);
	if (parts & PERF_SAMPLE_IDENTIFIER)
		put_u64(out, id->id);
	record_end(out, start);
}

static void decode_file_identity(struct cursor *cursor, u16 misc, struct mmap_record *mmap)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const u8 *size_and_id = cursor_bytes(cursor, sizeof(u32) + BUILD_ID_MAX);

		if (size_and_id)
			mmap->build_id = build_id_from(size_and_id + sizeof(u32), size_and_id[0]);
		return;
	}
	mmap->major = cursor_u32(cursor);
	mmap->minor = cursor_u32(cursor);
	mmap->inode = cursor_u64(cursor);
	mmap->generation = cursor_u64(cursor);
}

bool mmap_decode(const struct record *record, struct mmap_record *mmap)
{
	u16 mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cursor cursor = body_of(record);

	*mmap = (struct mmap_record){
		.kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL,
		.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA),
	};
	mmap->pid = cursor_s32(&cursor);
	mmap->tid = cursor_s32(&cursor);
	mmap->start = cursor_u64(&cursor);
	mmap->length = cursor_u64(&cursor);
	mmap->offset = cursor_u64(&cursor);
	if (record->type == PERF_RECORD_MMAP2) {
		decode_file_identity(&cursor, record->misc, mmap);
		mmap->protection = cursor_u32(&cursor);
		mmap->flags = cursor_u32(&cursor);
	}
	mmap->path = cursor_string(&cursor);
	return !cursor.overrun;
}

bool mmap_parse_line(char *line, struct mmap_record *mmap)
{
	char permissions[5];
	int path_at = 0;
	u64 end;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &mmap->start, &end, permissions,
		   &mmap->offset, &mmap->major, &mmap->minor, &mmap->inode, &path_at) != 7 ||
	    strlen(line) > 2 * PATH_MAX)
		return false;
	mmap->length = end - mmap->start;
	mmap->executable = permissions[2] == 'x';
	mmap->protection =
		(permissions[0] == 'r' ? PROT_READ : 0) | (permissions[1] == 'w' ? PROT_WRITE : 0);
	mmap->flags = permissions[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mmap->path = line[path_at] ? line + path_at : "//anon";
	return true;
}

void mmap_encode(struct outbuf *out, const struct mmap_record *mmap,
		 const struct perf_event_attr *attr, const struct sample_id *id)
{
	u16 misc = (mmap->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
		   (mmap->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
		   (mmap->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
	size_t start = record_begin(out, PERF_RECORD_MMAP2, misc);

	put_s32_pair(out, mmap->pid, mmap->tid);
	put_u64(out, mmap->start);
	put_u64(out, mmap->length);
	put_u64(out, mmap->offset);
	if (mmap->build_id.size) {
		out_bytes(out, (u8[sizeof(u32)]){ mmap->build_id.size }, sizeof(u32));
		out_bytes(out, mmap->build_id.bytes, BUILD_ID_MAX);
	} else {
		put_u32(out, mmap->major);
		put_u32(out, mmap->minor);
		put_u64(out, mmap->inode);
		put_u64(out, mmap->generation);
	}
	put_u32(out, mmap->protection | (mmap->executable ? PROT_EXEC : 0));
	put_u32(out, mmap->flags);
	put_string(out, mmap->path);
	record_end_with_id(out, start, attr, id);
}

void kernel_mmap_encode(struct outbuf *out, const struct mmap_record *mmap,
			const struct perf_event_attr *attr, const struct sample_id *id)
{
	size_t start = record_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	put_s32_pair(out, -1, 0);
	put_u64(out, mmap->start);
	put_u64(out, mmap->length);
	put_u64(out, mmap->offset);
	put_string(out, mmap->path);
	record_end_with_id(out, start, attr, id);
}

bool comm_decode(const struct record *record, struct comm_record *comm)
{
	struct cursor cursor = body_of(record);

	comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	comm->pid = cursor_s32(&cursor);
	comm->tid = cursor_s32(&cursor);
	comm->comm = cursor_string(&cursor);
	return !cursor.overrun;
}

void comm_encode(struct outbuf *out, const struct comm_record *comm,
		 const struct perf_event_attr *attr, const struct sample_id *id)
{
	size_t start =
		record_begin(out, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	put_s32_pair(out, comm->pid, comm->tid);
	put_string(out, comm->comm);
	record_end_with_id(out, start, attr, id);
}

bool task_decode(const struct record *record, struct task_record *task)
{
	struct cursor cursor = body_of(record);

	task->pid = cursor_s32(&cursor);
	task->parent_pid = cursor_s32(&cursor);
	task->tid = cursor_s32(&cursor);
	task->parent_tid = cursor_s32(&cursor);
	task->time = cursor_u64(&cursor);
	task->existing =
		record->type == PERF_RECORD_FORK && record->misc & PERF_RECORD_MISC_FORK_EXEC;
	return !cursor.overrun;
}

void task_encode(struct outbuf *out, u32 type, const struct task_record *task,
		 const struct perf_event_attr *attr, const struct sample_id *id)
{
	size_t start = record_begin(out, type, task->existing ? PERF_RECORD_MISC_FORK_EXEC : 0);

	put_s32_pair(out, task->pid, task->parent_pid);
	put_s32_pair(out, task->tid, task->parent_tid);
	put_u64(out, task->time);
	record_end_with_id(out, start, attr, id);
}

bool ksymbol_decode(const struct record *record, struct ksymbol_record *ksymbol)
{
	struct cursor cursor = body_of(record);

	ksymbol->start = cursor_u64(&cursor);
	ksymbol->size = cursor_u32(&cursor);
	ksymbol->is_bpf = cursor_u16(&cursor) == PERF_RECORD_KSYMBOL_TYPE_BPF;
	ksymbol->is_gone = cursor_u16(&cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ksymbol->name = cursor_string(&cursor);
	return !cursor.overrun;
}

void ksymbol_encode(struct outbuf *out, const struct ksymbol_record *ksymbol,
		    const struct perf_event_attr *attr, const struct sample_id *id)
{
	const u16 type_and_flags[] = {
		ksymbol->is_bpf ? PERF_RECORD_KSYMBOL_TYPE_BPF : PERF_RECORD_KSYMBOL_TYPE_OOL,
		ksymbol->is_gone ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0,
	};
	size_t start = record_begin(out, PERF_RECORD_KSYMBOL, 0);

	put_u64(out, ksymbol->start);
	put_u32(out, ksymbol->size);
	out_bytes(out, type_and_flags, sizeof(type_and_flags));
	put_string(out, ksymbol->name);
	record_end_with_id(out, start, attr, id);
}

bool lost_decode(const struct record *record, struct lost_record *lost)
{
	struct cursor cursor = body_of(record);

	lost->id = record->type == PERF_RECORD_LOST ? cursor_u64(&cursor) : 0;
	lost->count = cursor_u64(&cursor);
	return !cursor.overrun;
}

void lost_encode(struct outbuf *out, const struct lost_record *lost,
		 const struct perf_event_attr *attr, const struct sample_id *id)
{
	size_t start = record_begin(out, PERF_RECORD_LOST, 0);

	put_u64(out, lost->id);
	put_u64(out, lost->count);
	record_end_with_id(out, start, attr, id);
}

bool gap_decode(const struct record *record, struct gap_record *gap)
{
	struct cursor cursor = body_of(record);

	gap->from = cursor_u64(&cursor);
	gap->until = cursor_u64(&cursor);
	return !cursor.overrun;
}

static void encode_span(struct outbuf *out, u32 type, const struct gap_record *gap)
{
	size_t start = record_begin(out, type, 0);

	put_u64(out, gap->from);
	put_u64(out, gap->until);
	record_end(out, start);
}

void gap_encode(struct outbuf *out, const struct gap_record *gap)
{
	encode_span(out, RECORD_GAP, gap);
}

void enabling_encode(struct outbuf *out, const struct gap_record *gap)
{
	encode_span(out, RECORD_ENABLING, gap);
}

void mappings_lost_encode(struct outbuf *out, const struct gap_record *gap)
{
	encode_span(out, RECORD_MAPPINGS_LOST, gap);
}

bool blocked_decode(const struct record *record, struct blocked_record *blocked)
{
	struct cursor cursor = body_of(record);

	blocked->time = cursor_u64(&cursor);
	blocked->pid = cursor_s32(&cursor);
	blocked->tid = cursor_s32(&cursor);
	blocked->syscall = cursor_s32(&cursor);
	blocked->compat = cursor_u32(&cursor) & 1;
	for (size_t i = 0; i < ARRAY_SIZE(blocked->args); i++)
		blocked->args[i] = cursor_u64(&cursor);
	blocked->sp = cursor_u64(&cursor);
	blocked->ip = cursor_u64(&cursor);
	blocked->callchain_length = cursor_u32(&cursor);
	blocked->stack_size = cursor_u32(&cursor);
	blocked->callchain = cursor_array(&cursor, blocked->callchain_length, sizeof(u64));
	blocked->stack = cursor_bytes(&cursor, blocked->stack_size);
	return !cursor.overrun;
}

void blocked_encode(struct outbuf *out, const struct blocked_record *blocked)
{
	size_t start = record_begin(out, RECORD_BLOCKED, 0);

	put_u64(out, blocked->time);
	put_s32_pair(out, blocked->pid, blocked->tid);
	put_s32_pair(out, blocked->syscall, blocked->compat);
	out_bytes(out, blocked->args, sizeof(blocked->args));
	put_u64(out, blocked->sp);
	put_u64(out, blocked->ip);
	put_u32(out, blocked->callchain_length);
	put_u32(out, blocked->stack_size);
	out_bytes(out, blocked->callchain, blocked->callchain_length * sizeof(u64));
	out_bytes(out, blocked->stack, blocked->stack_size);
	record_end(out, start);
}

bool open_file_decode(const struct record *record, struct open_file_record *file)
{
	struct cursor cursor = body_of(record);

	file->time = cursor_u64(&cursor);
	file->pid = cursor_s32(&cursor);
	file->fd = cursor_s32(&cursor);
	file->path = cursor_string(&cursor);
	return !cursor.overrun;
}

void open_file_encode(struct outbuf *out, const struct open_file_record *file)
{
	size_t start = record_begin(out, RECORD_OPEN_FILE, 0);

	put_u64(out, file->time);
	put_s32_pair(out, file->pid, file->fd);
	put_string(out, file->path);
	record_end(out, start);
}

void moment_encode(struct outbuf *out, u32 type, u64 time)
{
	size_t start = record_begin(out, type, 0);

	put_u64(out, time);
	record_end(out, start);
}
