/*
 * other_profiler plain|build-ids PROGRAM...: watches its own mappings as a profiler would, with or
 * without build ids. It prints a line and waits for a byte of input. Then it maps its own file and
 * prints which kind of record it got, and goes on to run PROGRAM, if there is one.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MISC_BUILD_ID (1 << 14)
#define NO_BUILD_IDS 77

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.mmap = 1,
					.mmap2 = 1,
					.build_id = argc > 1 && !strcmp(argv[1], "build-ids") };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	size_t page = (size_t)getpagesize();
	char *ring = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), byte;
	const struct perf_event_header *record = (const void *)(ring + page);

	if (ring == MAP_FAILED)
		return attr.build_id ? NO_BUILD_IDS : 1;
	if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0 ||
	    mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY),
		 0) == MAP_FAILED ||
	    record->type != PERF_RECORD_MMAP2)
		return 1;
	puts(record->misc & MISC_BUILD_ID ? "build id" : "inode");
	fflush(stdout);
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
