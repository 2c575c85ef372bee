/* The arguments and results of syscalls as a person would write them. All of it is escaped. */
#pragma once

#include "tpprof/syscall/syscalls.h"
#include "tpprof/tracepoint/format.h"

/* One call, as it entered the kernel. */
struct call_entry {
	const struct syscall *syscall;
	enum syscall_abi abi;
	bool compat;
	const u64 *registers; /* SYSCALL_ARGS_MAX of them */
	/* Its own enter event, which may hold strings; or NULL. */
	const struct format *format;
	struct byte_span raw;
	/* A string for each argument, in a row: what a descriptor refers to, or "". May be NULL. */
	const char *descriptor_names;
	struct byte_span copies; /* under --args: the pieces of copies.h */
};

static inline bool call_is_32_bit(const struct call_entry *call)
{
	return call->compat || abi_is_32_bit(call->abi);
}

/* Argument @index of its signature, as syscall_value() gives it, from one register or two. */
u64 call_argument_value(const struct call_entry *call, int index);
/* The string that argument @index points to. False if neither --args nor the event has it. */
bool call_string(const struct call_entry *call, int index, struct field_text *string);
/* Whether a path that is not NULL can be shown only as a pointer. */
bool call_lacks_path(const struct call_entry *call);

/* Whether its flags ask for a new descriptor that closes on exec. */
bool call_sets_close_on_exec(const struct call_entry *call);

/* Argument @index, if it is shown by name, as "O_RDONLY" is. Otherwise writes nothing. */
void call_print_constant(const struct call_entry *call, int index, struct outbuf *out);
/* AT_FDCWD, "/etc/passwd", O_RDONLY|O_CLOEXEC */
void call_print_arguments(const struct call_entry *call, struct outbuf *out);
/*
 * {"dfd": "AT_FDCWD", "flags": "O_RDONLY"}: numbers as numbers, the rest as the text above. A
 * descriptor that has a name adds NAME_path, and a string that was cut adds "NAME_cut": true.
 */
void call_print_arguments_json(const struct call_entry *call, struct outbuf *out);
/* "3", "0x7f0000001000" or "-1 ENOENT (No such file or directory)". */
void call_print_result(const struct call_entry *call, s64 result, struct outbuf *out);
