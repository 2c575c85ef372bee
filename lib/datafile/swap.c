/* Byte swapping, driven by layouts in which each digit is the size of an integer. */
#include "lib/datafile/swap.h"

#include "lib/datafile/layout.h"
#include "tpprof/abi/sample.h"

#define WORD sizeof(u64)
#define ATTR_FLAGS_OFFSET 40
#define ATTR_LAYOUT "44888811111111448888448422448"

/* What follows the header; "*" is words to the end. Names and other bytes need no mention. */
static const char *const layouts[] = {
	[PERF_RECORD_MMAP] = "44888",
	[PERF_RECORD_LOST] = "88",
	[PERF_RECORD_COMM] = "44",
	[PERF_RECORD_EXIT] = "44448",
	[PERF_RECORD_THROTTLE] = "888",
	[PERF_RECORD_UNTHROTTLE] = "888",
	[PERF_RECORD_FORK] = "44448",
	[PERF_RECORD_READ] = "44*",
	[PERF_RECORD_MMAP2] = "44888448844",
	[PERF_RECORD_AUX] = "888",
	[PERF_RECORD_ITRACE_START] = "44",
	[PERF_RECORD_LOST_SAMPLES] = "8",
	[PERF_RECORD_SWITCH] = "",
	[PERF_RECORD_SWITCH_CPU_WIDE] = "44",
	[PERF_RECORD_NAMESPACES] = "44*",
	[PERF_RECORD_KSYMBOL] = "8422",
	[PERF_RECORD_BPF_EVENT] = "224",
	[PERF_RECORD_CGROUP] = "8",
	[PERF_RECORD_TEXT_POKE] = "822",
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = "8",
	[RECORD_CALLCHAIN_DEFERRED] = "*",
	[RECORD_FINISHED_ROUND] = "",
	[RECORD_ID_INDEX] = "*",
	[RECORD_AUXTRACE_INFO] = "44*",
	[RECORD_AUXTRACE] = "8884444",
	[RECORD_TIME_CONV] = "88888",
};

#define MMAP2_BUILD_ID_LAYOUT "4488811111111111111111111111144"

struct swapper {
	u8 *at, *end;
};

static void skip(struct swapper *swapper, u64 size)
{
	swapper->at += MIN(size, (u64)(swapper->end - swapper->at));
}

/* Returns the integer, if it has 4 or 8 bytes and is all there; else 0. */
static u64 swap_one(struct swapper *swapper, size_t size)
{
	u8 *at = swapper->at;

	skip(swapper, size);
	if ((size_t)(swapper->at - at) < size)
		return 0;
	for (size_t i = 0; i < size / 2; i++) {
		u8 byte = at[i];

		at[i] = at[size - 1 - i];
		at[size - 1 - i] = byte;
	}
	return size == 8 ? load_u64(at) : size == 4 ? load_u32(at) : 0;
}

static void swap_words(struct swapper *swapper, u64 count)
{
	for (; count && swapper->at < swapper->end; count--)
		swap_one(swapper, WORD);
}

static void swap_layout(struct swapper *swapper, const char *layout)
{
	for (; *layout; layout++)
		if (*layout == '*')
			swap_words(swapper, UINT64_MAX);
		else
			swap_one(swapper, (size_t)(*layout - '0'));
}

void attr_swap(struct perf_event_attr *attr)
{
	u8 *bytes = (u8 *)attr;

	swap_layout(&(struct swapper){ bytes, bytes + KNOWN_ATTR_SIZE }, ATTR_LAYOUT);
	/* The other order also fills each byte of a bit field from the other end. */
	for (u8 *flags = bytes + ATTR_FLAGS_OFFSET; flags < bytes + ATTR_FLAGS_OFFSET + WORD;
	     flags++) {
		u8 reversed = 0;

		for (int bit = 0; bit < 8; bit++)
			reversed |= (u8)((*flags >> bit & 1) << (7 - bit));
		*flags = reversed;
	}
	attr->precise_ip = (attr->precise_ip >> 1 | attr->precise_ip << 1) & 3;
}

static void swap_flagged_words(struct swapper *swapper, u64 bits)
{
	swap_words(swapper, (u64)__builtin_popcountll(bits));
}

static void swap_flagged_pair(struct swapper *swapper, u64 bit)
{
	swap_layout(swapper, bit ? "44" : "");
}

static void swap_counters(struct swapper *swapper, u64 format)
{
	const u64 times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	u64 count = format & PERF_FORMAT_GROUP ? swap_one(swapper, WORD) : 1;
	u64 words_each = 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);

	swap_flagged_words(swapper, format & times);
	swap_words(swapper, count * words_each);
}

static void swap_branches(struct swapper *swapper, u64 type)
{
	u64 count = swap_one(swapper, WORD);

	swap_flagged_words(swapper, type & PERF_SAMPLE_BRANCH_HW_INDEX);
	swap_words(swapper, count * (type & SAMPLE_BRANCH_COUNTERS ? 4 : 3));
}

static void swap_sample(struct swapper *swapper, const struct perf_event_attr *attr)
{
	u64 parts = attr->sample_type, size;

	swap_flagged_words(swapper, parts & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	swap_flagged_pair(swapper, parts & PERF_SAMPLE_TID);
	swap_flagged_words(swapper, parts & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
					     PERF_SAMPLE_STREAM_ID));
	swap_flagged_pair(swapper, parts & PERF_SAMPLE_CPU);
	swap_flagged_words(swapper, parts & PERF_SAMPLE_PERIOD);
	if (parts & PERF_SAMPLE_READ)
		swap_counters(swapper, attr->read_format);
	if (parts & PERF_SAMPLE_CALLCHAIN)
		swap_words(swapper, swap_one(swapper, WORD));
	if (parts & PERF_SAMPLE_RAW)
		skip(swapper, swap_one(swapper, sizeof(u32)));
	if (parts & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(swapper, attr->branch_sample_type);
	if (parts & PERF_SAMPLE_REGS_USER && swap_one(swapper, WORD))
		swap_flagged_words(swapper, attr->sample_regs_user);
	size = parts & PERF_SAMPLE_STACK_USER ? swap_one(swapper, WORD) : 0;
	skip(swapper, size);
	swap_words(swapper, !!size);
	swap_words(swapper, !!(parts & PERF_SAMPLE_WEIGHT_TYPE));
	swap_flagged_words(swapper, parts & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (parts & PERF_SAMPLE_REGS_INTR && swap_one(swapper, WORD))
		swap_flagged_words(swapper, attr->sample_regs_intr);
	swap_flagged_words(swapper, parts & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
					     PERF_SAMPLE_DATA_PAGE_SIZE |
					     PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX));
}

/* Swaps the sample_id at the end, and leaves @swapper with what is before it. */
static void swap_tail(struct swapper *swapper, const struct perf_event_attr *attr)
{
	size_t size = sample_id_size(attr);
	u64 parts = attr->sample_type;
	struct swapper tail = *swapper;

	if (!size || size > (size_t)(swapper->end - swapper->at))
		return;
	swapper->end -= size;
	tail.at = swapper->end;
	swap_flagged_pair(&tail, parts & PERF_SAMPLE_TID);
	swap_flagged_words(&tail,
			   parts & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	swap_flagged_pair(&tail, parts & PERF_SAMPLE_CPU);
	swap_flagged_words(&tail, parts & PERF_SAMPLE_IDENTIFIER);
}

/* The id is a word at a multiple of 8 from either end; which one, only the metadata knows. */
static const struct perf_event_attr *attr_of(const struct metadata *metadata, struct record *record)
{
	size_t size = MIN(record->size - sizeof(*record), 6 * WORD) / WORD * WORD;
	u8 *start = record->type == PERF_RECORD_SAMPLE ? (u8 *)(record + 1)
						       : (u8 *)record + record->size - size;
	const struct event_desc *event;

	swap_layout(&(struct swapper){ start, start + size }, "*");
	event = metadata_event_of(metadata, record);
	swap_layout(&(struct swapper){ start, start + size }, "*");
	return &(event ?: metadata->events.items[0])->attr;
}

void record_swap_body(const struct metadata *metadata, struct record *record)
{
	struct swapper swapper = { (u8 *)(record + 1), (u8 *)record + record->size };
	const char *layout = record->type < ARRAY_SIZE(layouts) ? layouts[record->type] : NULL;

	if (record->type < RECORD_USER_FIRST && metadata->events.count) {
		if (record->type == PERF_RECORD_SAMPLE)
			swap_sample(&swapper, attr_of(metadata, record));
		else if (layout)
			swap_tail(&swapper, attr_of(metadata, record));
	}
	if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		layout = MMAP2_BUILD_ID_LAYOUT;
	swap_layout(&swapper, layout ?: "");
}
