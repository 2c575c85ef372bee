/*
 * Some kernels mark an MMAP2 as holding a build id once, for the first event that wants one, and
 * leave the mark on for the events after it. Their owners then read an inode as a build id. Fixes
 * get backported, so this tries it: with three events on this thread, and a file of its own.
 */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

#define EVENTS 3 /* the middle one asks, so one of the others comes later in either order */

struct tiny_elf {
	ElfW(Ehdr) header;
	ElfW(Phdr) segment;
	struct {
		ElfW(Nhdr) header;
		char owner[4];
		char build_id[BUILD_ID_MAX];
	} note;
};

static void map_file_with_build_id(void)
{
	const struct tiny_elf elf = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
					 sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32 },
			    .e_type = ET_DYN,
			    .e_phoff = offsetof(struct tiny_elf, segment),
			    .e_phentsize = sizeof(elf.segment),
			    .e_phnum = 1 },
		.segment = { .p_type = PT_NOTE,
			     .p_offset = offsetof(struct tiny_elf, note),
			     .p_filesz = sizeof(elf.note) },
		.note = { { sizeof(elf.note.owner), BUILD_ID_MAX, NT_GNU_BUILD_ID },
			  "GNU",
			  "tpprof" },
	};
	int fd = memfd_create("tpprof-probe", MFD_CLOEXEC);
	void *mapping = MAP_FAILED;

	if (fd < 0)
		return;
	if (write(fd, &elf, sizeof(elf)) == sizeof(elf))
		mapping = mmap(NULL, sizeof(elf), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (mapping != MAP_FAILED)
		munmap(mapping, sizeof(elf));
	close(fd);
}

static bool only_one_is_marked(const struct perf_event_mmap_page *ring, size_t page)
{
	u64 head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	int records = 0, marked = 0;

	for (u64 at = 0; at < MIN(head, page) && records <= EVENTS; records++) {
		const struct record *record = (const void *)((const u8 *)ring + page + at);

		marked += !!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
		at += record->size;
	}
	return records == EVENTS && marked == 1;
}

bool build_ids_are_harmless(struct kernel *kernel)
{
	size_t page = (size_t)getpagesize();
	struct perf_event_mmap_page *ring;
	bool harmless = false;
	int fds[EVENTS];

	for (int i = 0; i < EVENTS; i++) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_DUMMY,
						.exclude_kernel = 1,
						.mmap = 1,
						.mmap2 = 1 };

		attr_set_flag(&attr, ATTR_BUILD_ID, i == 1);
		fds[i] = kernel_open(kernel, &attr, (struct slot){ .cpu = -1 }, -1);
	}
	ring = fds[0] < 0 ? NULL : kernel_mmap(kernel, fds[0], 2 * page, PROT_READ | PROT_WRITE, 0);
	if (ring) {
		for (int i = 1; i < EVENTS && fds[i] >= 0; i++)
			kernel_ioctl(kernel, fds[i], PERF_EVENT_IOC_SET_OUTPUT,
				     (unsigned long)fds[0]);
		map_file_with_build_id();
		harmless = only_one_is_marked(ring, page);
		munmap(ring, 2 * page);
	}
	for (int i = 0; i < EVENTS; i++)
		kernel_close(kernel, fds[i]);
	return harmless;
}
