/* The file that a recording goes to, and how it gets its name. */
#pragma once

#include "tpprof/base/error.h"

struct output {
	char *path;      /* with links followed */
	char *temporary; /* its name until it is published, or NULL */
	int fd;          /* -1 until output_create(), if it is to be published */
	bool is_stream;  /* it cannot be rewritten, so it gets the pipe layout */
	int errnum;      /* of the first failure; nothing is written after it */
	u64 size;
};

/* Finds out early whether it will work, and changes no existing file. Release it either way. */
MUST_CHECK struct error *output_prepare(struct output *output, const char *path);
/* These keep a failure in @errnum. */
void output_create(struct output *output);
void output_write(struct output *output, const void *data, size_t size);
void output_rewrite_start(struct output *output, const void *data, size_t size);
void output_close(struct output *output);
/* Gives the file its name; an earlier one becomes PATH.old. */
MUST_CHECK struct error *output_publish(struct output *output);
/* The failure so far, or NULL. */
MUST_CHECK struct error *output_error(const struct output *output);
void output_release(struct output *output);
