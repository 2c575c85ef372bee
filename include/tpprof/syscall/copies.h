/*
 * What lies behind the pointers of syscalls, for --args. One table, in pointers.c, says which
 * arguments point to what. It becomes the plans that the BPF program follows, and from which a
 * reader knows which copies a call should have. Each copied piece names its shape, and a second
 * table, in shapes.c, decodes it.
 */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/abi/sample.h"
#include "tpprof/base/map.h"
#include "tpprof/bpf/copies.h"
#include "tpprof/syscall/decode.h"

/* The event that carries the copies. Its attr.config1 has the most bytes of data a buffer. */
#define COPIES_EVENT "syscall-arguments"
#define COPY_DATA_DEFAULT 32

bool event_has_copies(const struct event_desc *event);

/* Ready when zeroed. */
struct copy_plans {
	struct map by_key; /* of struct copy_plan */
};

/* Adds the plans of @syscall, if it has any, for tasks of the native or the @compat ABI. */
void copy_plans_add(struct copy_plans *plans, const struct syscall *syscall, enum syscall_abi abi,
		    bool compat, u32 data_limit);
void copy_plans_release(struct copy_plans *plans);
/* The plan that the BPF program follows for this call, or NULL. */
const struct copy_plan *copy_plan_of(const struct copy_plans *plans, const struct call_entry *call);
/* Whether it has anything to copy at one of @times, which are of enum copy_time. */
bool copy_plan_applies(const struct copy_plan *plan, const struct call_entry *call, u8 times);
/* The call that socketcall makes for @number, or NULL. */
const struct syscall *socketcall_target(u64 number);

/* Splits a sample of that event. False if it is malformed. */
bool copy_decode(struct byte_span raw, struct copy_header *header, struct byte_span *pieces);

/*
 * Appends a COPY_AT_ATTACH sample of @event, just before the BLOCKED record that has the thread and
 * the time of @id. @header needs only its call and its check.
 */
void copy_encode_blocked(struct outbuf *out, const struct event_desc *event, struct sample_id id,
			 struct copy_header header, struct byte_span pieces);

struct piece {
	struct piece_header head;
	const u8 *data;
};

struct piece_key {
	u8 argument, role;
	u16 item;
	bool output;
};

/* Where a piece was read twice, this gives the first that was readable. */
bool piece_find(struct byte_span pieces, struct piece_key key, struct piece *piece);

static inline bool piece_is_readable(const struct piece *piece)
{
	return !(piece->head.flags & PIECE_UNREADABLE);
}

/* The socket address that a call passes, or with @output gets back. False if it has none. */
bool call_socket_address(const struct call_entry *call, bool output, struct byte_span *address);
/* The two descriptors that pipe or socketpair made. False for any other call. */
bool call_descriptor_pair(const struct call_entry *call, u32 fds[2]);

/* "SIGTERM" or "SIGRT_2". */
void signal_print_name(int signal, struct outbuf *out);
/* A siginfo in its 64-bit layout: {si_signo=SIGUSR1, si_code=SI_USER, ...}, or a JSON object. */
void siginfo_print(struct byte_span info, bool json, struct outbuf *out);
