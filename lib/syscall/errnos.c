/* The names of errno values: the C library's, and the ones that are meant to stay in the kernel. */
#include <errno.h>
#include <strings.h>

#include "tpprof/syscall/syscalls.h"

#define LAST_NAMED_ERRNO 531

struct kernel_errno {
	const char *name, *text;
	int number;
	bool restart;
};

static const struct kernel_errno kernel_errnos[] = {
	{ "ERESTARTSYS", "Interrupted; restarted unless a handler lacks SA_RESTART", 512, true },
	{ "ERESTARTNOINTR", "Interrupted; always restarted", 513, true },
	{ "ERESTARTNOHAND", "Interrupted; restarted unless a handler runs", 514, true },
	{ "ENOIOCTLCMD", "No such ioctl command", 515, false },
	{ "ERESTART_RESTARTBLOCK", "Interrupted; resumed unless a handler runs", 516, true },
	{ "EPROBE_DEFER", "The driver asks to be probed again", 517, false },
	{ "EOPENSTALE", "Open found a stale directory entry", 518, false },
	{ "ENOPARAM", "Parameter not supported", 519, false },
	{ "EBADHANDLE", "Bad NFS file handle", 521, false },
	{ "ENOTSYNC", "Updates are out of step", 522, false },
	{ "EBADCOOKIE", "Stale cookie", 523, false },
	{ "ENOTSUPP", "Operation not supported", 524, false },
	{ "ETOOSMALL", "Buffer or request too small", 525, false },
	{ "ESERVERFAULT", "The server failed", 526, false },
	{ "EBADTYPE", "The server does not support the type", 527, false },
	{ "EJUKEBOX", "The request will not finish in time", 528, false },
	{ "EIOCBQUEUED", "Queued; a completion event follows", 529, false },
	{ "ERECALLCONFLICT", "Conflict with a recalled state", 530, false },
	{ "ENOGRACE", "NFS lock reclaim refused", LAST_NAMED_ERRNO, false },
};

static const struct kernel_errno *kernel_errno(int errnum)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernel_errnos) && kernel_errnos[i].number <= errnum; i++)
		if (kernel_errnos[i].number == errnum)
			return &kernel_errnos[i];
	return NULL;
}

const char *errno_name(int errnum)
{
	const struct kernel_errno *entry = kernel_errno(errnum);

	return entry ? entry->name : errnum > 0 ? strerrorname_np(errnum) : NULL;
}

const char *errno_text(int errnum)
{
	const struct kernel_errno *entry = kernel_errno(errnum);

	return entry ? entry->text : errnum > 0 ? strerrordesc_np(errnum) : NULL;
}

int errno_number(const char *name)
{
	static const struct {
		const char *name;
		int number;
	} aliases[] = {
		{ "EWOULDBLOCK", EWOULDBLOCK },
		{ "EDEADLOCK", EDEADLOCK },
		{ "ENOTSUP", ENOTSUP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (!strcasecmp(aliases[i].name, name))
			return aliases[i].number;
	for (int errnum = 1; errnum <= LAST_NAMED_ERRNO; errnum++) {
		const char *known = errno_name(errnum);

		if (known && !strcasecmp(known, name))
			return errnum;
	}
	return 0;
}

bool errno_is_restart(int errnum)
{
	const struct kernel_errno *entry = kernel_errno(errnum);

	return entry && entry->restart;
}
