/* The GNU build id: what says that two files are the same binary. */
#pragma once

#include "tpprof/base/types.h"

#define BUILD_ID_MAX 20

/* Unused bytes are zero. A size of 0 means unknown. */
struct build_id {
	u8 size;
	u8 bytes[BUILD_ID_MAX];
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

/* Keeps the first BUILD_ID_MAX bytes, as the kernel and perf do. */
struct build_id build_id_from(const void *bytes, size_t size);
/* False if either is unknown. Sizes may differ by zero padding, which old perf adds. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_format(const struct build_id *id);
