/* Names for the numbers that syscalls take. */
#pragma once

#include "table.h"

struct constant {
	u32 value;
	const char *name;
};

/*
 * The bits under @choice_mask are one of @choices; the others are any of @flags. Both lists end in
 * an entry without a name, and either may be NULL.
 */
struct constant_set {
	u32 choice_mask;
	const struct constant *choices, *flags;
};

#define ALL_BITS UINT32_MAX

/* clang-format off */
#define C(name) { (u32)(name), #name }
#define LIST(...) (const struct constant[]){ __VA_ARGS__, { 0 } }
#define CHOICE(...) { ALL_BITS, LIST(__VA_ARGS__), NULL }
#define FLAGS(...) { 0, NULL, LIST(__VA_ARGS__) }
/* clang-format on */

/* For kinds whose names depend on nothing else. Empty for the rest. */
extern const struct constant_set constant_sets[VALUE_KIND_COUNT];

extern const struct constant_set arm64_open_flags, descriptor_flags, netlink_protocols;
extern const struct constant_set socket_options, ip_options, ipv6_options, tcp_options;

static inline bool has_arm_open_flags(enum syscall_abi abi)
{
	return abi == SYSCALL_ABI_ARM64 || abi == SYSCALL_ABI_ARM;
}
