/* An address space: the executable mappings of a process, or the kernel's. */
#pragma once

#include "tpprof/base/vec.h"

struct mapping {
	u64 start, end;
	u64 bias; /* an address less this is its offset in the binary */
	struct binary *binary;
};

/*
 * Shared by a parent and its children until one of them maps something, and after that they still
 * share all chunks but the one that changed. NULL is an empty one.
 */
struct space {
	u32 users;
	bool has_jit_code;
	u64 version;                        /* unique to this set of mappings, for caches */
	VEC(struct mapping_chunk *) chunks; /* in the order of addresses */
};

struct space *space_share(struct space *space);
void space_drop(struct space *space);

/* Replaces whatever it overlaps. */
void space_map(struct space **space, struct mapping mapping, u64 version);
/* Leaves the version as it is. */
void space_unmap(struct space **space, u64 start, u64 end);
/* The mapping that holds @address, or else the first above it; or NULL. */
const struct mapping *space_next(const struct space *space, u64 address);
const struct mapping *space_find(const struct space *space, u64 address);
/* The last mapping that ends at or below @address, or NULL. */
const struct mapping *space_previous(const struct space *space, u64 address);
bool space_overlaps(const struct space *space, struct mapping mapping);

#define space_for_each(each, space)                                                                \
	for (const struct mapping *each = space_next(space, 0); each;                              \
	     each = space_next(space, each->end))
