/* The names of errno values: those that programs see, and those meant to stay in the kernel. */
#include <errno.h>
#include <strings.h>

#include "tpprof/syscall/syscalls.h"

#define LAST_NAMED_ERRNO 531

/* clang-format off */
#define E(name) [name] = #name
static const char *const names[] = {
	E(EPERM), E(ENOENT), E(ESRCH), E(EINTR), E(EIO), E(ENXIO), E(E2BIG), E(ENOEXEC), E(EBADF),
	E(ECHILD), E(EAGAIN), E(ENOMEM), E(EACCES), E(EFAULT), E(ENOTBLK), E(EBUSY), E(EEXIST),
	E(EXDEV), E(ENODEV), E(ENOTDIR), E(EISDIR), E(EINVAL), E(ENFILE), E(EMFILE), E(ENOTTY),
	E(ETXTBSY), E(EFBIG), E(ENOSPC), E(ESPIPE), E(EROFS), E(EMLINK), E(EPIPE), E(EDOM),
	E(ERANGE), E(EDEADLK), E(ENAMETOOLONG), E(ENOLCK), E(ENOSYS), E(ENOTEMPTY), E(ELOOP),
	E(ENOMSG), E(EIDRM), E(ECHRNG), E(EL2NSYNC), E(EL3HLT), E(EL3RST), E(ELNRNG), E(EUNATCH),
	E(ENOCSI), E(EL2HLT), E(EBADE), E(EBADR), E(EXFULL), E(ENOANO), E(EBADRQC), E(EBADSLT),
	E(EBFONT), E(ENOSTR), E(ENODATA), E(ETIME), E(ENOSR), E(ENONET), E(ENOPKG), E(EREMOTE),
	E(ENOLINK), E(EADV), E(ESRMNT), E(ECOMM), E(EPROTO), E(EMULTIHOP), E(EDOTDOT), E(EBADMSG),
	E(EOVERFLOW), E(ENOTUNIQ), E(EBADFD), E(EREMCHG), E(ELIBACC), E(ELIBBAD), E(ELIBSCN),
	E(ELIBMAX), E(ELIBEXEC), E(EILSEQ), E(ERESTART), E(ESTRPIPE), E(EUSERS), E(ENOTSOCK),
	E(EDESTADDRREQ), E(EMSGSIZE), E(EPROTOTYPE), E(ENOPROTOOPT), E(EPROTONOSUPPORT),
	E(ESOCKTNOSUPPORT), E(EOPNOTSUPP), E(EPFNOSUPPORT), E(EAFNOSUPPORT), E(EADDRINUSE),
	E(EADDRNOTAVAIL), E(ENETDOWN), E(ENETUNREACH), E(ENETRESET), E(ECONNABORTED), E(ECONNRESET),
	E(ENOBUFS), E(EISCONN), E(ENOTCONN), E(ESHUTDOWN), E(ETOOMANYREFS), E(ETIMEDOUT),
	E(ECONNREFUSED), E(EHOSTDOWN), E(EHOSTUNREACH), E(EALREADY), E(EINPROGRESS), E(ESTALE),
	E(EUCLEAN), E(ENOTNAM), E(ENAVAIL), E(EISNAM), E(EREMOTEIO), E(EDQUOT), E(ENOMEDIUM),
	E(EMEDIUMTYPE), E(ECANCELED), E(ENOKEY), E(EKEYEXPIRED), E(EKEYREVOKED), E(EKEYREJECTED),
	E(EOWNERDEAD), E(ENOTRECOVERABLE), E(ERFKILL), E(EHWPOISON),
};
/* clang-format on */

static const char *name_of(int errnum)
{
	return errnum > 0 && (size_t)errnum < ARRAY_SIZE(names) ? names[errnum] : NULL;
}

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

	return entry ? entry->name : name_of(errnum);
}

const char *errno_text(int errnum)
{
	const struct kernel_errno *entry = kernel_errno(errnum);

	return entry ? entry->text : name_of(errnum) ? strerror(errnum) : NULL;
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
