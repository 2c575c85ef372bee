/* What the parts of this module share while they work out which tracepoints to define. */
#pragma once

#include "tpprof/abi/probes.h"
#include "tpprof/base/map.h"
#include "tpprof/disasm/disasm.h"
#include "tpprof/probe/probes.h"
#include "tpprof/symbol/functions.h"

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_X86_64
#endif

/* A program or a library. The kernel is given its descriptor, so its path does not matter. */
struct probe_file {
	int fd;
	dev_t device;
	ino_t inode;
	struct binary *binary;
	Dwarf_CFI *frames;    /* or NULL */
	struct map exits;     /* the addresses that have an exit probe */
	struct map functions; /* by address: the index of its definition, plus 1 */
	struct byte_view {
		void *data;
		size_t size;
	} mapping; /* lets the kernel check the instructions before the target maps them */
};

struct file_list {
	struct probe_file **items;
	size_t count, capacity;
};

/* One event of -e, split at its colons. */
struct request {
	const char *text;
	u32 index;          /* in the list of events */
	const char *prefix; /* FUNC_PREFIX and so on */
	char *binary;       /* or NULL */
	char *pattern;
};

/* A tracepoint to define. */
struct definition {
	char *name;
	u32 request;
	enum probe_role role;
	bool in_kernel;
	bool needs_no_stack;
	bool is_optional; /* it matched a glob, so the job can do without it */
	struct words sites;
	char *return_site; /* of a kernel function */
};

struct exit_site {
	u64 address;
	enum exit_kind kind;
};

/* Where to probe one function. */
struct function_sites {
	u64 entry;                /* at or just after its start */
	bool loops, calls_itself; /* as in enum function_trait */
	VEC(struct exit_site) exits;
	VEC(struct instruction) stores; /* those that store a word */
	VEC(u64) jumps_to;              /* the other code whose exits are among those */
};

struct user_function {
	struct probe_file *file;
	u64 address;
	u32 definition;
	bool is_go, is_copy;
	bool is_untyped;      /* its arguments are read by position */
	bool is_only_entered; /* its exits do not matter */
	struct function_sites sites;
};

struct placing {
	struct kernel *kernel;
	const struct probe_options *options;
	struct notices *notices;
	struct binaries *binaries;
	struct disassembler *disassembler;

	struct file_list files;               /* owns them all */
	struct file_list programs, libraries; /* of the target */
	bool programs_listed, libraries_listed;

	VEC(struct definition) definitions;
	VEC(struct user_function) functions;
	struct words user_exits, kernel_exits; /* the sites of the two shared tracepoints */
};

/* The definition of that name, which is added if it is new. Adding moves the others. */
struct definition *definition_named(struct placing *placing, const struct request *request,
				    const char *name, enum probe_role role);
/* "PATH:OFFSET" as tracefs takes it, for the caller to free. */
char *file_place(const struct probe_file *file, u64 address);
MUST_CHECK struct error *refuse_too_many(const struct request *request, size_t count);

/* files.c */
const struct file_list *target_programs(struct placing *placing);
const struct file_list *target_libraries(struct placing *placing);
/* Appends the program or library that the user calls @name, and the libraries that it needs. */
MUST_CHECK struct error *find_with_libraries(struct placing *placing, const char *name,
					     struct file_list *list);
/* Calls @search for the request's binary; or else for the programs, and then for the libraries. */
MUST_CHECK struct error *search_files(struct placing *placing, const struct request *request,
				      bool (*search)(void *context, struct probe_file *file),
				      void *context);
/* "'ls' or its libraries", for the caller to free. */
char *describe_searched(struct placing *placing, const struct request *request);
void probe_files_release(struct placing *placing);

/* sites.c. Call the first before the others. */
MUST_CHECK struct error *open_disassembler(struct placing *placing);
MUST_CHECK struct error *find_sites(struct placing *placing, struct user_function *function,
				    bool with_exits);
/* Appends the functions that the ifunc at @address chooses from. */
void find_implementations(struct placing *placing, struct probe_file *file, u64 address,
			  struct map *found);
void sites_release(struct function_sites *sites);

/* fields.c: each appends fields to a site. */
void add_entry_fields(struct outbuf *site, const struct user_function *function,
		      const struct signature *signature, u32 traits);
void add_untyped_arguments(struct outbuf *site, bool is_go);
void add_store_fields(struct outbuf *site, const struct instruction *store);
void add_exit_fields(struct outbuf *site, bool is_go, enum exit_kind kind);
void add_kernel_fields(struct outbuf *entry, struct outbuf *exit, u32 number);

/* Each kind of probe adds its definitions, or only lists the names that match. */
MUST_CHECK struct error *add_user_functions(struct placing *placing, const struct request *request);
/* @function has its file, its address and its flags. An alias of an earlier one adds nothing. */
MUST_CHECK struct error *add_function(struct placing *placing, const struct request *request,
				      const char *name, struct user_function function,
				      bool is_quiet);
MUST_CHECK struct error *add_heap_functions(struct placing *placing, const struct request *request);
/* Once all are known: writes their sites, which depend on each other. */
void finish_user_functions(struct placing *placing);
MUST_CHECK struct error *list_user_functions(struct placing *placing, const struct request *request,
					     struct words *names);
MUST_CHECK struct error *add_kernel_functions(struct placing *placing,
					      const struct request *request);
MUST_CHECK struct error *list_kernel_functions(struct placing *placing,
					       const struct request *request, struct words *names);
MUST_CHECK struct error *add_static_probes(struct placing *placing, const struct request *request);
MUST_CHECK struct error *list_static_probes(struct placing *placing, const struct request *request,
					    struct words *names);

static inline bool is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}
