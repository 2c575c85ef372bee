/* The names of the descriptors in one of the kernel's tables, which several threads may share. */
#pragma once

#include "tpprof/base/map.h"

struct fd_table {
	u32 users;
	struct map names;          /* by descriptor */
	char *directory;           /* the working directory of its users, or NULL */
	bool has_many_directories; /* they do not all share one */
	u8 close_on_exec;          /* a bit for each of the standard three */
	bool awaits_exec;          /* it lists what a command will have once it starts */
	bool is_blind;   /* something that is not traced can change it, so it keeps no names */
	bool is_unusual; /* it is not simply shared by all threads of one process */
};

/* With one user. @from may be NULL, for an empty one. */
struct fd_table *fd_table_copy(const struct fd_table *from);
/* Frees it with its last user. */
void fd_table_leave(struct fd_table *table);

/* @name may be NULL, and may be one of the table's own. */
void fd_table_set(struct fd_table *table, u32 fd, const char *name, bool close_on_exec);
void fd_table_forget(struct fd_table *table, u32 first, u32 last);
void fd_table_mark_close_on_exec(struct fd_table *table, u32 first, u32 last);
void fd_table_exec(struct fd_table *table);
/* @path may be NULL, for unknown. */
void fd_table_set_directory(struct fd_table *table, const char *path);
