/* Times the entries of a file by when they appeared, and by its time of modification. */
#include "jit_file.h"

#include <time.h>

#include "tpprof/base/units.h"

/* A file's time comes from a clock that moves only at a tick, and a tick can be late. */
#define TICKS_BEHIND_MAX 2

/* Where its time of modification cannot be true, the looks alone decide. */
static struct jit_arrival last_writing(const struct jit_file *file, const struct stat *status)
{
	u64 now = monotonic_now(), age, slack;
	struct timespec day, tick;

	clock_gettime(CLOCK_REALTIME, &day);
	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	age = nanoseconds_of(day) - nanoseconds_of(status->st_mtim);
	slack = TICKS_BEHIND_MAX * nanoseconds_of(tick);
	if (age > now || now - age + slack < file->last_look)
		return (struct jit_arrival){ JIT_WATCHED, file->last_look, now, now };
	return (struct jit_arrival){ JIT_WATCHED, MAX(now - age, file->last_look),
				     MIN(now - age + slack, now), MAX(now - age, file->last_look) };
}

void jit_file_stamp(struct jit_file *file, const struct jit_look *look, size_t first, u64 size,
		    bool rewritten)
{
	struct jit_arrival last = { JIT_UNTIMED, 0, UINT64_MAX, UINT64_MAX }, others = last;
	struct jit_code *code = look->code;
	struct stat status;

	if (look->live && !fstat(look->fd, &status)) {
		u64 since = rewritten ? file->last_write.written : file->last_look;

		if (rewritten || (u64)status.st_size != file->size)
			file->last_write = last_writing(file, &status);
		file->size = (u64)status.st_size;
		others = last = file->last_write;
		others.from = MIN(since, last.from);
		/* The time of modification is that of the last entry, if nothing follows it. */
		if (rewritten || file->size != size)
			last = others;
	}
	for (size_t i = first; i < code->functions.count; i++)
		if (code->functions.items[i].arrival.timing != JIT_TIMED)
			code->functions.items[i].arrival =
				i + 1 < code->functions.count ? others : last;
	file->last_look = look->began;
}
