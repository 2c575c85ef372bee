/* Finds syscalls by name and by number. */
#include <stdio.h>

#include "table.h"
#include "tpprof/base/intern.h"
#include "tpprof/base/map.h"

/* All numbers but those of Arm's private calls are below this, so they can index an array. */
#define DIRECT_NUMBERS 512
/* A program can try any number it likes: those beyond this many share one name. */
#define SYNTHESIZED_MAX 4096

struct synthesized_syscall {
	struct syscall syscall;
	u32 index;
};

struct syscall_catalog {
	const struct syscall *direct[2][DIRECT_NUMBERS]; /* native, then compat */
	struct map high_numbers[2];                      /* likewise */
	struct map unknown_numbers;
	struct intern_table synthesized_names;
	VEC(struct synthesized_syscall *) synthesized; /* by the id of its name */
};

static const struct {
	const char *call, *tracepoint;
} renamed[] = {
	{ "stat", "newstat" },   { "lstat", "newlstat" },      { "fstat", "newfstat" },
	{ "uname", "newuname" }, { "sendfile", "sendfile64" }, { "umount2", "umount" },
};

const struct descriptor_call descriptor_calls[] = {
	{ "close", EFFECT_CLOSE, .is_essential = true },
	{ "close_range", EFFECT_CLOSE_RANGE, .is_essential = true },
	{ "dup", EFFECT_DUPLICATE, .is_essential = false },
	{ "dup2", EFFECT_REPLACE, .is_essential = true },
	{ "dup3", EFFECT_REPLACE, .is_essential = true },
	{ "fcntl", EFFECT_FCNTL, .is_essential = false },
	{ "fcntl64", EFFECT_FCNTL, .is_essential = false },
	{ "ioctl", EFFECT_NONE, .needs_copies = true }, /* for FIOCLEX */
	{ "unshare", EFFECT_UNSHARE, .is_essential = false },
	{ "io_uring_enter", EFFECT_SUBMIT, .is_essential = false },
	{ "connect", EFFECT_CONNECT, .is_essential = false },
	{ "bind", EFFECT_BIND, .needs_copies = true },
	{ "listen", EFFECT_LISTEN, .needs_copies = true },
	{ "getsockname", EFFECT_TELL_ADDRESS, .needs_copies = true },
	{ "socketcall", EFFECT_NONE, .needs_copies = true },
	{ "pipe", EFFECT_MAKE_PAIR, .needs_copies = true },
	{ "pipe2", EFFECT_MAKE_PAIR, .needs_copies = true },
	{ "socketpair", EFFECT_MAKE_PAIR, .needs_copies = true },
	{ "chdir", EFFECT_CHANGE_DIRECTORY, .needs_copies = true },
	{ "fchdir", EFFECT_CHANGE_DIRECTORY, .needs_copies = true },
	{ "getcwd", EFFECT_TELL_DIRECTORY, .needs_copies = true },
	{ "chroot", EFFECT_LOSE_DIRECTORY, .needs_copies = true },
	{ "pivot_root", EFFECT_LOSE_DIRECTORY, .needs_copies = true },
	{ "setns", EFFECT_LOSE_DIRECTORY, .needs_copies = true },
	{ 0 },
};

#if defined(__x86_64__)
#define THIS_ARCH "x86_64"
#elif defined(__i386__)
#define THIS_ARCH "i686"
#elif defined(__aarch64__)
#define THIS_ARCH "aarch64"
#elif defined(__arm__)
#define THIS_ARCH "arm"
#else
#define THIS_ARCH "other"
#endif

enum syscall_abi syscall_abi_of(const char *arch, bool compat)
{
	if (!arch)
		arch = THIS_ARCH;
	if (!strcmp(arch, "x86_64") || !strcmp(arch, "amd64"))
		return compat ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64;
	if (arch[0] == 'i' && ends_with(arch, "86"))
		return SYSCALL_ABI_I386;
	if (starts_with(arch, "aarch64") || !strcmp(arch, "arm64"))
		return compat ? SYSCALL_ABI_ARM : SYSCALL_ABI_ARM64;
	if (starts_with(arch, "arm"))
		return SYSCALL_ABI_ARM;
	return SYSCALL_ABI_UNKNOWN;
}

int syscall_argument_index(const struct syscall *syscall, enum syscall_abi abi, const char *name)
{
	const struct syscall_argument *signature = syscall_signature(syscall, abi);

	for (int i = 0; i < SYSCALL_ARGS_MAX && signature[i].name; i++)
		if (!strcmp(signature[i].name, name))
			return i;
	return -1;
}

int syscall_first_argument(const struct syscall *syscall, enum value_kind kind)
{
	for (int i = 0; i < SYSCALL_ARGS_MAX; i++)
		if (syscall->arguments[i].kind == kind)
			return i;
	return -1;
}

bool value_is_signed(enum value_kind kind)
{
	return kind == VALUE_INT || kind == VALUE_LONG || kind == VALUE_OFFSET ||
	       kind == VALUE_FD || kind == VALUE_DIRFD;
}

u64 syscall_value(enum value_kind kind, u64 value, bool is_32_bit)
{
	switch ((int)kind) {
	case VALUE_INT:
	case VALUE_FD:
	case VALUE_DIRFD:
		return (u64)(s32)value;
	case VALUE_LONG:
		return is_32_bit ? (u64)(s32)value : value;
	case VALUE_NONE:
	case VALUE_ULONG:
	case VALUE_OFFSET:
	case VALUE_HEX:
	case VALUE_POINTER:
	case VALUE_PATH:
	case VALUE_STRING:
	case VALUE_DATA:
	case VALUE_FCNTL_ARGUMENT:
		return is_32_bit ? (u32)value : value;
	default:
		return (u32)value;
	}
}

const struct syscall *syscall_at(size_t index)
{
	return index < syscall_table_size ? &syscall_table[index] : NULL;
}

static int compare_name(const void *name, const void *syscall)
{
	return strcmp(name, ((const struct syscall *)syscall)->name);
}

const struct syscall *syscall_named(const char *name)
{
	return bsearch(name, syscall_table, syscall_table_size, sizeof(*syscall_table),
		       compare_name);
}

const struct syscall *syscall_numbered(enum syscall_abi abi, s64 number)
{
	for (size_t i = 0; number >= 0 && i < syscall_table_size; i++)
		if (syscall_table[i].numbers[abi] == number)
			return &syscall_table[i];
	return NULL;
}

int syscall_number(enum syscall_abi abi, const char *name)
{
	const struct syscall *syscall = syscall_named(name);
	const char *digits = skip_prefix(name, "syscall_");

	if (syscall)
		return syscall->numbers[abi];
	if (!digits || !*digits || strlen(digits) > 9 || digits[strspn(digits, "0123456789")])
		return -1;
	return (int)strtol(digits, NULL, 10);
}

const char *syscall_name_of_tracepoint(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(renamed[i].tracepoint, name))
			return renamed[i].call;
	return name;
}

const char *syscall_tracepoint_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(renamed[i].call, name))
			return renamed[i].tracepoint;
	return name;
}

struct syscall_catalog *syscall_catalog_new(const char *arch)
{
	struct syscall_catalog *catalog = mem_new(struct syscall_catalog);

	for (int compat = 0; compat < 2; compat++) {
		enum syscall_abi abi = syscall_abi_of(arch, compat);

		for (size_t i = 0; i < syscall_table_size; i++) {
			int number = syscall_table[i].numbers[abi];

			if (number >= 0 && number < DIRECT_NUMBERS)
				catalog->direct[compat][number] = &syscall_table[i];
			else if (number >= 0)
				map_insert(&catalog->high_numbers[compat], (u64)number)->pointer =
					(void *)&syscall_table[i];
		}
	}
	return catalog;
}

void syscall_catalog_free(struct syscall_catalog *catalog)
{
	if (!catalog)
		return;
	vec_for_each(synthesized, &catalog->synthesized)
		free(*synthesized);
	vec_release(&catalog->synthesized);
	intern_release(&catalog->synthesized_names);
	map_release(&catalog->high_numbers[false]);
	map_release(&catalog->high_numbers[true]);
	map_release(&catalog->unknown_numbers);
	free(catalog);
}

static struct syscall *synthesize(struct syscall_catalog *catalog, const char *name)
{
	u32 id = intern(&catalog->synthesized_names, name, strlen(name));

	if (id == catalog->synthesized.count) {
		struct synthesized_syscall synthesized = {
			.syscall.name = intern_data(&catalog->synthesized_names, id),
			.syscall.result = VALUE_LONG,
			.syscall.numbers = { -1, -1, -1, -1, -1 },
			.syscall.arguments = { ARGUMENTS_UNKNOWN },
			.index = (u32)syscall_table_size + id,
		};

		vec_push(&catalog->synthesized, mem_dup(&synthesized, sizeof(synthesized)));
	}
	return &catalog->synthesized.items[id]->syscall;
}

const struct syscall *syscall_by_number(struct syscall_catalog *catalog, bool compat, s64 number)
{
	struct syscall *syscall;
	char name[32];

	if (likely((u64)number < DIRECT_NUMBERS && catalog->direct[compat][number]))
		return catalog->direct[compat][number];
	syscall = map_get(&catalog->high_numbers[compat], (u64)number)
			  ?: map_get(&catalog->unknown_numbers, (u64)number);
	if (syscall)
		return syscall;
	if (catalog->unknown_numbers.count == SYNTHESIZED_MAX)
		return synthesize(catalog, "syscall_other");
	snprintf(name, sizeof(name), "syscall_%lld", number);
	syscall = synthesize(catalog, name);
	map_insert(&catalog->unknown_numbers, (u64)number)->pointer = syscall;
	return syscall;
}

const struct syscall *syscall_by_name(struct syscall_catalog *catalog, const char *name)
{
	const struct syscall *syscall = syscall_named(syscall_name_of_tracepoint(name));

	return syscall ? syscall : synthesize(catalog, name);
}

u32 syscall_index(const struct syscall *syscall)
{
	size_t index = ((uintptr_t)syscall - (uintptr_t)syscall_table) / sizeof(*syscall);

	if (likely(index < syscall_table_size))
		return (u32)index;
	return container_of(syscall, struct synthesized_syscall, syscall)->index;
}
