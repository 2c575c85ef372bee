/*
 * What the descriptors of each process stand for, as far as its traced calls tell. A name that may
 * have gone stale is forgotten.
 */
#pragma once

#include "tpprof/syscall/decode.h"

struct descriptors;

/* Gives no names unless the events of @metadata show every way of closing a descriptor. */
struct descriptors *descriptors_new(const struct metadata *metadata);
void descriptors_free(struct descriptors *descriptors);

/* If @selection has a call that takes a descriptor, adds those that are needed to name it. */
void descriptors_widen_selection(struct syscall_selection *selection);

/* Takes every record that is not a sample. */
void descriptors_on_record(struct descriptors *descriptors, const struct record *record);
/* Closing counts from the start of a call: another thread may get the number before it returns. */
void descriptors_on_start(struct descriptors *descriptors, s32 pid, const struct call_entry *call);
void descriptors_on_result(struct descriptors *descriptors, s32 pid, const struct call_entry *call,
			   s64 result);

/* A path as it was opened, "[socket]" and the like, or NULL. It lasts until the next change. */
const char *descriptors_name(const struct descriptors *descriptors, s32 pid, int fd);
