/* Finding the file behind a mapping, and adding its build id to the kernel's record. */
#include "mapped_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "tpprof/symbol/elf.h"

#define NO_SUCH_INODE UINT64_MAX

/* Frees @path. overlayfs may use the high bits of an inode's number for the layer. */
static int open_if_same_inode(char *path, const struct mmap_record *mmap)
{
	int fd = open_regular(AT_FDCWD, path);
	struct stat status;

	free(path);
	if (fd >= 0 && !fstat(fd, &status) && (u32)status.st_ino == (u32)mmap->inode)
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

/* Only root may. It works for a deleted file, and where stat() shows another inode. */
static int open_through_mapping(const struct mmap_record *mmap)
{
	char *link = mem_printf("/proc/%d/map_files/%llx-%llx", mmap->pid, mmap->start,
				mmap->start + mmap->length);
	char target[PATH_MAX] = "";
	int fd;

	/* By now another file may be mapped there. */
	if (readlink(link, target, sizeof(target) - 1) < 0 || strcmp(target, mmap->path) != 0)
		return open_if_same_inode(link, mmap);
	fd = open_regular(AT_FDCWD, link);
	free(link);
	return fd;
}

int mapped_file_open(const struct mmap_record *mmap)
{
	int fd = open_if_same_inode(mem_printf("/proc/%d/root%s", mmap->pid, mmap->path), mmap);

	if (fd < 0)
		fd = open_through_mapping(mmap);
	if (fd < 0)
		fd = open_if_same_inode(mem_printf("/proc/%d/exe", mmap->pid), mmap);
	return fd >= 0 ? fd : open_if_same_inode(mem_strdup(mmap->path), mmap);
}

static u64 nanoseconds(struct timespec time)
{
	return (u64)time.tv_sec * NSEC_PER_SEC + (u64)time.tv_nsec;
}

/* Deleting or linking a file is a change too, but not of its contents. */
static bool was_written_since(int fd, u64 sample_time)
{
	u64 elapsed = monotonic_now() - sample_time, written, now;
	struct timespec time_of_day;
	struct stat status;

	if (fstat(fd, &status))
		return true;
	clock_gettime(CLOCK_REALTIME, &time_of_day);
	now = nanoseconds(time_of_day);
	written = nanoseconds(status.st_nlink == 1 ? status.st_ctim : status.st_mtim);
	/* A time in the future is from another clock, such as a file server's. */
	return written > now - elapsed && written <= now;
}

static void identify(struct record *record, const struct perf_event_attr *attr,
		     struct outbuf *scratch)
{
	struct mmap_record mmap;
	struct sample_id id;
	int fd;

	/* Those kernels set this for us when another profiler has asked for build ids. */
	record->misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	if (!mmap_decode(record, &mmap) || !sample_id_decode(attr, record, &id) || !mmap.inode)
		return;
	fd = mapped_file_open(&mmap);
	if (fd < 0)
		return;
	mmap.build_id = build_id_of_file(fd);
	/* What was mapped is gone, and the new contents must not be taken for it. */
	if (was_written_since(fd, id.time) && mmap.build_id.size) {
		mmap.build_id = (struct build_id){ 0 };
		mmap.inode = NO_SUCH_INODE;
	}
	close(fd);
	scratch->size = 0;
	mmap_encode(scratch, &mmap, attr, &id);
	if (scratch->size == record->size)
		memcpy(record, scratch->data, scratch->size);
}

void mapped_files_identify(const struct batch *batch, const struct perf_event_attr *attr)
{
	struct outbuf scratch = { 0 };

	for (size_t at = 0; at < batch->size;) {
		struct record *record = (struct record *)(batch->data + at);

		if (unlikely(record->type == PERF_RECORD_MMAP2) &&
		    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
			identify(record, attr, &scratch);
		at += record->size;
	}
	out_release(&scratch);
}
