/* What this user can do on this machine, found out without changing it. */
#pragma once

#include "tpprof/kernel/kernel.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,    /* a fact of the machine, which no permission would change */
	VERDICT_PROBLEM, /* something is refused that could be allowed */
};

struct checkup_finding {
	const char *topic;
	enum verdict verdict;
	char *text;
	char *fix; /* the least-privileged one, in one or more lines; or NULL */
};

struct checkup {
	struct checkup_finding *items;
	size_t count, capacity;
};

void checkup_run(struct kernel *kernel, struct checkup *checkup);
void checkup_release(struct checkup *checkup);
