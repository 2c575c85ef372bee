/*
 * The file behind a live mapping, and its build id. The kernel can put build ids in its MMAP2
 * records, but older kernels then corrupt the records of every other profiler. There tpprof asks
 * for the device and inode, and reads the build id from the file itself.
 */
#pragma once

#include "tpprof/abi/source.h"

/* The very file that is mapped, or -1. */
int mapped_file_open(const struct mmap_record *mmap);

/*
 * Puts build ids in the MMAP2 records of @batch, in place, where the file has not changed since it
 * was mapped. They are the kernel's records of an event with @attr, which did not ask for any.
 */
void mapped_files_identify(const struct batch *batch, const struct perf_event_attr *attr);
