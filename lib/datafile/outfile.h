/* The file that a recording goes to, and how it gets its name. */
#pragma once

#include "tpprof/base/error.h"

struct outfile {
	char *path;      /* with links followed */
	char *temporary; /* its name until it is published, or NULL */
	int fd;          /* -1 until outfile_create(), if it is to be published */
	bool is_stream;  /* it cannot be rewritten, so it gets the pipe layout */
	int errnum;      /* of the first failure; nothing is written after it */
	u64 size;
};

/* Finds out early whether it will work, and changes no existing file. Release it either way. */
MUST_CHECK struct error *outfile_prepare(struct outfile *output, const char *path);
/* These keep a failure in @errnum. */
void outfile_create(struct outfile *output);
void outfile_write(struct outfile *output, const void *data, size_t size);
void outfile_rewrite_start(struct outfile *output, const void *data, size_t size);
void outfile_close(struct outfile *output);
/* Gives the file its name; an earlier one becomes PATH.old. */
MUST_CHECK struct error *outfile_publish(struct outfile *output);
/* The failure so far, or NULL. */
MUST_CHECK struct error *outfile_error(const struct outfile *output);
void outfile_release(struct outfile *output);
