/*
 * The records of rings and files, in this machine's byte order. A record is known to be as long as
 * its header says and nothing more, so every decoder checks, and returns false for a short one.
 * Decoded pointers borrow from the record.
 */
#pragma once

#include "tpprof/abi/build_id.h"
#include "tpprof/abi/linux.h"
#include "tpprof/base/outbuf.h"

#define KERNEL_NAME "[kernel.kallsyms]" /* what perf calls the kernel's own mapping */
#define DELETED_MARK " (deleted)"       /* what the kernel appends to the path of such a file */

struct record {
	u32 type;
	u16 misc;
	u16 size;
} __attribute__((packed, may_alias));

#define RECORD_SIZE_MAX 65528 /* the largest multiple of 8 in 16 bits */

enum {
	/* perf's. */
	RECORD_USER_FIRST = 64,
	RECORD_HEADER_ATTR = 64,
	RECORD_HEADER_EVENT_TYPE = 65,
	RECORD_HEADER_TRACING_DATA = 66,
	RECORD_HEADER_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_HEADER_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,

	/*
	 * tpprof's, which files hide from perf. Each starts with a u64 time; 0 means "on arrival".
	 * Their numbers and layouts are part of the recording format.
	 */
	RECORD_PRIVATE_FIRST = 0x74700000,
	RECORD_NAMES = RECORD_PRIVATE_FIRST, /* time 0, then bytes that only lib/symbol reads */
	RECORD_STARTED,                      /* the events were enabled */
	RECORD_STOPPED,                      /* the events were disabled, or the targets ended */
	RECORD_GAP,                          /* struct gap_record */
	RECORD_BLOCKED,                      /* struct blocked_record */
	RECORD_OPEN_FILE,                    /* struct open_file_record */
	RECORD_PRIVILEGED,    /* the kernel took the events from a process, at its exec */
	RECORD_OUTLIVED,      /* the command exited while processes that it had started still ran */
	RECORD_MAPPINGS_LOST, /* struct gap_record: any process may have mapped anything meanwhile
			       */
	RECORD_UNSEEN,        /* struct unseen_record */
	RECORD_STOPPING,      /* the events are being disabled one by one, the enters first */
	RECORD_PROCESS,       /* struct process_record */
	RECORD_EXIT_STATUS,   /* struct exit_status_record */
	RECORD_ENABLING, /* struct gap_record: the events were being enabled, the exits first */
	RECORD_PRIVATE_END,
};

/* The bytes from @record to the next one: an AUXTRACE payload lies outside its record. */
static inline u64 record_span(const struct record *record)
{
	if (unlikely(record->type == RECORD_AUXTRACE) && record->size >= 16)
		return record->size + load_u64(record + 1);
	return record->size;
}

static inline bool record_is_private(const struct record *record)
{
	return record->type >> 16 == RECORD_PRIVATE_FIRST >> 16;
}

/* Who, where and when: the head of a sample and the tail of the kernel's other records. */
struct sample_id {
	s32 pid, tid; /* -1 if absent */
	s32 cpu;      /* -1 if absent */
	u64 time, id, stream_id;
};

/* The length of that tail. */
size_t sample_id_size(const struct perf_event_attr *attr);
bool sample_id_decode(const struct perf_event_attr *attr, const struct record *record,
		      struct sample_id *id);

/*
 * In the flags of an MMAP2 that was read from /proc while recording: it gives way to any mapping
 * that the kernel has reported there. The kernel never sets it; it is MAP_FIXED_NOREPLACE.
 */
#define MMAP_UNLESS_MAPPED 0x100000

/* MMAP and MMAP2. The latter has either a build id or a device and an inode. */
struct mmap_record {
	s32 pid, tid;
	u64 start, length, offset;
	struct build_id build_id;
	u32 major, minor;
	u64 inode, generation;
	u32 protection, flags;
	bool kernel, executable;
	const char *path;
};

struct comm_record {
	s32 pid, tid;
	bool exec;
	const char *comm;
};

/* FORK and EXIT. */
struct task_record {
	s32 pid, parent_pid, tid, parent_tid;
	u64 time;
	bool existing; /* a FORK synthesized for a running task: its own mappings follow */
};

/* Code that the kernel has made, such as a BPF function; or its removal, or a module's. */
struct ksymbol_record {
	u64 start;
	u32 size;
	bool is_bpf, is_gone;
	const char *name;
};

/* LOST and LOST_SAMPLES. */
struct lost_record {
	u64 id; /* LOST only */
	u64 count;
};

/* Samples may be missing from @from to @until. It sorts at @from, where a LOST comes too late. */
struct gap_record {
	u64 from, until;
};

/* A thread that was already off the CPU when tpprof attached. */
struct blocked_record {
	u64 time;
	s32 pid, tid;
	s32 syscall; /* -1 if it is not in one */
	bool compat; /* a 32-bit task on a 64-bit kernel */
	u64 args[6];
	u64 sp, ip;
	/* A live source gives stack bytes; the recorder stores the callchain in their place. */
	const unaligned_u64 *callchain;
	u32 callchain_length;
	const u8 *stack;
	u32 stack_size;
};

#define BLOCKED_CHAIN_MAX ((RECORD_SIZE_MAX - 2 * sizeof(struct blocked_record)) / sizeof(u64))

/* As a descriptor: something that is not traced can change those of the process, or with -1 any. */
#define OPEN_FILES_UNSEEN (-1)

/* A descriptor that was open before tpprof could see it opened. */
struct open_file_record {
	u64 time;
	s32 pid, fd;
	const char *path;
};

bool mmap_decode(const struct record *record, struct mmap_record *mmap);
/* From a line of /proc/PID/maps, which it changes and borrows. Sets neither pid nor tid. */
bool mmap_parse_line(char *line, struct mmap_record *mmap);
bool comm_decode(const struct record *record, struct comm_record *comm);
bool task_decode(const struct record *record, struct task_record *task);
bool ksymbol_decode(const struct record *record, struct ksymbol_record *ksymbol);
bool lost_decode(const struct record *record, struct lost_record *lost);
bool gap_decode(const struct record *record, struct gap_record *gap);
bool blocked_decode(const struct record *record, struct blocked_record *blocked);
bool open_file_decode(const struct record *record, struct open_file_record *file);

/*
 * Encoders append one record to a memory buffer. Those for the kernel's types add the tail that
 * @attr asks for, from @id. The caller keeps a record within RECORD_SIZE_MAX.
 */
void mmap_encode(struct outbuf *out, const struct mmap_record *mmap,
		 const struct perf_event_attr *attr, const struct sample_id *id);
/* The older MMAP, with no build id: the only form in which some tools know the kernel. */
void kernel_mmap_encode(struct outbuf *out, const struct mmap_record *mmap,
			const struct perf_event_attr *attr, const struct sample_id *id);
void comm_encode(struct outbuf *out, const struct comm_record *comm,
		 const struct perf_event_attr *attr, const struct sample_id *id);
void task_encode(struct outbuf *out, u32 type, const struct task_record *task,
		 const struct perf_event_attr *attr, const struct sample_id *id);
void ksymbol_encode(struct outbuf *out, const struct ksymbol_record *ksymbol,
		    const struct perf_event_attr *attr, const struct sample_id *id);
void lost_encode(struct outbuf *out, const struct lost_record *lost,
		 const struct perf_event_attr *attr, const struct sample_id *id);
void gap_encode(struct outbuf *out, const struct gap_record *gap);
void enabling_encode(struct outbuf *out, const struct gap_record *gap);
void mappings_lost_encode(struct outbuf *out, const struct gap_record *gap);
void blocked_encode(struct outbuf *out, const struct blocked_record *blocked);
void open_file_encode(struct outbuf *out, const struct open_file_record *file);
/* STARTED and STOPPED. */
void moment_encode(struct outbuf *out, u32 type, u64 time);

/* For any other record: begin, append the body, end. Ending pads to 8 bytes and sets the size. */
size_t record_begin(struct outbuf *out, u32 type, u16 misc);
void record_end(struct outbuf *out, size_t start);
/* Pads, adds the sample_id tail, and ends. */
void record_end_with_id(struct outbuf *out, size_t start, const struct perf_event_attr *attr,
			const struct sample_id *id);

static inline void put_u32(struct outbuf *out, u32 value)
{
	out_bytes(out, &value, sizeof(value));
}

static inline void put_u64(struct outbuf *out, u64 value)
{
	out_bytes(out, &value, sizeof(value));
}

/* With its NUL. */
static inline void put_string(struct outbuf *out, const char *text)
{
	out_bytes(out, text, strlen(text) + 1);
}
