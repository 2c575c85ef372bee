/* The names of the descriptors in one of the kernel's tables, which several threads may share. */
#pragma once

#include "tpprof/base/map.h"

struct fd_table {
	u32 users;
	struct map names;          /* by descriptor */
	struct map lasting;        /* the descriptors that are known to stay open at an exec */
	char *directory;           /* the working directory of its users, or NULL */
	bool has_many_directories; /* they do not all share one */
	bool awaits_exec;          /* it lists what a command will have once it starts */
	bool is_blind;   /* something that is not traced can change it, so it keeps no names */
	bool is_unusual; /* it is not simply shared by all threads of one process */
};

/* With one user. @from may be NULL, for an empty one. */
struct fd_table *fd_table_copy(const struct fd_table *from);
/* Frees it with its last user. */
void fd_table_leave(struct fd_table *table);

/* These two take a @name that may be NULL, and may be one of the table's own. */
void fd_table_open(struct fd_table *table, u32 fd, const char *name, bool outlasts_exec);
void fd_table_rename(struct fd_table *table, u32 fd, const char *name);
void fd_table_close(struct fd_table *table, u32 fd);
void fd_table_forget(struct fd_table *table, u32 first, u32 last);
void fd_table_set_lasting(struct fd_table *table, u32 fd, bool outlasts_exec);
void fd_table_mark_close_on_exec(struct fd_table *table, u32 first, u32 last);
/* Without @sees_flags, a descriptor may have been marked to close on exec by a call not seen. */
void fd_table_exec(struct fd_table *table, bool sees_flags);
/* @path may be NULL, for unknown. */
void fd_table_set_directory(struct fd_table *table, const char *path);
