/* The fields of entries and exits, as tracefs is told to fetch them. abi/probes.h explains them. */
#include <ctype.h>

#include "placing.h"

#define UNTYPED_ARGUMENTS 6
#define FIELD_NAME_MAX 32
#define NO_TYPES (TRAIT_UNTYPED | TRAIT_RESULT_SIGNED | sizeof(u64))

#ifdef __aarch64__
#define RETURN_ADDRESS "%x30"
#define RESULT "%x0"
#define FIRST_ARGUMENT "%x0"
#define GOROUTINE "%x28"
#else
#define RETURN_ADDRESS "+0(%sp)"
#define RESULT "%ax"
#define FIRST_ARGUMENT "%di"
#define GOROUTINE "%r14"
#endif

/* By its number in DWARF. */
static void add_register(struct outbuf *site, u8 number)
{
	static const char *const x86[] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };

	if (NATIVE_MACHINE == EM_AARCH64)
		out_printf(site, "%%x%u", number);
	else if (number < ARRAY_SIZE(x86))
		out_printf(site, "%%%s", x86[number]);
	else
		out_printf(site, "%%r%u", number);
}

void add_untyped_arguments(struct outbuf *site, bool is_go)
{
	static const u8 x86[2][UNTYPED_ARGUMENTS] = { { 5, 4, 1, 2, 8, 9 }, { 0, 3, 2, 5, 4, 8 } };

	for (u8 i = 0; i < UNTYPED_ARGUMENTS; i++) {
		out_printf(site, " arg%u=", i);
		add_register(site, NATIVE_MACHINE == EM_AARCH64 ? i : x86[is_go][i]);
		out_str(site, ":x64");
	}
}

/* A goroutine's descriptor starts with the bottom and the top of its stack. */
static void add_frame(struct outbuf *site, bool is_go)
{
	out_printf(site, " " FIELD_FRAME "=%%sp:x64 " FIELD_BASE "=%s:x64 " FIELD_TASK "=%s:x64",
		   is_go ? "+8(" GOROUTINE ")" : "\\0", is_go ? GOROUTINE : "\\0");
}

/* One that tracefs takes, that is not taken, and that does not look like another's position. */
static bool is_usable_name(const struct signature *signature, u32 index)
{
	const char *name = signature->parameters[index].name;

	if (!name || !*name || strlen(name) > FIELD_NAME_MAX || starts_with(name, "__") ||
	    starts_with(name, "common_") || (starts_with(name, "arg") && isdigit((u8)name[3])))
		return false;
	for (const char *at = name; *at; at++)
		if (*at != '_' && !(at == name ? isalpha((u8)*at) : isalnum((u8)*at)))
			return false;
	for (u32 i = 0; i < index; i++)
		if (!strcmp(signature->parameters[i].name ?: "", name))
			return false;
	return true;
}

static u32 traits_of(const struct signature *signature)
{
	u32 traits = signature->result.size;

	traits |= signature->result.kind == SCALAR_SIGNED ? TRAIT_RESULT_SIGNED : 0;
	traits |= signature->result.kind == SCALAR_ADDRESS ? TRAIT_RESULT_ADDRESS : 0;
	for (u32 i = 0; i < signature->count; i++)
		if (signature->parameters[i].type.kind == SCALAR_ADDRESS)
			traits |= (u32)TRAIT_ARGUMENT_ADDRESS << i;
	return traits;
}

void add_entry_fields(struct outbuf *site, const struct user_function *function,
		      const struct signature *signature, u32 traits)
{
	static const char letters[] = {
		[SCALAR_SIGNED] = 's', [SCALAR_UNSIGNED] = 'u', [SCALAR_ADDRESS] = 'x'
	};

	add_frame(site, function->is_go);
	out_printf(site, " " FIELD_CALLER "=%s:x64 " FIELD_TRAITS "=\\%u:x32", RETURN_ADDRESS,
		   traits | (signature ? traits_of(signature) : (u32)NO_TYPES));
	if (!signature)
		add_untyped_arguments(site, function->is_go);
	for (u32 i = 0; signature && i < signature->count; i++) {
		const struct parameter *parameter = &signature->parameters[i];

		if (is_usable_name(signature, i))
			out_printf(site, " %s=", parameter->name);
		else
			out_printf(site, " arg%u=", i);
		add_register(site, parameter->dwarf_register);
		out_printf(site, ":%c%d", letters[parameter->type.kind], parameter->type.size * 8);
	}
}

void add_exit_fields(struct outbuf *site, bool is_go, enum exit_kind kind)
{
	add_frame(site, is_go);
	out_printf(site, " " FIELD_RESULT "=%s:x64 " FIELD_EXIT "=\\%d:u32",
		   kind == EXIT_COPY ? FIRST_ARGUMENT : RESULT, kind);
}

void add_store_fields(struct outbuf *site, const struct instruction *store)
{
	out_str(site, " arg0=");
	add_register(site, store->store_base);
	out_str(site, ":x64 arg1=");
	add_register(site, store->stored_register);
	out_str(site, ":x64");
}

void add_kernel_fields(struct outbuf *entry, struct outbuf *exit, u32 number)
{
	AUTO_FREE char *frame = mem_printf(
		" " FIELD_FRAME "=\\%u:x64 " FIELD_BASE "=\\0:x64 " FIELD_TASK "=\\0:x64", number);

	out_printf(entry, "%s " FIELD_CALLER "=\\0:x64 " FIELD_TRAITS "=\\%u:x32", frame,
		   TRAIT_KERNEL | (u32)NO_TYPES);
	add_untyped_arguments(entry, false);
	out_printf(exit, "%s " FIELD_RESULT "=$retval:x64 " FIELD_EXIT "=\\%d:u32", frame,
		   EXIT_KERNEL);
}
