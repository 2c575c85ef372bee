/* Works out what the registers of a call mean, where that depends on the ABI or on each other. */
#include "argument.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>

#include "shapes.h"
#include "tpprof/syscall/tracepoints.h"

#define CREATES_A_FILE (O_CREAT | 020000000) /* the latter is O_TMPFILE's own bit */

static const struct syscall_argument backwards_clone[SYSCALL_ARGS_MAX] = {
	{ "clone_flags", VALUE_CLONE_FLAGS }, { "newsp", VALUE_POINTER },
	{ "parent_tidptr", VALUE_POINTER },   { "tls", VALUE_HEX },
	{ "child_tidptr", VALUE_POINTER },
};

static const struct syscall_argument in_memory[SYSCALL_ARGS_MAX] = { { "arg", VALUE_POINTER } };

/* Where an ABI's call takes other arguments than x86-64's of the same name. */
static const struct {
	enum syscall_abi abi;
	const char *name;
	const struct syscall_argument *arguments;
} variants[] = {
	{ SYSCALL_ABI_I386, "clone", backwards_clone },
	{ SYSCALL_ABI_ARM64, "clone", backwards_clone },
	{ SYSCALL_ABI_ARM, "clone", backwards_clone },
	{ SYSCALL_ABI_I386, "mmap", in_memory },
	{ SYSCALL_ABI_I386, "select", in_memory },
};

const struct syscall_argument *syscall_signature(const struct syscall *syscall,
						 enum syscall_abi abi)
{
	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		if (variants[i].abi == abi && !strcmp(variants[i].name, syscall->name))
			return variants[i].arguments;
	return syscall->arguments;
}

/* Reads an argument from the register at *@next, and steps past it. */
static u64 take_value(const struct call_entry *call, enum value_kind kind, int *next)
{
	bool is_32_bit = call_is_32_bit(call), is_split = is_32_bit && kind == VALUE_OFFSET;
	u64 value = 0;

	/* Arm begins a pair of registers at an even one. */
	if (is_split && call->abi == SYSCALL_ABI_ARM)
		*next += *next % 2;
	if (*next < SYSCALL_ARGS_MAX)
		value = syscall_value(kind, call->registers[(*next)++], is_32_bit);
	if (is_split && *next < SYSCALL_ARGS_MAX)
		value |= call->registers[(*next)++] << 32;
	return value;
}

u64 call_argument_value(const struct call_entry *call, int index)
{
	const struct syscall_argument *signature = syscall_signature(call->syscall, call->abi);
	u64 value = 0;

	for (int i = 0, next = 0; i <= index; i++)
		value = take_value(call, signature[i].kind, &next);
	return value;
}

static const struct constant_set *constants_of(const struct call_entry *call, int kind)
{
	const struct constant_set *set = &constant_sets[kind];

	if (kind == VALUE_OPEN_FLAGS && has_arm_open_flags(call->abi))
		return &arm64_open_flags;
	return set->choices || set->flags ? set : NULL;
}

static const struct constant_set *options_at_level(u64 level)
{
	switch (level) {
	case SOL_SOCKET:
		return &socket_options;
	case IPPROTO_IP:
		return &ip_options;
	case IPPROTO_IPV6:
		return &ipv6_options;
	case IPPROTO_TCP:
		return &tcp_options;
	default:
		return NULL;
	}
}

static void settle_fcntl_argument(const struct call_entry *call, struct argument *argument,
				  u64 command)
{
	switch (command) {
	case F_GETFD:
	case F_GETFL:
	case F_GETOWN:
	case F_GETPIPE_SZ:
	case F_GET_SEALS:
		argument->kind = VALUE_NONE;
		break;
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
	case F_SETPIPE_SZ:
		argument->kind = VALUE_UINT;
		argument->value = (u32)argument->value;
		break;
	case F_SETFD:
		argument->constants = &descriptor_flags;
		break;
	case F_SETFL:
		argument->constants = constants_of(call, VALUE_OPEN_FLAGS);
		break;
	default:
		argument->kind = VALUE_HEX;
	}
}

/* Each of these kinds follows the argument that it depends on. */
static void settle(const struct call_entry *call, struct argument *argument,
		   const struct argument_list *before)
{
	u64 first = before->items[0].value, previous = before->items[before->count - 1].value;

	switch (argument->kind) {
	case VALUE_CREATE_MODE:
		argument->kind = previous & CREATES_A_FILE ? VALUE_MODE : VALUE_NONE;
		break;
	case VALUE_FCNTL_ARGUMENT:
		settle_fcntl_argument(call, argument, previous);
		break;
	case VALUE_SOCKET_OPTION:
		argument->kind = VALUE_UINT;
		argument->constants = options_at_level(previous);
		break;
	case VALUE_PROTOCOL:
		argument->kind = VALUE_UINT;
		if (first != AF_INET && first != AF_INET6)
			argument->constants = first == AF_NETLINK ? &netlink_protocols : NULL;
		break;
	default:
		break;
	}
}

static int futex_argument_count(u64 operation)
{
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_UNLOCK_PI:
	case FUTEX_TRYLOCK_PI:
		return 2;
	case FUTEX_WAKE:
		return 3;
	case FUTEX_WAIT:
	case FUTEX_LOCK_PI:
		return 4;
	default:
		return SYSCALL_ARGS_MAX;
	}
}

void call_arguments(const struct call_entry *call, struct argument_list *list)
{
	const struct syscall_argument *signature = syscall_signature(call->syscall, call->abi);
	int used = SYSCALL_ARGS_MAX;

	list->count = 0;
	for (int i = 0, next = 0; next < used && signature[i].name; i++) {
		struct argument argument = { signature[i].name, i, .kind = signature[i].kind };

		argument.value = take_value(call, argument.kind, &next);
		argument.constants = constants_of(call, argument.kind);
		if (list->count)
			settle(call, &argument, list);
		if (argument.kind == VALUE_FUTEX_OP)
			used = futex_argument_count(argument.value);
		if (argument.kind != VALUE_NONE)
			list->items[list->count++] = argument;
	}
}

const struct constant_set *call_result_flags(const struct call_entry *call)
{
	if (!call->registers || call->syscall->arguments[1].kind != VALUE_FCNTL)
		return NULL;
	if ((int)call->registers[1] == F_GETFL)
		return constants_of(call, VALUE_OPEN_FLAGS);
	return (int)call->registers[1] == F_GETFD ? &descriptor_flags : NULL;
}

bool call_string(const struct call_entry *call, int index, struct field_text *string)
{
	const struct field *fields;

	if (call->copies.size && copied_string(call, index, string))
		return true;
	if (!call->format || (u32)index >= format_syscall_arguments(call->format, &fields) ||
	    !fields[index].copy)
		return false;
	*string = field_string(fields[index].copy, call->raw);
	return true;
}

bool call_sets_close_on_exec(const struct call_entry *call)
{
	for (int i = 0; i < SYSCALL_ARGS_MAX; i++) {
		int kind = call->syscall->arguments[i].kind;

		if ((kind == VALUE_OPEN_FLAGS || kind == VALUE_FD_FLAGS ||
		     kind == VALUE_SOCKET_TYPE || kind == VALUE_SOCKET_FLAGS) &&
		    call->registers[i] & O_CLOEXEC)
			return true;
	}
	return false;
}

bool call_lacks_path(const struct call_entry *call)
{
	struct field_text path;

	if (!(call->syscall->classes & CLASS_FILE))
		return false;
	for (int i = 0; i < SYSCALL_ARGS_MAX; i++)
		if (call->syscall->arguments[i].kind == VALUE_PATH && call->registers[i] &&
		    !call_string(call, i, &path))
			return true;
	return false;
}
