/* The reader's end of one of the kernel's ring buffers, and the AUX area behind it. */
#pragma once

#include "tpprof/abi/records.h"
#include "tpprof/kernel/kernel.h"

/* Unmapped when zeroed. Positions only grow; they wrap when they index @data. */
struct ring {
	struct perf_event_mmap_page *control;
	const u8 *data;
	size_t size; /* a power of two */
	size_t largest_record;
	u64 next;       /* the first byte not yet read */
	u64 given_back; /* what the kernel was last told of @next */
	void *aux;
	size_t aux_size;
};

/* Room for a record that wraps. */
struct ring_scratch {
	_Alignas(u64) u8 bytes[UINT16_MAX + 1];
};

size_t page_size(void);

/* These two return 0 or -errno. The AUX area is read-only, so the PMU overwrites it for ever. */
int ring_map(struct ring *ring, struct kernel *kernel, int fd, size_t size);
int ring_map_aux(struct ring *ring, struct kernel *kernel, int fd, size_t size);
void ring_unmap(struct ring *ring);
/* Whether a living task has the event @fd, or a copy of it. Only one with a ring can tell. */
bool event_has_tasks(int fd);

/* The end of what may be read. Acquiring it keeps the reads of the records after this one. */
static inline u64 ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/*
 * Steps over the next record before @head and returns it, in one piece, or NULL. It lasts until
 * ring_give_back() or the next use of @scratch.
 */
const struct record *ring_take(struct ring *ring, u64 head, struct ring_scratch *scratch);

/* Lets the kernel reuse what has been taken. True if it may have run out of room until now. */
bool ring_give_back(struct ring *ring);
