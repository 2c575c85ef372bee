/* Running out of memory. */
#include "ui/fatal.h"

#include <stdatomic.h>
#include <unistd.h>

#include "tpprof/base/file.h"
#include "tpprof/base/mem.h"

/* Global because any allocation on any thread can end here. */
static void (*_Atomic restore_hook)(void);

void fatal_set_hook(void (*restore)(void))
{
	restore_hook = restore;
}

_Noreturn void out_of_memory(void)
{
	static const char message[] =
		"tpprof: out of memory\n"
		"  raise the limit (ulimit -v, or the cgroup's memory.max), or ask for less\n";
	void (*restore)(void) = atomic_exchange(&restore_hook, NULL);

	if (restore)
		restore();
	write_all(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(1);
}
