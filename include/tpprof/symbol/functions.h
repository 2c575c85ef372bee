/*
 * A binary's functions by name, with their code and their parameters: the reverse of naming an
 * address. Addresses here are those of the ELF file's own tables, not offsets.
 */
#pragma once

#include "tpprof/base/cursor.h"
#include "tpprof/symbol/elf.h"

/* The ELF file that is open as @fd, which stays the caller's. It is known as @path. */
MUST_CHECK struct error *binaries_open_file(struct binaries *binaries, int fd, const char *path,
					    struct binary **binary);

struct function_symbol {
	const char *name;        /* as in struct symbol */
	const char *linker_name; /* still mangled, and with any suffix such as ".cold" */
	u64 address;
};

/* Each symbol of code, aliases included. */
void binary_visit_functions(struct binary *binary,
			    void (*visit)(void *context, const struct function_symbol *symbol),
			    void *context);
/* Whether the function at @address only chooses, at start-up, which other one will run. */
bool binary_is_ifunc(struct binary *binary, u64 address);
/* The bounds of the function that holds @address, by its symbol or else by its unwind table. */
bool binary_function_bounds(struct binary *binary, u64 address, u64 *start, u64 *end);
/* The bytes from @address to the end of its segment, and their @offset in the file; or none. */
struct cursor binary_bytes_at(struct binary *binary, u64 address, u64 *offset);
/* The address of a function or a variable in the file's symbol tables, or 0. */
u64 binary_find_object(struct binary *binary, const char *name);

enum scalar_kind {
	SCALAR_NONE, /* void, or anything that is not passed in one integer register */
	SCALAR_SIGNED,
	SCALAR_UNSIGNED,
	SCALAR_ADDRESS,
};

struct scalar {
	enum scalar_kind kind;
	u8 size;
};

#define PARAMETERS_MAX 8

struct parameter {
	const char *name; /* or NULL */
	struct scalar type;
	u8 dwarf_register; /* that holds it when the function starts */
};

struct signature {
	struct parameter parameters[PARAMETERS_MAX]; /* those that can be read from a register */
	u32 count;
	struct scalar result;
	bool is_also_inlined;
};

/*
 * Of the function that starts at @address. False without debug information. A compiler's copy of a
 * function may take its arguments in any way, so for that @follows_abi is false.
 */
bool binary_signature(struct binary *binary, u64 address, bool follows_abi,
		      struct signature *signature);
/* Whether the debug information has an inlined function of that name. */
bool binary_has_inlined(struct binary *binary, const char *name);
