/* The kinds of thing that a pointer of a syscall can refer to, and how each is decoded. */
#pragma once

#include "value_writer.h"

/* The numbers are part of the recording format: add at the end. */
enum shape_id {
	SHAPE_STRING,
	SHAPE_DATA,   /* what the program reads or writes: only as much as the user asks for */
	SHAPE_RANDOM, /* the same, in hexadecimal */
	SHAPE_TEXT,   /* a name of known length */
	SHAPE_ARGV,
	SHAPE_ENVIRONMENT,
	SHAPE_INT,
	SHAPE_LENGTH, /* of a socket address or an option */
	SHAPE_OFFSET,
	SHAPE_WORD,
	SHAPE_ADDRESS,
	SHAPE_FD_PAIR,
	SHAPE_IDS,
	SHAPE_TIMESPEC,
	SHAPE_TIMESPEC64,
	SHAPE_TIMEVAL,
	SHAPE_TIMESPECS,
	SHAPE_TIMESPECS64,
	SHAPE_TIMEVALS,
	SHAPE_ITIMERSPEC,
	SHAPE_ITIMERSPEC64,
	SHAPE_ITIMERVAL,
	SHAPE_STAT,
	SHAPE_STATX,
	SHAPE_STATFS,
	SHAPE_DIRENTS,
	SHAPE_FLOCK,
	SHAPE_FLOCK64,
	SHAPE_OPEN_HOW,
	SHAPE_POLLFDS,
	SHAPE_FD_SET,
	SHAPE_EPOLL_EVENT,
	SHAPE_EPOLL_EVENTS,
	SHAPE_SOCKADDR,
	SHAPE_SOCKET_OPTION,
	SHAPE_VECTORS,
	SHAPE_MESSAGE,
	SHAPE_MESSAGES,
	SHAPE_SIGSET,
	SHAPE_SIGSET_AND_SIZE,
	SHAPE_SIGACTION,
	SHAPE_SIGINFO,
	SHAPE_SIGNAL_STACK,
	SHAPE_WAIT_STATUS,
	SHAPE_CLONE_ARGS,
	SHAPE_RLIMIT,
	SHAPE_RLIMIT64,
	SHAPE_RUSAGE,
	SHAPE_TIMES,
	SHAPE_CPU_SET,
	SHAPE_UTSNAME,
	SHAPE_SYSINFO,
	SHAPE_WINSIZE,
	SHAPE_TERMIOS,
	SHAPE_SAVED_MASK,
	SHAPE_COUNT,
};

/* One argument of one call, being decoded. */
struct decoding {
	struct value_writer *to;
	const struct call_entry *call;
	struct piece piece; /* readable, and as long as its shape's size */
	bool is_32_bit;
};

/* One member of a structure. The pairs are for 64-bit, then 32-bit tasks. */
struct member {
	const char *name;
	u16 offsets[2];
	u8 sizes[2];
	u8 format; /* enum member_format, in shapes.c */
	const struct constant_set *constants;
};

struct shape {
	u8 method;    /* enum copy_method, unless the table of pointers gives a count */
	u16 sizes[2]; /* of it, or of one item */
	u16 limit;    /* in items, where there can be many */
	const struct member *members;
	void (*decode)(const struct decoding *decoding); /* if @members are not enough */
};

extern const struct shape shapes[SHAPE_COUNT];

u32 shape_size(enum shape_id shape, enum syscall_abi abi);
/* Writes what @argument points to. Returns false, and writes nothing, if there is no copy. */
bool shape_write(const struct call_entry *call, int argument, struct value_writer *to);
/* JSON only: adds NAME_out, for an argument that the call has both read and written. */
void shape_write_change(const struct call_entry *call, int argument, const char *name,
			struct outbuf *out);
/* The same argument as a string, if it is a path, a name or data. */
bool copied_string(const struct call_entry *call, int argument, struct field_text *string);

/* pieces.c: the first piece of what @argument points to, before or after the call. */
bool piece_of_argument(const struct call_entry *call, int argument, bool output,
		       struct piece *piece);
/* A call reports the whole length of an address or an option, even where it had less room. */
u16 length_that_fitted(const struct call_entry *call, const struct piece *piece);
/* An unsigned integer of the piece, or 0 beyond its end. */
u64 piece_integer(const struct piece *piece, size_t offset, size_t size);

static inline size_t word_size(const struct decoding *decoding)
{
	return decoding->is_32_bit ? 4 : 8;
}

/* Another piece of the same argument, from the same moment. */
static inline bool find_part(const struct decoding *decoding, enum piece_role role, u32 item,
			     struct piece *part)
{
	const struct piece_header *head = &decoding->piece.head;

	return piece_find(
		decoding->call->copies,
		(struct piece_key){ head->argument, role, (u16)item, head->flags & PIECE_OUTPUT },
		part);
}

/* shapes_socket.c */
void decode_sockaddr(const struct decoding *decoding);
void decode_socket_option(const struct decoding *decoding);
void decode_vectors(const struct decoding *decoding);
void decode_message(const struct decoding *decoding);
void decode_messages(const struct decoding *decoding);

/* shapes_process.c */
void decode_argv(const struct decoding *decoding);
void decode_environment(const struct decoding *decoding);
void decode_sigset(const struct decoding *decoding);
void decode_sigset_and_size(const struct decoding *decoding);
void decode_saved_mask(const struct decoding *decoding);
void decode_sigaction(const struct decoding *decoding);
void decode_siginfo(const struct decoding *decoding);
void decode_wait_status(const struct decoding *decoding);
