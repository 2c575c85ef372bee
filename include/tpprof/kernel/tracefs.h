/*
 * The kernel's catalogue of tracepoints. It is found on first use. If it is not mounted and we are
 * allowed to, we mount it where no other process can see it.
 */
#pragma once

#include "tpprof/base/words.h"
#include "tpprof/kernel/kernel.h"

/* NULL if it can be read. Otherwise the error of every function below: the permission or mount. */
MUST_CHECK struct error *tracefs_check(struct kernel *kernel);
/* Where it was found; NULL if the mount is private, or there is none. */
const char *tracefs_location(struct kernel *kernel);

/* These two append sorted names. A system that does not exist has no events. */
MUST_CHECK struct error *tracefs_systems(struct kernel *kernel, struct words *systems);
MUST_CHECK struct error *tracefs_events(struct kernel *kernel, const char *system,
					struct words *events);

/* In these three, errnum is ENOENT only if tracefs is there and the file is not. */
MUST_CHECK struct error *tracefs_id(struct kernel *kernel, const char *system, const char *event,
				    u64 *id);
/* @text is for the caller to free. */
MUST_CHECK struct error *tracefs_format(struct kernel *kernel, const char *system,
					const char *event, char **text);
/* Any other file, such as "printk_formats" or "events/header_page". */
MUST_CHECK struct error *tracefs_read(struct kernel *kernel, const char *path, char **text);
