/* A table of descriptors and their names. */
#include "lib/interval/fd_table.h"

#include <unistd.h>

#include "tpprof/base/mem.h"

struct fd_table *fd_table_copy(const struct fd_table *from)
{
	struct fd_table *table = mem_new(struct fd_table);

	table->users = 1;
	if (!from)
		return table;
	table->directory = mem_strdup(from->directory);
	table->close_on_exec = from->close_on_exec;
	map_for_each(slot, &from->names)
		map_insert(&table->names, slot->key)->pointer = mem_strdup(slot->pointer);
	return table;
}

void fd_table_leave(struct fd_table *table)
{
	if (!table || --table->users)
		return;
	fd_table_forget(table, 0, UINT32_MAX);
	free(table->directory);
	free(table);
}

void fd_table_set(struct fd_table *table, u32 fd, const char *name, bool close_on_exec)
{
	char *copy = table->is_blind ? NULL : mem_strdup(name);

	free(map_get(&table->names, fd));
	if (copy)
		map_insert(&table->names, fd)->pointer = copy;
	else
		map_remove(&table->names, fd);
	if (fd <= STDERR_FILENO)
		table->close_on_exec = (table->close_on_exec & ~(1 << fd)) | close_on_exec << fd;
}

void fd_table_forget(struct fd_table *table, u32 first, u32 last)
{
	struct map kept = { 0 };

	map_for_each(slot, &table->names) {
		if (slot->key < first || slot->key > last)
			map_insert(&kept, slot->key)->pointer = slot->pointer;
		else
			free(slot->pointer);
	}
	map_release(&table->names);
	table->names = kept;
}

void fd_table_mark_close_on_exec(struct fd_table *table, u32 first, u32 last)
{
	for (u32 fd = first; fd <= MIN(last, STDERR_FILENO); fd++)
		table->close_on_exec |= 1 << fd;
}

/* Which descriptors close on exec is not always seen, so only the standard three are trusted. */
void fd_table_exec(struct fd_table *table)
{
	if (!table->awaits_exec)
		fd_table_forget(table, STDERR_FILENO + 1, UINT32_MAX);
	for (u32 fd = 0; fd <= STDERR_FILENO; fd++)
		if (table->close_on_exec & 1 << fd)
			fd_table_set(table, fd, NULL, false);
	table->awaits_exec = false;
}

void fd_table_set_directory(struct fd_table *table, const char *path)
{
	bool is_known = path && *path == '/' && !table->is_blind && !table->is_unusual &&
			!table->has_many_directories;
	char *copy = is_known ? mem_strdup(path) : NULL;

	free(table->directory);
	table->directory = copy;
}
