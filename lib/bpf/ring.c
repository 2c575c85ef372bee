/* The ring is a page for our position, a page for the kernel's, and the data mapped twice. */
#include "tpprof/bpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

struct bpf_ring {
	size_t page, size;
	unsigned long *consumed;
	const u8 *produced; /* and after its page, the data */
};

struct error *bpf_ring_new(int map, size_t size, struct bpf_ring **result)
{
	size_t page = (size_t)getpagesize();
	struct bpf_ring ring = {
		.page = page,
		.size = size,
		.consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0),
		.produced = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, map, (off_t)page),
	};
	int errnum = errno;

	*result = mem_dup(&ring, sizeof(ring));
	if (ring.consumed != MAP_FAILED && ring.produced != MAP_FAILED)
		return NULL;
	bpf_ring_free(*result);
	*result = NULL;
	return error_errno(errnum, "cannot map the ring of a BPF program");
}

void bpf_ring_free(struct bpf_ring *ring)
{
	if (ring && ring->consumed != MAP_FAILED)
		munmap(ring->consumed, ring->page);
	if (ring && ring->produced != MAP_FAILED)
		munmap((void *)ring->produced, ring->page + 2 * ring->size);
	free(ring);
}

void bpf_ring_empty(struct bpf_ring *ring,
		    void (*take)(void *context, const void *message, u32 size), void *context)
{
	unsigned long end =
		__atomic_load_n((const unsigned long *)ring->produced, __ATOMIC_ACQUIRE);

	for (unsigned long at = *ring->consumed; at != end;) {
		const u8 *header = ring->produced + ring->page + (at & (ring->size - 1));
		u32 word = __atomic_load_n((const u32 *)header, __ATOMIC_ACQUIRE);
		u32 size = word & ~(u32)BPF_RINGBUF_DISCARD_BIT;

		if (word & BPF_RINGBUF_BUSY_BIT)
			return;
		if (size == word)
			take(context, header + BPF_RINGBUF_HDR_SZ, size);
		at += ALIGN_UP(BPF_RINGBUF_HDR_SZ + size, sizeof(u64));
		__atomic_store_n(ring->consumed, at, __ATOMIC_RELEASE);
	}
}
