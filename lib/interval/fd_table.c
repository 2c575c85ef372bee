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
	map_for_each(slot, &from->lasting)
		map_insert(&table->lasting, slot->key);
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

void fd_table_rename(struct fd_table *table, u32 fd, const char *name)
{
	char *copy = table->is_blind ? NULL : mem_strdup(name);

	free(map_get(&table->names, fd));
	if (copy)
		map_insert(&table->names, fd)->pointer = copy;
	else
		map_remove(&table->names, fd);
}

void fd_table_set_lasting(struct fd_table *table, u32 fd, bool outlasts_exec)
{
	if (outlasts_exec && map_find(&table->names, fd))
		map_insert(&table->lasting, fd);
	else
		map_remove(&table->lasting, fd);
}

void fd_table_open(struct fd_table *table, u32 fd, const char *name, bool outlasts_exec)
{
	fd_table_rename(table, fd, name);
	fd_table_set_lasting(table, fd, outlasts_exec);
}

void fd_table_close(struct fd_table *table, u32 fd)
{
	fd_table_open(table, fd, NULL, false);
}

/* Removes the keys from @first to @last, and frees their pointers. */
static void remove_range(struct map *map, u32 first, u32 last)
{
	struct map kept = { 0 };

	map_for_each(slot, map) {
		if (slot->key < first || slot->key > last)
			map_insert(&kept, slot->key)->pointer = slot->pointer;
		else
			free(slot->pointer);
	}
	map_release(map);
	*map = kept;
}

void fd_table_forget(struct fd_table *table, u32 first, u32 last)
{
	remove_range(&table->names, first, last);
	remove_range(&table->lasting, first, last);
}

void fd_table_mark_close_on_exec(struct fd_table *table, u32 first, u32 last)
{
	remove_range(&table->lasting, first, last);
}

/* Hardly any program closes the standard three on exec, so those are trusted in any case. */
void fd_table_exec(struct fd_table *table, bool sees_flags)
{
	struct map kept = { 0 };

	if (!sees_flags && !table->awaits_exec)
		fd_table_mark_close_on_exec(table, STDERR_FILENO + 1, UINT32_MAX);
	map_for_each(slot, &table->names) {
		if (map_find(&table->lasting, slot->key))
			map_insert(&kept, slot->key)->pointer = slot->pointer;
		else
			free(slot->pointer);
	}
	map_release(&table->names);
	table->names = kept;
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
