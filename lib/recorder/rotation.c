/* The names of completed files. */
#include "rotation.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define STAMPS_A_SECOND 100

struct error *rotation_check(const char *option, const char *path)
{
	struct stat status;

	if (strcmp(path, "-") && (lstat(path, &status) || S_ISREG(status.st_mode)))
		return NULL;
	return error_remedy(error_usage("%s cannot rename '%s'", option, path),
			    "give -o the name of an ordinary file, not a pipe, device or link");
}

static char *name_at(const char *path, u64 stamp)
{
	time_t seconds = (time_t)(stamp / STAMPS_A_SECOND);
	struct tm local;
	char text[32];

	strftime(text, sizeof(text), "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
	return mem_printf("%s.%s%02llu", path, text, stamp % STAMPS_A_SECOND);
}

/* Later than the one before, even within a hundredth of a second, and not yet taken. */
static char *next_name(struct rotation *rotation)
{
	struct timespec now;
	struct stat status;
	u64 stamp;

	clock_gettime(CLOCK_REALTIME, &now);
	stamp = (u64)now.tv_sec * STAMPS_A_SECOND +
		(u64)now.tv_nsec / (NSEC_PER_SEC / STAMPS_A_SECOND);
	for (;;) {
		char *name;

		rotation->last_stamp = MAX(stamp, rotation->last_stamp + 1);
		name = name_at(rotation->path, rotation->last_stamp);
		if (lstat(name, &status))
			return name;
		free(name);
	}
}

/* Someone may well have moved the file away already. */
static void delete_oldest(struct words *kept, struct notices *notices)
{
	if (unlink(kept->items[0]) && errno != ENOENT)
		notices_add_error(notices, error_errno(errno, "cannot delete %s", kept->items[0]));
}

struct error *rotation_retire(struct rotation *rotation, const char *from, struct notices *notices)
{
	struct words *kept = &rotation->kept;
	char *name = next_name(rotation);

	if (rename(from, name)) {
		struct error *error = error_errno(errno, "cannot rename %s to %s", from, name);

		free(name);
		return error;
	}
	vec_push(kept, name);
	if (kept->count <= MAX(rotation->max_files, 1))
		return NULL;
	if (rotation->max_files)
		delete_oldest(kept, notices);
	free(kept->items[0]);
	memmove(kept->items, kept->items + 1, --kept->count * sizeof(*kept->items));
	return NULL;
}

void rotation_release(struct rotation *rotation)
{
	words_release(&rotation->kept);
}
