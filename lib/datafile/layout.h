/* The numbers and structures of a recording on disk. docs/format.md tells how they fit together. */
#pragma once

#include "tpprof/abi/records.h"

/* perf's part. */

#define PERF_MAGIC 0x32454c4946524550ULL /* "PERFILE2" on a little-endian machine */
#define PERF_MAGIC_OLD "PERFFILE"
#define PIPE_HEADER_SIZE 16
#define STORED_ATTR_SIZE 128 /* perf 6.1 refuses a larger one */
/* With old kernel headers the struct ends earlier, and the rest is stored as zeros. */
#define KNOWN_ATTR_SIZE MIN(sizeof(struct perf_event_attr), STORED_ATTR_SIZE)
#define FEATURE_BITS 256

struct file_section {
	u64 offset, size;
};

#define STORED_ATTR_ENTRY_SIZE (STORED_ATTR_SIZE + sizeof(struct file_section))

struct file_header {
	u64 magic, size, attr_size;
	struct file_section attrs, data, event_types;
	u64 features[FEATURE_BITS / 64];
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CPUID = 9,
	FEATURE_TOTAL_MEM = 10,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESC = 17,
	FEATURE_AUXTRACE = 18,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_COMPRESSED = 27,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_FIRST_UNKNOWN = 32,
	FEATURE_SIMPLEPERF_META_INFO = 129,
	FEATURE_PREAMBLE_COPY = 200, /* only in version 1: perf inject crashes on it */
};

static inline bool has_feature(const struct file_header *header, unsigned feature)
{
	return header->features[feature / 64] >> feature % 64 & 1;
}

#define EVENT_UPDATE_NAME 2
#define BUILD_ID_FIELD_SIZE 24 /* the id, its size, and padding */
#define MISC_BUILD_ID_HAS_SIZE (1 << 15)

enum {
	SIMPLEPERF_RECORD_FIRST = 32768,
	SIMPLEPERF_RECORD_SPLIT = 32772,
	SIMPLEPERF_RECORD_SPLIT_END = 32773,
	SIMPLEPERF_RECORD_EVENT_ID = 32774,
	SIMPLEPERF_RECORD_TRACING_DATA = 32777,
};

/* tpprof's part. */

#define FORMAT_VERSION 2

/*
 * perf steps over HEADER_EVENT_TYPE records without a word, wherever they are. So whatever perf
 * must not see takes that type, and keeps its real kind in the misc field.
 */
#define RECORD_HIDDEN RECORD_HEADER_EVENT_TYPE

enum hidden_kind {
	HIDDEN_PRIVATE = 0x7400, /* plus the low byte of a private type */
	HIDDEN_KERNEL = 0x7500,  /* plus a type of the kernel's that perf 6.1 would stop at */
	HIDDEN_BLOCK = 0x7600,   /* struct block_marker */
	HIDDEN_SPARE,            /* a piece of the previous block's vital records */
	HIDDEN_END,              /* the recording was finished */
	HIDDEN_PREAMBLE,         /* a piece of the preamble, in a pipe */
	HIDDEN_LAST_MAPPING, /* u64: the latest block, before the previous one, with a mapping */
};

/* The first record of every block. */
struct block_marker {
	struct record header;
	u64 sequence; /* from 0 */
	u64 size;     /* of the records that follow in this block */
	u64 checksum; /* of those, in a plain block; a zstd frame has its own */
};

/* What this version refuses. docs/format.md states them. */
#define EVENTS_MAX 65536
#define IDS_MAX (2 * MIB)
#define ATTR_SIZE_MAX (4 * KIB)
#define SECTION_SIZE_MAX (64 * MIB) /* the preamble, or one feature that is read */
#define LIST_LENGTH_MAX (256 * KIB) /* formats, build ids, PMUs, or words of the command line */
#define BLOCK_SIZE_MAX MIB
#define AUXTRACE_SIZE_MAX (256 * MIB)
