/* A thread that writes one buffer while its owner fills the next. */
#pragma once

#include "tpprof/base/outbuf.h"

/* NULL if no thread can be had. */
struct write_behind *write_behind_new(int fd);
/* Lets a write that is under way finish. */
void write_behind_free(struct write_behind *writer);

/* Takes the bytes of @out, and gives it other memory. */
void write_behind_swap(struct write_behind *writer, struct outbuf *out);
/* Waits until all that was taken is written. Returns the errno of the first failure, or 0. */
int write_behind_wait(struct write_behind *writer);
