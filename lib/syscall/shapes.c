/*
 * The table of shapes, and the decoders of the plain ones. The layouts are written out, since a
 * recording may be of another architecture than the one that reads it.
 */
#include "shapes.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "tpprof/base/json.h"

#define UTIME_OMIT_VALUE ((1 << 30) - 2)
#define UTIME_NOW_VALUE ((1 << 30) - 1)
#define UTSNAME_LENGTH 65
#define MODE_BITS 0777

enum member_format {
	AS_SIGNED,
	AS_UNSIGNED,
	AS_HEX,
	AS_POINTER,
	AS_NAMES, /* with its constants */
	AS_MODE,
	AS_LIMIT,
	AS_OPEN_FLAGS,
	AS_TIMESPEC, /* two integers of its size */
	AS_TIMEVAL,
	AS_MORE, /* the structure has other members */
};

/* clang-format off */
static const struct constant_set file_types = {
	S_IFMT, LIST(C(S_IFREG), C(S_IFDIR), C(S_IFLNK), C(S_IFCHR), C(S_IFBLK), C(S_IFIFO), C(S_IFSOCK)),
	LIST(C(S_ISUID), C(S_ISGID), C(S_ISVTX)) };
static const struct constant_set poll_events = FLAGS(
	C(POLLIN), C(POLLPRI), C(POLLOUT), C(POLLERR), C(POLLHUP), C(POLLNVAL), C(POLLRDNORM),
	C(POLLRDBAND), C(POLLWRNORM), C(POLLWRBAND), C(POLLRDHUP));
static const struct constant_set epoll_events = FLAGS(
	C(EPOLLIN), C(EPOLLPRI), C(EPOLLOUT), C(EPOLLERR), C(EPOLLHUP), C(EPOLLRDNORM),
	C(EPOLLRDBAND), C(EPOLLWRNORM), C(EPOLLWRBAND), C(EPOLLRDHUP), C(EPOLLEXCLUSIVE),
	C(EPOLLWAKEUP), C(EPOLLONESHOT), C(EPOLLET));
static const struct constant_set lock_types = CHOICE({ 0, "F_RDLCK" }, { 1, "F_WRLCK" }, { 2, "F_UNLCK" });
static const struct constant_set stack_flags = FLAGS(C(SS_ONSTACK), C(SS_DISABLE));
static const struct constant_set resolve_flags = FLAGS(
	{ 1, "RESOLVE_NO_XDEV" }, { 2, "RESOLVE_NO_MAGICLINKS" }, { 4, "RESOLVE_NO_SYMLINKS" },
	{ 8, "RESOLVE_BENEATH" }, { 16, "RESOLVE_IN_ROOT" }, { 32, "RESOLVE_CACHED" });
static const struct constant_set statx_attributes = FLAGS(
	{ 0x4, "STATX_ATTR_COMPRESSED" }, { 0x10, "STATX_ATTR_IMMUTABLE" },
	{ 0x20, "STATX_ATTR_APPEND" }, { 0x800, "STATX_ATTR_ENCRYPTED" },
	{ 0x2000, "STATX_ATTR_MOUNT_ROOT" });
static const struct constant_set file_systems = CHOICE(
	{ 0xef53, "EXT2_SUPER_MAGIC" }, { 0x58465342, "XFS_SUPER_MAGIC" },
	{ 0x9123683e, "BTRFS_SUPER_MAGIC" }, { 0x01021994, "TMPFS_MAGIC" },
	{ 0x858458f6, "RAMFS_MAGIC" }, { 0x794c7630, "OVERLAYFS_SUPER_MAGIC" },
	{ 0x6969, "NFS_SUPER_MAGIC" }, { 0x65735546, "FUSE_SUPER_MAGIC" },
	{ 0x9fa0, "PROC_SUPER_MAGIC" }, { 0x62656572, "SYSFS_MAGIC" },
	{ 0x63677270, "CGROUP2_SUPER_MAGIC" }, { 0x1cd1, "DEVPTS_SUPER_MAGIC" });
static const struct constant_set terminal_modes = FLAGS(
	{ 01, "ISIG" }, { 02, "ICANON" }, { 010, "ECHO" }, { 020, "ECHOE" }, { 040, "ECHOK" },
	{ 0100, "ECHONL" }, { 0200, "NOFLSH" }, { 0400, "TOSTOP" }, { 0100000, "IEXTEN" },
	{ 01000, "ECHOCTL" }, { 04000, "ECHOKE" });

#define MEMBERS(...) .members = (const struct member[]){ __VA_ARGS__, { 0 } }
/* At one place in every ABI; and a long, as the @index-th of a structure of longs. */
#define FIXED(name, offset, size, as, ...) \
	{ name, { offset, offset }, { size, size }, .format = AS_##as, __VA_ARGS__ }
#define WORD(name, index, format) { name, { 8 * (index), 4 * (index) }, { 8, 4 }, AS_##format, NULL }
#define MORE { "", { 0, 0 }, { 0, 0 }, AS_MORE, NULL }
#define KIND(kind) &constant_sets[VALUE_##kind]
/* clang-format on */

static s64 signed_at(const struct piece *piece, size_t offset, size_t size)
{
	int unused = 64 - 8 * (int)size;

	return (s64)(piece_integer(piece, offset, size) << unused) >> unused;
}

static void write_mode(struct value_writer *to, const char *name, u32 mode)
{
	write_word_begin(to, name);
	if (mode & ~MODE_BITS) {
		print_constants(to->out, &file_types, mode & ~MODE_BITS);
		out_char(to->out, '|');
	}
	out_char(to->out, '0');
	out_padded(to->out, mode & MODE_BITS, 8, 2, '0');
	write_word_end(to);
}

static void write_limit(struct value_writer *to, const char *name, u64 value, size_t size)
{
	if (value == (size == 8 ? UINT64_MAX : UINT32_MAX))
		write_word(to, name, size == 8 ? "RLIM64_INFINITY" : "RLIM_INFINITY");
	else if (!to->json && value > KIB && value % KIB == 0)
		write_word(to, name, "%llu*1024", value / KIB);
	else
		write_unsigned(to, name, value);
}

static void write_time(const struct decoding *decoding, const char *name, size_t offset,
		       size_t size, bool in_microseconds)
{
	s64 fraction = signed_at(&decoding->piece, offset + size, decoding->is_32_bit ? 4 : size);

	if (!in_microseconds && (fraction == UTIME_NOW_VALUE || fraction == UTIME_OMIT_VALUE)) {
		write_word(decoding->to, name,
			   fraction == UTIME_NOW_VALUE ? "UTIME_NOW" : "UTIME_OMIT");
		return;
	}
	write_open(decoding->to, name, '{');
	write_signed(decoding->to, "tv_sec", signed_at(&decoding->piece, offset, size));
	write_signed(decoding->to, in_microseconds ? "tv_usec" : "tv_nsec", fraction);
	write_close(decoding->to, '}');
}

static void write_member(const struct decoding *decoding, const struct member *member)
{
	size_t offset = member->offsets[decoding->is_32_bit],
	       size = member->sizes[decoding->is_32_bit];
	u64 value = piece_integer(&decoding->piece, offset, size);
	const char *name = *member->name ? member->name : NULL;
	struct value_writer *to = decoding->to;

	switch (member->format) {
	case AS_SIGNED:
		return write_signed(to, name, signed_at(&decoding->piece, offset, size));
	case AS_UNSIGNED:
		return write_unsigned(to, name, value);
	case AS_HEX:
		return write_word(to, name, "%#llx", value);
	case AS_POINTER:
		return write_pointer(to, name, value);
	case AS_NAMES:
		return write_constants(to, name, member->constants, (u32)value);
	case AS_MODE:
		return write_mode(to, name, (u32)value);
	case AS_LIMIT:
		return write_limit(to, name, value, size);
	case AS_OPEN_FLAGS:
		return write_constants(to, name,
				       has_arm_open_flags(decoding->call->abi) ? &arm64_open_flags
									       : KIND(OPEN_FLAGS),
				       (u32)value);
	case AS_TIMESPEC:
	case AS_TIMEVAL:
		return write_time(decoding, name, offset, size, member->format == AS_TIMEVAL);
	default:
		return write_more_members(to);
	}
}

/* Members without names make a list, as a pointer to a plain number does: [3]. */
static void decode_members(const struct decoding *decoding)
{
	const struct member *member = shapes[decoding->piece.head.shape].members;
	bool is_list = !*member->name;

	if (is_list && !member[1].name && member->format >= AS_TIMESPEC) {
		write_member(decoding, member);
		return;
	}
	write_open(decoding->to, NULL, is_list ? '[' : '{');
	for (; member->name; member++)
		write_member(decoding, member);
	write_close(decoding->to, is_list ? ']' : '}');
}

static void decode_string(const struct decoding *decoding)
{
	write_string(decoding->to, NULL, piece_text(&decoding->piece));
}

static void decode_data(const struct decoding *decoding)
{
	write_data(decoding->to, NULL, piece_text(&decoding->piece),
		   decoding->piece.head.shape == SHAPE_RANDOM);
}

static void close_list(const struct decoding *decoding)
{
	if (decoding->piece.head.flags & PIECE_CUT)
		write_cut(decoding->to);
	write_close(decoding->to, ']');
}

static void decode_ids(const struct decoding *decoding)
{
	write_open(decoding->to, NULL, '[');
	for (size_t at = 0; at + 4 <= decoding->piece.head.size; at += 4)
		write_unsigned(decoding->to, NULL, piece_integer(&decoding->piece, at, 4));
	close_list(decoding);
}

static void decode_stat(const struct decoding *decoding)
{
	static const struct {
		u8 mode, device, size;
	} layouts[SYSCALL_ABI_COUNT] = {
		[SYSCALL_ABI_X86_64] = { 24, 40, 48 },
		[SYSCALL_ABI_ARM64] = { 16, 32, 48 },
		[SYSCALL_ABI_I386] = { 16, 32, 44 },
		[SYSCALL_ABI_ARM] = { 16, 32, 48 },
	};
	const struct piece *piece = &decoding->piece;
	enum syscall_abi abi = decoding->call->abi;
	u32 mode = (u32)piece_integer(piece, layouts[abi].mode, 4);
	u64 device = piece_integer(piece, layouts[abi].device, 8);

	write_open(decoding->to, NULL, '{');
	write_mode(decoding->to, "st_mode", mode);
	if (S_ISCHR(mode) || S_ISBLK(mode))
		write_word(decoding->to, "st_rdev", "makedev(%#llx, %#llx)", device >> 8 & 0xfff,
			   (device & 0xff) | (device >> 12 & 0xfff00));
	else
		write_signed(decoding->to, "st_size", signed_at(piece, layouts[abi].size, 8));
	write_more_members(decoding->to);
	write_close(decoding->to, '}');
}

/* Only the names. */
static void decode_dirents(const struct decoding *decoding)
{
	const struct piece *piece = &decoding->piece;
	bool is_64 = ends_with(decoding->call->syscall->name, "64");
	size_t length_at = is_64 ? 16 : 2 * word_size(decoding), name_at = length_at + 2 + is_64;

	write_open(decoding->to, NULL, '[');
	for (size_t at = 0, length; (length = piece_integer(piece, at + length_at, 2)) > name_at &&
				    at + length <= piece->head.size;
	     at += length) {
		const char *name = (const char *)piece->data + at + name_at;

		write_string(
			decoding->to, NULL,
			(struct field_text){ name, .size = (u32)strnlen(name, length - name_at) });
	}
	close_list(decoding);
}

/* After the call, only those that are ready. */
static void decode_pollfds(const struct decoding *decoding)
{
	const struct piece *piece = &decoding->piece;
	bool is_output = piece->head.flags & PIECE_OUTPUT;

	write_open(decoding->to, NULL, '[');
	for (size_t at = 0; at + 8 <= piece->head.size; at += 8) {
		u32 events = (u32)piece_integer(piece, at + (is_output ? 6 : 4), 2);

		if (is_output && !events)
			continue;
		write_open(decoding->to, NULL, '{');
		write_signed(decoding->to, "fd", signed_at(piece, at, 4));
		if (signed_at(piece, at, 4) >= 0)
			write_constants(decoding->to, is_output ? "revents" : "events",
					&poll_events, events);
		write_close(decoding->to, '}');
	}
	close_list(decoding);
}

static void decode_bits(const struct decoding *decoding)
{
	const struct piece *piece = &decoding->piece;
	u32 count = piece->head.size * 8U, written = 0;

	if (piece->head.shape == SHAPE_FD_SET)
		count = MIN(count, (u32)decoding->call->registers[0]);
	write_open(decoding->to, NULL, '[');
	for (u32 bit = 0; bit < count; bit++) {
		if (!(piece->data[bit / 8] >> bit % 8 & 1))
			continue;
		if (written++ && !decoding->to->json)
			out_printf(decoding->to->out, " %u", bit);
		else
			write_unsigned(decoding->to, NULL, bit);
	}
	close_list(decoding);
}

/* Its data is the last eight bytes. */
static void write_epoll_event(const struct decoding *decoding, size_t at, size_t size)
{
	struct value_writer *to = decoding->to;

	write_open(to, NULL, '{');
	write_constants(to, "events", &epoll_events, (u32)piece_integer(&decoding->piece, at, 4));
	write_open(to, "data", '{');
	write_unsigned(to, "u32", piece_integer(&decoding->piece, at + size - 8, 4));
	write_unsigned(to, "u64", piece_integer(&decoding->piece, at + size - 8, 8));
	write_close(to, '}');
	write_close(to, '}');
}

static void decode_epoll_events(const struct decoding *decoding)
{
	size_t size = shape_size(SHAPE_EPOLL_EVENT, decoding->call->abi);

	if (decoding->piece.head.shape == SHAPE_EPOLL_EVENT) {
		write_epoll_event(decoding, 0, size);
		return;
	}
	write_open(decoding->to, NULL, '[');
	for (size_t at = 0; at + size <= decoding->piece.head.size; at += size)
		write_epoll_event(decoding, at, size);
	close_list(decoding);
}

static void decode_utsname(const struct decoding *decoding)
{
	static const char *const names[] = { "sysname", "nodename", "release" };

	write_open(decoding->to, NULL, '{');
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *text = (const char *)decoding->piece.data + i * UTSNAME_LENGTH;

		write_string(
			decoding->to, names[i],
			(struct field_text){ text, .size = (u32)strnlen(text, UTSNAME_LENGTH) });
	}
	write_more_members(decoding->to);
	write_close(decoding->to, '}');
}

/* Arm aligns what follows the two shorts to eight bytes. */
static void decode_flock(const struct decoding *decoding)
{
	const struct piece *piece = &decoding->piece;
	size_t size = piece->head.shape == SHAPE_FLOCK ? word_size(decoding) : 8;
	size_t start = decoding->call->abi == SYSCALL_ABI_I386 ? 4 : size;
	struct value_writer *to = decoding->to;

	write_open(to, NULL, '{');
	write_constants(to, "l_type", &lock_types, (u32)piece_integer(piece, 0, 2));
	write_constants(to, "l_whence", KIND(WHENCE), (u32)piece_integer(piece, 2, 2));
	write_signed(to, "l_start", signed_at(piece, start, size));
	write_signed(to, "l_len", signed_at(piece, start + size, size));
	if (piece->head.flags & PIECE_OUTPUT)
		write_signed(to, "l_pid", signed_at(piece, start + 2 * size, 4));
	write_close(to, '}');
}

/* clang-format off */
#define STRUCT(size_64, size_32) COPY_FIXED, { size_64, size_32 }, 0
#define ARRAY(size, most) COPY_BY_ARGUMENT, { size, size }, most
#define SPECIAL(method) COPY_##method, { 1, 1 }, 0

/* A structure's size ends with the last member that is shown. */
const struct shape shapes[SHAPE_COUNT] = {
	[SHAPE_STRING] = { COPY_STRING, { 1, 1 }, COPY_STRING_MAX, .decode = decode_string },
	[SHAPE_DATA] = { ARRAY(1, 0), .decode = decode_data },
	[SHAPE_RANDOM] = { ARRAY(1, 0), .decode = decode_data },
	[SHAPE_TEXT] = { ARRAY(1, COPY_STRING_MAX), .decode = decode_string },
	[SHAPE_ARGV] = { SPECIAL(STRINGS), .decode = decode_argv },
	[SHAPE_ENVIRONMENT] = { SPECIAL(LENGTH), .decode = decode_environment },
	[SHAPE_INT] = { STRUCT(4, 4), MEMBERS(FIXED("", 0, 4, SIGNED)) },
	[SHAPE_LENGTH] = { STRUCT(4, 4), MEMBERS(FIXED("", 0, 4, SIGNED)) },
	[SHAPE_OFFSET] = { STRUCT(8, 8), MEMBERS(FIXED("", 0, 8, SIGNED)) },
	[SHAPE_WORD] = { STRUCT(8, 4), MEMBERS(WORD("", 0, SIGNED)) },
	[SHAPE_ADDRESS] = { STRUCT(8, 4), MEMBERS(WORD("", 0, POINTER)) },
	[SHAPE_FD_PAIR] = { STRUCT(8, 8), MEMBERS(FIXED("", 0, 4, SIGNED), FIXED("", 4, 4, SIGNED)) },
	[SHAPE_IDS] = { ARRAY(4, 64), .decode = decode_ids },

	[SHAPE_TIMESPEC] = { STRUCT(16, 8), MEMBERS(WORD("", 0, TIMESPEC)) },
	[SHAPE_TIMESPEC64] = { STRUCT(16, 16), MEMBERS(FIXED("", 0, 8, TIMESPEC)) },
	[SHAPE_TIMEVAL] = { STRUCT(16, 8), MEMBERS(WORD("", 0, TIMEVAL)) },
	[SHAPE_TIMESPECS] = { STRUCT(32, 16), MEMBERS(WORD("", 0, TIMESPEC), WORD("", 2, TIMESPEC)) },
	[SHAPE_TIMESPECS64] = { STRUCT(32, 32),
		MEMBERS(FIXED("", 0, 8, TIMESPEC), FIXED("", 16, 8, TIMESPEC)) },
	[SHAPE_TIMEVALS] = { STRUCT(32, 16), MEMBERS(WORD("", 0, TIMEVAL), WORD("", 2, TIMEVAL)) },
	[SHAPE_ITIMERSPEC] = { STRUCT(32, 16),
		MEMBERS(WORD("it_interval", 0, TIMESPEC), WORD("it_value", 2, TIMESPEC)) },
	[SHAPE_ITIMERSPEC64] = { STRUCT(32, 32),
		MEMBERS(FIXED("it_interval", 0, 8, TIMESPEC), FIXED("it_value", 16, 8, TIMESPEC)) },
	[SHAPE_ITIMERVAL] = { STRUCT(32, 16),
		MEMBERS(WORD("it_interval", 0, TIMEVAL), WORD("it_value", 2, TIMEVAL)) },

	[SHAPE_STAT] = { STRUCT(56, 56), .decode = decode_stat },
	[SHAPE_STATX] = { STRUCT(48, 48), MEMBERS(
		FIXED("stx_mask", 0, 4, NAMES, KIND(STATX_MASK)),
		FIXED("stx_attributes", 8, 4, NAMES, &statx_attributes),
		FIXED("stx_mode", 28, 2, MODE), FIXED("stx_size", 40, 8, UNSIGNED), MORE) },
	[SHAPE_STATFS] = { STRUCT(56, 28), MEMBERS(
		FIXED("f_type", 0, 4, NAMES, &file_systems), WORD("f_bsize", 1, UNSIGNED),
		WORD("f_blocks", 2, UNSIGNED), WORD("f_bfree", 3, UNSIGNED),
		WORD("f_bavail", 4, UNSIGNED), WORD("f_files", 5, UNSIGNED),
		WORD("f_ffree", 6, UNSIGNED), MORE) },
	[SHAPE_DIRENTS] = { ARRAY(1, 256), .decode = decode_dirents },
	[SHAPE_FLOCK] = { STRUCT(28, 16), .decode = decode_flock },
	[SHAPE_FLOCK64] = { STRUCT(28, 24), .decode = decode_flock },
	[SHAPE_OPEN_HOW] = { STRUCT(24, 24), MEMBERS(
		FIXED("flags", 0, 4, OPEN_FLAGS), FIXED("mode", 8, 4, MODE),
		FIXED("resolve", 16, 4, NAMES, &resolve_flags)) },

	[SHAPE_POLLFDS] = { ARRAY(8, 64), .decode = decode_pollfds },
	[SHAPE_FD_SET] = { COPY_BITS, { 1, 1 }, 128, .decode = decode_bits },
	[SHAPE_EPOLL_EVENT] = { STRUCT(12, 12), .decode = decode_epoll_events },
	[SHAPE_EPOLL_EVENTS] = { ARRAY(12, 32), .decode = decode_epoll_events },

	[SHAPE_SOCKADDR] = { ARRAY(1, 128), .decode = decode_sockaddr },
	[SHAPE_SOCKET_OPTION] = { ARRAY(1, 32), .decode = decode_socket_option },
	[SHAPE_VECTORS] = { SPECIAL(VECTORS), .decode = decode_vectors },
	[SHAPE_MESSAGE] = { SPECIAL(MESSAGE), .decode = decode_message },
	[SHAPE_MESSAGES] = { SPECIAL(MESSAGES), .decode = decode_messages },

	[SHAPE_SIGSET] = { STRUCT(8, 8), .decode = decode_sigset },
	[SHAPE_SIGSET_AND_SIZE] = { COPY_INDIRECT, { 8, 8 }, 0, .decode = decode_sigset_and_size },
	[SHAPE_SAVED_MASK] = { COPY_FROM_STACK, { 8, 8 }, 0, .decode = decode_saved_mask },
	[SHAPE_SIGACTION] = { STRUCT(32, 20), .decode = decode_sigaction },
	[SHAPE_SIGINFO] = { STRUCT(48, 32), .decode = decode_siginfo },
	[SHAPE_SIGNAL_STACK] = { STRUCT(24, 12), MEMBERS(
		WORD("ss_sp", 0, POINTER), { "ss_flags", { 8, 4 }, { 4, 4 }, AS_NAMES, &stack_flags },
		WORD("ss_size", 2, UNSIGNED)) },
	[SHAPE_WAIT_STATUS] = { STRUCT(4, 4), .decode = decode_wait_status },
	[SHAPE_CLONE_ARGS] = { STRUCT(56, 56), MEMBERS(
		FIXED("flags", 0, 4, NAMES, KIND(CLONE_FLAGS)),
		FIXED("exit_signal", 32, 4, NAMES, KIND(SIGNAL)), FIXED("stack", 40, 8, POINTER),
		FIXED("stack_size", 48, 8, HEX), MORE) },
	[SHAPE_RLIMIT] = { STRUCT(16, 8), MEMBERS(WORD("rlim_cur", 0, LIMIT), WORD("rlim_max", 1, LIMIT)) },
	[SHAPE_RLIMIT64] = { STRUCT(16, 16),
		MEMBERS(FIXED("rlim_cur", 0, 8, LIMIT), FIXED("rlim_max", 8, 8, LIMIT)) },
	[SHAPE_RUSAGE] = { STRUCT(32, 16),
		MEMBERS(WORD("ru_utime", 0, TIMEVAL), WORD("ru_stime", 2, TIMEVAL), MORE) },
	[SHAPE_TIMES] = { STRUCT(32, 16), MEMBERS(
		WORD("tms_utime", 0, SIGNED), WORD("tms_stime", 1, SIGNED),
		WORD("tms_cutime", 2, SIGNED), WORD("tms_cstime", 3, SIGNED)) },
	[SHAPE_CPU_SET] = { ARRAY(1, 128), .decode = decode_bits },
	[SHAPE_UTSNAME] = { STRUCT(3 * UTSNAME_LENGTH, 3 * UTSNAME_LENGTH), .decode = decode_utsname },
	[SHAPE_SYSINFO] = { STRUCT(48, 24), MEMBERS(
		WORD("uptime", 0, SIGNED), WORD("totalram", 4, UNSIGNED), WORD("freeram", 5, UNSIGNED),
		MORE) },
	[SHAPE_WINSIZE] = { STRUCT(8, 8), MEMBERS(
		FIXED("ws_row", 0, 2, UNSIGNED), FIXED("ws_col", 2, 2, UNSIGNED),
		FIXED("ws_xpixel", 4, 2, UNSIGNED), FIXED("ws_ypixel", 6, 2, UNSIGNED)) },
	[SHAPE_TERMIOS] = { STRUCT(16, 16), MEMBERS(
		FIXED("c_iflag", 0, 4, HEX), FIXED("c_oflag", 4, 4, HEX), FIXED("c_cflag", 8, 4, HEX),
		FIXED("c_lflag", 12, 4, NAMES, &terminal_modes), MORE) },
};
/* clang-format on */

u32 shape_size(enum shape_id shape, enum syscall_abi abi)
{
	bool is_arm = abi == SYSCALL_ABI_ARM64 || abi == SYSCALL_ABI_ARM;

	/* x86 packs these. */
	if (is_arm && (shape == SHAPE_EPOLL_EVENT || shape == SHAPE_EPOLL_EVENTS))
		return 16;
	return shapes[shape].sizes[abi_is_32_bit(abi) && !(is_arm && shape == SHAPE_FLOCK64)];
}

static void write_piece(const struct call_entry *call, const struct piece *piece,
			struct value_writer *to)
{
	const struct shape *shape = &shapes[piece->head.shape];
	const struct decoding decoding = { to, call, *piece, call_is_32_bit(call) };

	if (piece_is_readable(piece) &&
	    (shape->method != COPY_FIXED ||
	     piece->head.size >= shape_size(piece->head.shape, call->abi))) {
		(shape->decode ?: decode_members)(&decoding);
	} else if (to->json) {
		write_word(to, NULL, FIELD_UNREADABLE_MARK);
	} else {
		write_word(to, NULL, "%#llx " FIELD_UNREADABLE_MARK,
			   call_argument_value(call, piece->head.argument));
	}
}

/* Whether both are worth showing. A received message shows by itself what has changed. */
static bool differ(const struct piece *before, const struct piece *after)
{
	return before->head.shape != SHAPE_MESSAGE &&
	       (before->head.size != after->head.size ||
		memcmp(before->data, after->data, before->head.size));
}

bool shape_write(const struct call_entry *call, int argument, struct value_writer *to)
{
	struct piece before, after;
	bool is_input = piece_of_argument(call, argument, false, &before);
	bool is_output = piece_of_argument(call, argument, true, &after);

	if (!is_input || !is_output || !differ(&before, &after)) {
		if (is_input || is_output)
			write_piece(call, is_output ? &after : &before, to);
		return is_input || is_output;
	}
	if (!to->json && before.head.shape == SHAPE_LENGTH && piece_is_readable(&before)) {
		write_word(to, NULL, "[%lld => %lld]", signed_at(&before, 0, 4),
			   signed_at(&after, 0, 4));
		return true;
	}
	write_piece(call, &before, to);
	if (!to->json) {
		out_str(to->out, " => ");
		to->follows_value = false;
		write_piece(call, &after, to);
	}
	return true;
}

void shape_write_change(const struct call_entry *call, int argument, const char *name,
			struct outbuf *out)
{
	struct piece before, after;

	if (!piece_of_argument(call, argument, true, &after) ||
	    !piece_of_argument(call, argument, false, &before) || !differ(&before, &after))
		return;
	json_suffixed_key(out, name, "_out");
	write_piece(call, &after, &(struct value_writer){ .out = out, .json = true });
}
