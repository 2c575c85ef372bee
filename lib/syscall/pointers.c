/* Which arguments of which syscalls point to what, and the plans for copying that. */
#include "shapes.h"

struct pointer {
	u8 argument, when, shape;
	u8 method, count; /* if an argument or the result says how much there is */
};

#define POINTERS_MAX 6

struct pointer_row {
	const char *calls;
	struct pointer pointers[POINTERS_MAX];
	u32 command; /* for the calls of selectors[] */
};

/* clang-format off */
#define IN(argument, shape, ...) { argument, COPY_IN, SHAPE_##shape, __VA_ARGS__ }
#define OUT(argument, shape, ...) { argument, COPY_OUT, SHAPE_##shape, __VA_ARGS__ }
#define BOTH(argument, shape, ...) { argument, COPY_IN | COPY_OUT, SHAPE_##shape, __VA_ARGS__ }
#define AT(when, argument, shape, ...) { argument, when, SHAPE_##shape, __VA_ARGS__ }
#define ONE 0, 0
#define COUNT(argument) COPY_BY_ARGUMENT, argument
#define RESULT(most) COPY_BY_RESULT, most
#define POINTED(argument) COPY_BY_POINTER, argument
#define OF(argument) 0, argument

#define READY (COPY_IN | COPY_IF_POSITIVE)
#define FD_SETS AT(READY, 1, FD_SET, OF(0)), AT(READY, 2, FD_SET, OF(0)), AT(READY, 3, FD_SET, OF(0))

/* Paths and names are not here: the table of syscalls marks those. */
static const struct pointer_row rows[] = {
	/* Data. */
	{ "read,pread64,recv", { OUT(1, DATA, RESULT(2)) }, 0 },
	{ "write,pwrite64,send", { IN(1, DATA, COUNT(2)) }, 0 },
	{ "mq_timedreceive", { OUT(1, DATA, RESULT(2)), OUT(3, INT, ONE), IN(4, TIMESPEC, ONE) }, 0 },
	{ "mq_timedreceive_time64",
	  { OUT(1, DATA, RESULT(2)), OUT(3, INT, ONE), IN(4, TIMESPEC64, ONE) }, 0 },
	{ "mq_timedsend", { IN(1, DATA, COUNT(2)), IN(4, TIMESPEC, ONE) }, 0 },
	{ "mq_timedsend_time64", { IN(1, DATA, COUNT(2)), IN(4, TIMESPEC64, ONE) }, 0 },
	{ "readv,preadv,preadv2", { OUT(1, VECTORS, OF(2)) }, 0 },
	{ "writev,pwritev,pwritev2,vmsplice", { IN(1, VECTORS, OF(2)) }, 0 },
	{ "getrandom", { OUT(0, RANDOM, RESULT(1)) }, 0 },
	{ "sendfile", { BOTH(2, WORD, ONE) }, 0 },
	{ "sendfile64", { BOTH(2, OFFSET, ONE) }, 0 },
	{ "splice,copy_file_range", { IN(1, OFFSET, ONE), IN(3, OFFSET, ONE) }, 0 },
	{ "_llseek", { OUT(3, OFFSET, ONE) }, 0 },

	/* Files. */
	{ "stat,lstat,fstat,stat64,lstat64,fstat64", { OUT(1, STAT, ONE) }, 0 },
	{ "newfstatat,fstatat64", { OUT(2, STAT, ONE) }, 0 },
	{ "statx", { OUT(4, STATX, ONE) }, 0 },
	{ "statfs,fstatfs", { OUT(1, STATFS, ONE) }, 0 },
	{ "getdents,getdents64", { OUT(1, DIRENTS, RESULT(2)) }, 0 },
	{ "getcwd", { OUT(0, STRING, ONE) }, 0 },
	{ "readlink", { OUT(1, TEXT, RESULT(2)) }, 0 },
	{ "readlinkat", { OUT(2, TEXT, RESULT(3)) }, 0 },
	{ "openat2", { IN(2, OPEN_HOW, ONE) }, 0 },
	{ "getxattr,lgetxattr,fgetxattr", { OUT(2, DATA, RESULT(3)) }, 0 },
	{ "setxattr,lsetxattr,fsetxattr", { IN(2, DATA, COUNT(3)) }, 0 },
	{ "listxattr,llistxattr,flistxattr", { OUT(1, DATA, RESULT(2)) }, 0 },
	{ "utimensat", { IN(2, TIMESPECS, ONE) }, 0 },
	{ "utimensat_time64", { IN(2, TIMESPECS64, ONE) }, 0 },
	{ "utimes", { IN(1, TIMEVALS, ONE) }, 0 },
	{ "futimesat", { IN(2, TIMEVALS, ONE) }, 0 },
	{ "pipe,pipe2", { OUT(0, FD_PAIR, ONE) }, 0 },
	{ "fcntl,fcntl64", { OUT(2, FLOCK, ONE) }, 5 },    /* F_GETLK */
	{ "fcntl,fcntl64", { IN(2, FLOCK, ONE) }, 6 },     /* F_SETLK */
	{ "fcntl,fcntl64", { IN(2, FLOCK, ONE) }, 7 },     /* F_SETLKW */
	{ "fcntl64", { OUT(2, FLOCK64, ONE) }, 12 },       /* F_GETLK64 */
	{ "fcntl64", { IN(2, FLOCK64, ONE) }, 13 },        /* F_SETLK64 */
	{ "fcntl64", { IN(2, FLOCK64, ONE) }, 14 },        /* F_SETLKW64 */
	{ "fcntl,fcntl64", { OUT(2, FLOCK64, ONE) }, 36 }, /* F_OFD_GETLK */
	{ "fcntl,fcntl64", { IN(2, FLOCK64, ONE) }, 37 },  /* F_OFD_SETLK */
	{ "fcntl,fcntl64", { IN(2, FLOCK64, ONE) }, 38 },  /* F_OFD_SETLKW */
	{ "ioctl", { OUT(2, TERMIOS, ONE) }, 0x5401 },     /* TCGETS */
	{ "ioctl", { IN(2, TERMIOS, ONE) }, 0x5402 },      /* TCSETS */
	{ "ioctl", { IN(2, TERMIOS, ONE) }, 0x5403 },      /* TCSETSW */
	{ "ioctl", { IN(2, TERMIOS, ONE) }, 0x5404 },      /* TCSETSF */
	{ "ioctl", { OUT(2, TERMIOS, ONE) }, 0x802c542a }, /* TCGETS2 */
	{ "ioctl", { IN(2, TERMIOS, ONE) }, 0x402c542b },  /* TCSETS2 */
	{ "ioctl", { IN(2, TERMIOS, ONE) }, 0x402c542c },  /* TCSETSW2 */
	{ "ioctl", { IN(2, TERMIOS, ONE) }, 0x402c542d },  /* TCSETSF2 */
	{ "ioctl", { OUT(2, INT, ONE) }, 0x80045430 },     /* TIOCGPTN */
	{ "ioctl", { IN(2, INT, ONE) }, 0x40045431 },      /* TIOCSPTLCK */
	{ "ioctl", { OUT(2, INT, ONE) }, 0x540f },         /* TIOCGPGRP */
	{ "ioctl", { IN(2, INT, ONE) }, 0x5410 },          /* TIOCSPGRP */
	{ "ioctl", { OUT(2, WINSIZE, ONE) }, 0x5413 },     /* TIOCGWINSZ */
	{ "ioctl", { IN(2, WINSIZE, ONE) }, 0x5414 },      /* TIOCSWINSZ */
	{ "ioctl", { OUT(2, INT, ONE) }, 0x541b },         /* FIONREAD */
	{ "ioctl", { IN(2, INT, ONE) }, 0x5421 },          /* FIONBIO */
	{ "ioctl", { IN(2, INT, ONE) }, 0x5452 },          /* FIOASYNC */

	/* Waiting for descriptors. */
	{ "poll", { AT(READY, 0, POLLFDS, COUNT(1)) }, 0 },
	{ "ppoll", { AT(READY, 0, POLLFDS, COUNT(1)), IN(2, TIMESPEC, ONE), IN(3, SIGSET, ONE) }, 0 },
	{ "ppoll_time64",
	  { AT(READY, 0, POLLFDS, COUNT(1)), IN(2, TIMESPEC64, ONE), IN(3, SIGSET, ONE) }, 0 },
	{ "select,_newselect", { FD_SETS, IN(4, TIMEVAL, ONE) }, 0 },
	{ "pselect6", { FD_SETS, IN(4, TIMESPEC, ONE), IN(5, SIGSET_AND_SIZE, ONE) }, 0 },
	{ "pselect6_time64", { FD_SETS, IN(4, TIMESPEC64, ONE), IN(5, SIGSET_AND_SIZE, ONE) }, 0 },
	{ "epoll_ctl", { IN(3, EPOLL_EVENT, ONE) }, 1 }, /* EPOLL_CTL_ADD */
	{ "epoll_ctl", { IN(3, EPOLL_EVENT, ONE) }, 3 }, /* EPOLL_CTL_MOD */
	{ "epoll_wait", { OUT(1, EPOLL_EVENTS, RESULT(2)) }, 0 },
	{ "epoll_pwait", { OUT(1, EPOLL_EVENTS, RESULT(2)), IN(4, SIGSET, ONE) }, 0 },
	{ "epoll_pwait2",
	  { OUT(1, EPOLL_EVENTS, RESULT(2)), IN(3, TIMESPEC64, ONE), IN(4, SIGSET, ONE) }, 0 },

	/* Sockets. */
	{ "bind,connect", { IN(1, SOCKADDR, COUNT(2)) }, 0 },
	{ "accept,accept4,getsockname,getpeername",
	  { OUT(1, SOCKADDR, POINTED(2)), BOTH(2, LENGTH, ONE) }, 0 },
	{ "socketpair", { OUT(3, FD_PAIR, ONE) }, 0 },
	{ "sendto", { IN(1, DATA, COUNT(2)), IN(4, SOCKADDR, COUNT(5)) }, 0 },
	{ "recvfrom",
	  { OUT(1, DATA, RESULT(2)), OUT(4, SOCKADDR, POINTED(5)), BOTH(5, LENGTH, ONE) }, 0 },
	{ "sendmsg", { IN(1, MESSAGE, ONE) }, 0 },
	{ "recvmsg", { BOTH(1, MESSAGE, ONE) }, 0 },
	{ "sendmmsg", { IN(1, MESSAGES, OF(2)) }, 0 },
	{ "recvmmsg", { OUT(1, MESSAGES, OF(2)), IN(4, TIMESPEC, ONE) }, 0 },
	{ "recvmmsg_time64", { OUT(1, MESSAGES, OF(2)), IN(4, TIMESPEC64, ONE) }, 0 },
	{ "setsockopt", { IN(3, SOCKET_OPTION, COUNT(4)) }, 0 },
	{ "getsockopt", { OUT(3, SOCKET_OPTION, POINTED(4)), BOTH(4, LENGTH, ONE) }, 0 },

	/* Time. */
	{ "nanosleep", { IN(0, TIMESPEC, ONE), AT(COPY_IF_STOPPED, 1, TIMESPEC, ONE) }, 0 },
	{ "clock_nanosleep", { IN(2, TIMESPEC, ONE), AT(COPY_IF_STOPPED, 3, TIMESPEC, ONE) }, 0 },
	{ "clock_nanosleep_time64",
	  { IN(2, TIMESPEC64, ONE), AT(COPY_IF_STOPPED, 3, TIMESPEC64, ONE) }, 0 },
	{ "clock_gettime,clock_getres,sched_rr_get_interval", { OUT(1, TIMESPEC, ONE) }, 0 },
	{ "clock_gettime64,clock_getres_time64", { OUT(1, TIMESPEC64, ONE) }, 0 },
	{ "clock_settime", { IN(1, TIMESPEC, ONE) }, 0 },
	{ "gettimeofday", { OUT(0, TIMEVAL, ONE) }, 0 },
	{ "time", { OUT(0, WORD, ONE) }, 0 },
	{ "times", { OUT(0, TIMES, ONE) }, 0 },
	{ "setitimer", { IN(1, ITIMERVAL, ONE), OUT(2, ITIMERVAL, ONE) }, 0 },
	{ "getitimer", { OUT(1, ITIMERVAL, ONE) }, 0 },
	{ "timer_create", { OUT(2, INT, ONE) }, 0 },
	{ "timer_settime,timerfd_settime", { IN(2, ITIMERSPEC, ONE), OUT(3, ITIMERSPEC, ONE) }, 0 },
	{ "timer_settime64,timerfd_settime64",
	  { IN(2, ITIMERSPEC64, ONE), OUT(3, ITIMERSPEC64, ONE) }, 0 },
	{ "timer_gettime,timerfd_gettime", { OUT(1, ITIMERSPEC, ONE) }, 0 },
	{ "futex", { IN(3, TIMESPEC, ONE) }, 0 }, /* FUTEX_WAIT */
	{ "futex", { IN(3, TIMESPEC, ONE) }, 6 }, /* FUTEX_LOCK_PI */
	{ "futex", { IN(3, TIMESPEC, ONE) }, 9 }, /* FUTEX_WAIT_BITSET */
	{ "futex", { IN(3, TIMESPEC, ONE) }, 11 }, /* FUTEX_WAIT_REQUEUE_PI */
	{ "futex", { IN(3, TIMESPEC, ONE) }, 13 }, /* FUTEX_LOCK_PI2 */
	{ "futex_time64", { IN(3, TIMESPEC64, ONE) }, 0 },
	{ "futex_time64", { IN(3, TIMESPEC64, ONE) }, 6 },
	{ "futex_time64", { IN(3, TIMESPEC64, ONE) }, 9 },
	{ "futex_time64", { IN(3, TIMESPEC64, ONE) }, 11 },
	{ "futex_time64", { IN(3, TIMESPEC64, ONE) }, 13 },
	{ "futex_wait", { IN(4, TIMESPEC64, ONE) }, 0 },
	{ "futex_waitv,semtimedop_time64", { IN(3, TIMESPEC64, ONE) }, 0 },
	{ "semtimedop", { IN(3, TIMESPEC, ONE) }, 0 },
	{ "io_getevents,io_pgetevents", { IN(4, TIMESPEC, ONE) }, 0 },

	/* Signals. */
	{ "rt_sigaction", { IN(1, SIGACTION, ONE), OUT(2, SIGACTION, ONE) }, 0 },
	{ "rt_sigprocmask", { IN(1, SIGSET, ONE), OUT(2, SIGSET, ONE) }, 0 },
	{ "rt_sigpending", { OUT(0, SIGSET, ONE) }, 0 },
	{ "rt_sigsuspend", { IN(0, SIGSET, ONE) }, 0 },
	{ "rt_sigtimedwait", { IN(0, SIGSET, ONE), OUT(1, SIGINFO, ONE), IN(2, TIMESPEC, ONE) }, 0 },
	{ "rt_sigtimedwait_time64",
	  { IN(0, SIGSET, ONE), OUT(1, SIGINFO, ONE), IN(2, TIMESPEC64, ONE) }, 0 },
	{ "rt_sigqueueinfo,pidfd_send_signal", { IN(2, SIGINFO, ONE) }, 0 },
	{ "signalfd,signalfd4", { IN(1, SIGSET, ONE) }, 0 },
	{ "sigaltstack", { IN(0, SIGNAL_STACK, ONE), OUT(1, SIGNAL_STACK, ONE) }, 0 },

	/* Processes and the machine. */
	{ "execve", { IN(1, ARGV, ONE), IN(2, ENVIRONMENT, ONE) }, 0 },
	{ "execveat", { IN(2, ARGV, ONE), IN(3, ENVIRONMENT, ONE) }, 0 },
	{ "clone3", { IN(0, CLONE_ARGS, ONE) }, 0 },
	{ "wait4",
	  { AT(COPY_IF_POSITIVE, 1, WAIT_STATUS, ONE), AT(COPY_IF_POSITIVE, 3, RUSAGE, ONE) }, 0 },
	{ "waitpid", { AT(COPY_IF_POSITIVE, 1, WAIT_STATUS, ONE) }, 0 },
	{ "waitid", { OUT(2, SIGINFO, ONE), OUT(4, RUSAGE, ONE) }, 0 },
	{ "prlimit64", { IN(2, RLIMIT64, ONE), OUT(3, RLIMIT64, ONE) }, 0 },
	{ "getrlimit,ugetrlimit", { OUT(1, RLIMIT, ONE) }, 0 },
	{ "setrlimit", { IN(1, RLIMIT, ONE) }, 0 },
	{ "getrusage", { OUT(1, RUSAGE, ONE) }, 0 },
	{ "sched_getaffinity", { OUT(2, CPU_SET, RESULT(1)) }, 0 },
	{ "sched_setaffinity", { IN(2, CPU_SET, COUNT(1)) }, 0 },
	{ "sched_getparam", { OUT(1, INT, ONE) }, 0 },
	{ "sched_setparam", { IN(1, INT, ONE) }, 0 },
	{ "sched_setscheduler", { IN(2, INT, ONE) }, 0 },
	{ "getcpu", { OUT(0, INT, ONE), OUT(1, INT, ONE) }, 0 },
	{ "getresuid,getresgid,getresuid32,getresgid32",
	  { OUT(0, INT, ONE), OUT(1, INT, ONE), OUT(2, INT, ONE) }, 0 },
	{ "getgroups,getgroups32", { OUT(1, IDS, RESULT(0)) }, 0 },
	{ "setgroups,setgroups32", { IN(1, IDS, COUNT(0)) }, 0 },
	{ "prctl", { OUT(1, INT, ONE) }, 37 },              /* PR_GET_CHILD_SUBREAPER */
	{ "prctl", { IN(1, STRING, ONE) }, 15 },            /* PR_SET_NAME */
	{ "prctl", { OUT(1, STRING, ONE) }, 16 },           /* PR_GET_NAME */
	{ "arch_prctl", { OUT(1, ADDRESS, ONE) }, 0x1003 }, /* ARCH_GET_FS */
	{ "sethostname,setdomainname", { IN(0, TEXT, COUNT(1)) }, 0 },
	{ "uname", { OUT(0, UTSNAME, ONE) }, 0 },
	{ "sysinfo", { OUT(0, SYSINFO, ONE) }, 0 },
};

/* The calls in which one argument, a command, decides what the others are. */
static const struct {
	const char *calls;
	u8 argument;
	u32 mask;
} selectors[] = {
	{ "fcntl,fcntl64,ioctl,epoll_ctl", 1, ALL_BITS },
	{ "futex,futex_time64", 1, 0x7f },
	{ "prctl,arch_prctl,socketcall", 0, ALL_BITS },
};

/* In a 32-bit task these have other arguments, or 16-bit ids, and newer calls have replaced them. */
#define OUTDATED_IN_32_BITS "select,stat,lstat,fstat,getresuid,getresgid,getgroups,setgroups"

/* Where rt_sigreturn finds the mask to restore, in words above the stack pointer. */
static const u8 saved_masks[SYSCALL_ABI_COUNT] = { [SYSCALL_ABI_X86_64] = 37, [SYSCALL_ABI_ARM64] = 21 };

/* From number 1. */
static const char *const socketcalls[] = {
	"socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair",
	"send", "recv", "sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg",
	"recvmsg", "accept4", "recvmmsg", "sendmmsg",
};
/* clang-format on */

bool event_has_copies(const struct event_desc *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config == PERF_COUNT_SW_BPF_OUTPUT && event->name &&
	       !strcmp(event->name, COPIES_EVENT);
}

const struct syscall *socketcall_target(u64 number)
{
	return number - 1 < ARRAY_SIZE(socketcalls) ? syscall_named(socketcalls[number - 1]) : NULL;
}

struct planning {
	struct copy_plans *plans;
	enum syscall_abi abi;
	u32 data_limit;
};

static struct copy_plan *plan_at(const struct planning *planning, u64 key)
{
	struct map_slot *slot = map_insert(&planning->plans->by_key, key);

	return slot->pointer = slot->pointer ?: mem_new(struct copy_plan);
}

static void add_rule(const struct planning *planning, u64 key, struct pointer pointer)
{
	const struct shape *shape = &shapes[pointer.shape];
	u32 size = shape_size(pointer.shape, planning->abi), limit = size * (shape->limit ?: 1);
	u8 method = pointer.method ?: shape->method;
	struct copy_plan *plan;
	struct copy_rule *rule;

	if (pointer.shape == SHAPE_DATA || pointer.shape == SHAPE_RANDOM)
		limit = planning->data_limit;
	if (!limit)
		return;
	plan = plan_at(planning, key);
	for (rule = plan->rules; rule->method && rule->argument != pointer.argument;)
		rule++;
	*rule = (struct copy_rule){ method,        pointer.when,  pointer.argument,
				    pointer.count, pointer.shape, (u16)size,
				    limit };
	plan->checked |= 1 << pointer.argument;
}

static void add_strings(const struct planning *planning, u64 key, const struct syscall *syscall)
{
	const struct syscall_argument *signature = syscall_signature(syscall, planning->abi);

	for (u8 i = 0; i < SYSCALL_ARGS_MAX; i++) {
		/* The rules count registers, and what follows such a pair is in a later one. */
		if (signature[i].kind == VALUE_OFFSET && abi_is_32_bit(planning->abi))
			return;
		if (signature[i].kind == VALUE_PATH || signature[i].kind == VALUE_STRING)
			add_rule(planning, key, (struct pointer)IN(i, STRING, ONE));
	}
}

static void add_rows(const struct planning *planning, u64 key, const char *name, bool by_command)
{
	for (const struct pointer_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!strstr(row->calls, name) || !list_has_word(row->calls, name))
			continue;
		for (int i = 0; i < POINTERS_MAX && row->pointers[i].when; i++)
			add_rule(planning, by_command ? copy_selected_key(key, row->command) : key,
				 row->pointers[i]);
	}
}

static void add_socketcalls(const struct planning *planning, u64 key)
{
	const struct syscall *target;

	for (u32 number = 1; (target = socketcall_target(number)); number++) {
		struct copy_plan *plan = plan_at(planning, copy_selected_key(key, number));

		add_rows(planning, copy_selected_key(key, number), target->name, false);
		plan->checked = 1 << 0 | 1 << 1;
		plan->in_memory = 0;
		while (plan->in_memory < SYSCALL_ARGS_MAX &&
		       target->arguments[plan->in_memory].name)
			plan->in_memory++;
	}
}

void copy_plans_add(struct copy_plans *plans, const struct syscall *syscall, enum syscall_abi abi,
		    bool compat, u32 data_limit)
{
	const struct planning planning = { plans, abi, data_limit };
	u64 key = copy_plan_key(compat, (u32)syscall->numbers[abi]);
	bool by_command = false;

	if ((u32)syscall->numbers[abi] >= COPY_NUMBERS)
		return;
	add_strings(&planning, key, syscall);
	if (abi_is_32_bit(abi) && list_has_word(OUTDATED_IN_32_BITS, syscall->name))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(selectors); i++) {
		if (!list_has_word(selectors[i].calls, syscall->name))
			continue;
		*plan_at(&planning, key) =
			(struct copy_plan){ selectors[i].mask, selectors[i].argument,
					    .checked = 1 << selectors[i].argument };
		by_command = true;
	}
	if (!strcmp(syscall->name, "socketcall"))
		add_socketcalls(&planning, key);
	else if (!strcmp(syscall->name, "rt_sigreturn") && saved_masks[abi])
		add_rule(&planning, key, (struct pointer)IN(0, SAVED_MASK, OF(saved_masks[abi])));
	else
		add_rows(&planning, key, syscall->name, by_command);
}

void copy_plans_release(struct copy_plans *plans)
{
	map_for_each(slot, &plans->by_key)
		free(slot->pointer);
	map_release(&plans->by_key);
}

const struct copy_plan *copy_plan_of(const struct copy_plans *plans, const struct call_entry *call)
{
	u32 number = (u32)call->syscall->numbers[call->abi];
	u64 key = copy_plan_key(call->compat, number);
	const struct copy_plan *plan = number < COPY_NUMBERS ? map_get(&plans->by_key, key) : NULL;

	if (!plan || !plan->selector_mask)
		return plan;
	return map_get(&plans->by_key, copy_selected_key(key, call->registers[plan->selector] &
								      plan->selector_mask));
}

bool copy_plan_applies(const struct copy_plan *plan, const struct call_entry *call, u8 times)
{
	for (int i = 0; i < COPY_RULES_MAX && plan->rules[i].method; i++) {
		u64 pointer = call->registers[plan->rules[i].argument];

		if (plan->rules[i].when & times &&
		    copy_rule_leads_on(&plan->rules[i], call->compat ? (u32)pointer : pointer))
			return true;
	}
	return plan->in_memory && times == COPY_IN;
}
