/* Reads a BPF_MAP_TYPE_RINGBUF, which all CPUs write to in the order of their reservations. */
#pragma once

#include "tpprof/base/error.h"

struct bpf_ring;

/* @size is the map's max_entries. */
MUST_CHECK struct error *bpf_ring_new(int map, size_t size, struct bpf_ring **ring);
void bpf_ring_free(struct bpf_ring *ring);

/* Calls @take for each message that was there when it began, and gives back its room. */
void bpf_ring_empty(struct bpf_ring *ring,
		    void (*take)(void *context, const void *message, u32 size), void *context);
