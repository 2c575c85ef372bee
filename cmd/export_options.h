/* What export and diff share: checks of their options. */
#pragma once

#include "cmd/select.h"
#include "tpprof/export/export.h"

/* Keeps a flame graph to a megabyte or two, which opens at once. */
#define FLAME_FRAMES_DEFAULT 50000
#define LIMIT_UNSET UINT64_MAX

/* Of --limit, for a flame graph. */
MUST_CHECK struct error *check_frame_limit(u64 limit);
/* In any letter case. @path may be NULL. */
bool has_extension(const char *path, const char *extension);
