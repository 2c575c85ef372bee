/* The few descriptors that symbols may keep open. All works without them, only less surely. */
#pragma once

#include <unistd.h>

#include "tpprof/base/types.h"

struct descriptor_budget {
	size_t left;
};

/* Returns @fd, now counted; or closes it and returns -1. A negative @fd gives -1. */
static inline int descriptor_keep(struct descriptor_budget *budget, int fd)
{
	if (fd < 0)
		return -1;
	if (!budget->left) {
		close(fd);
		return -1;
	}
	budget->left--;
	return fd;
}

/* Closes what descriptor_keep() returned, and leaves -1. */
static inline void descriptor_drop(struct descriptor_budget *budget, int *fd)
{
	if (*fd < 0)
		return;
	close(*fd);
	*fd = -1;
	budget->left++;
}
