/* Closing descriptors without waiting for the kernel to tear down what they hold. */
#pragma once

#include <stddef.h>

/* Closes @fds, which it sorts. A detached child holds the last reference, and only exits. */
void close_in_background(int *fds, size_t count);
