/* Closing descriptors without waiting for the kernel to tear down what they hold. */
#pragma once

#include <stddef.h>

/* Closes @fds, which it sorts. A detached child holds the last reference, and only exits. */
void close_in_background(int *fds, size_t count);

/* In such a child: closes all but @fds, which are sorted, and @other_fd, and takes on @name. */
void detach_with(const int *fds, size_t count, int other_fd, const char *name);
/* Not even _exit(), in which a sanitizer would do work of its own. */
_Noreturn void leave_at_once(void);
