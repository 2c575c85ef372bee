/* Follows descriptors through open, dup, close, fork and exec. */
#include "tpprof/syscall/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "table.h"

#define CLOSE_RANGE_ON_EXEC 4

enum effect {
	EFFECT_NONE,
	EFFECT_CLOSE,
	EFFECT_CLOSE_RANGE,
	EFFECT_DUPLICATE,
	EFFECT_FCNTL,
};

static const struct {
	const char *name;
	enum effect effect;
} effects[] = {
	{ "close", EFFECT_CLOSE },    { "close_range", EFFECT_CLOSE_RANGE },
	{ "dup", EFFECT_DUPLICATE },  { "dup2", EFFECT_DUPLICATE },
	{ "dup3", EFFECT_DUPLICATE }, { "fcntl", EFFECT_FCNTL },
	{ "fcntl64", EFFECT_FCNTL },
};

static const char *const closing_calls[] = { "close", "close_range", "dup2", "dup3" };
static const char *const opening_calls[] = { "open", "openat", "fcntl" };

struct fd_table {
	struct map names; /* by descriptor */
	bool awaits_exec; /* it lists what a command will have once it starts */
};

struct descriptors {
	bool followed;
	struct map tables;  /* by pid */
	struct map effects; /* by the address of the syscall */
	struct outbuf draft;
};

static bool event_shows(const struct event_desc *event, const char *name)
{
	const char *own = skip_prefix(event->name, "syscalls:sys_enter_");
	struct words names = { 0 };
	bool found;

	if (event->filter || event->role != ROLE_PLAIN)
		return false;
	if (strcmp(event->name, "raw_syscalls:sys_enter") != 0)
		return own && !strcmp(own, name);
	if (!event->syscalls)
		return true;
	words_split(&names, event->syscalls, ",");
	found = words_contain(&names, name);
	words_release(&names);
	return found;
}

static bool shows_every_close(const struct metadata *metadata)
{
	for (size_t i = 0; i < ARRAY_SIZE(closing_calls); i++) {
		bool shown =
			syscall_number(syscall_abi_of(metadata->arch, false), closing_calls[i]) < 0;

		vec_for_each(event, &metadata->events)
			shown = shown || event_shows(*event, closing_calls[i]);
		if (!shown)
			return false;
	}
	return true;
}

struct descriptors *descriptors_new(const struct metadata *metadata)
{
	struct descriptors *descriptors = mem_new(struct descriptors);

	descriptors->followed = shows_every_close(metadata);
	for (size_t i = 0; i < ARRAY_SIZE(effects); i++)
		map_insert(&descriptors->effects, (uintptr_t)syscall_named(effects[i].name))
			->number = effects[i].effect;
	return descriptors;
}

static void table_free(struct fd_table *table)
{
	if (!table)
		return;
	map_for_each(slot, &table->names)
		free(slot->pointer);
	map_release(&table->names);
	free(table);
}

static void forget_everything(struct descriptors *descriptors)
{
	map_for_each(slot, &descriptors->tables)
		table_free(slot->pointer);
	map_release(&descriptors->tables);
}

void descriptors_free(struct descriptors *descriptors)
{
	if (!descriptors)
		return;
	forget_everything(descriptors);
	map_release(&descriptors->effects);
	out_release(&descriptors->draft);
	free(descriptors);
}

static bool selects_a_descriptor(const struct syscall_selection *selection)
{
	const struct syscall *syscall;

	for (size_t i = 0; (syscall = syscall_at(i)); i++)
		for (int j = 0; j < SYSCALL_ARGS_MAX; j++)
			if (syscall->arguments[j].kind == VALUE_FD &&
			    syscall_selected(selection, syscall->name))
				return true;
	return false;
}

void descriptors_widen_selection(struct syscall_selection *selection)
{
	if (!selects_a_descriptor(selection))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(closing_calls); i++)
		syscall_selection_include(selection, closing_calls[i]);
	for (size_t i = 0; i < ARRAY_SIZE(opening_calls); i++)
		syscall_selection_include(selection, opening_calls[i]);
}

static struct fd_table *find_table(const struct descriptors *descriptors, s32 pid)
{
	return map_get(&descriptors->tables, (u32)pid);
}

static struct fd_table *table_of(struct descriptors *descriptors, s32 pid)
{
	struct map_slot *slot = map_insert(&descriptors->tables, (u32)pid);

	if (!slot->pointer)
		slot->pointer = mem_new(struct fd_table);
	return slot->pointer;
}

/* @name may be NULL, and may be one of the table's own. */
static void set_name(struct fd_table *table, u32 fd, const char *name)
{
	char *copy = mem_strdup(name);

	free(map_get(&table->names, fd));
	if (copy)
		map_insert(&table->names, fd)->pointer = copy;
	else
		map_remove(&table->names, fd);
}

static void forget_range(struct fd_table *table, u32 first, u32 last)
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

static void forget_process(struct descriptors *descriptors, s32 pid)
{
	table_free(find_table(descriptors, pid));
	map_remove(&descriptors->tables, (u32)pid);
}

static void inherit(struct descriptors *descriptors, s32 child, s32 parent)
{
	const struct fd_table *from = find_table(descriptors, parent);

	forget_process(descriptors, child);
	if (!from)
		return;
	map_for_each(slot, &from->names)
		set_name(table_of(descriptors, child), (u32)slot->key, slot->pointer);
}

/* Which descriptors close on exec is not always seen, so only the standard three are trusted. */
static void survive_exec(struct fd_table *table)
{
	if (!table)
		return;
	if (!table->awaits_exec)
		forget_range(table, STDERR_FILENO + 1, UINT32_MAX);
	table->awaits_exec = false;
}

void descriptors_on_record(struct descriptors *descriptors, const struct record *record)
{
	struct open_file_record file;
	struct comm_record comm;
	struct task_record task;

	if (!descriptors->followed)
		return;
	switch (record->type) {
	case RECORD_OPEN_FILE:
		if (open_file_decode(record, &file)) {
			set_name(table_of(descriptors, file.pid), (u32)file.fd, file.path);
			table_of(descriptors, file.pid)->awaits_exec = true;
		}
		break;
	case PERF_RECORD_FORK:
		if (task_decode(record, &task) && !task.existing && task.pid != task.parent_pid)
			inherit(descriptors, task.pid, task.parent_pid);
		break;
	case PERF_RECORD_COMM:
		if (comm_decode(record, &comm) && comm.exec)
			survive_exec(find_table(descriptors, comm.pid));
		break;
	case PERF_RECORD_EXIT:
		if (task_decode(record, &task) && task.tid == task.pid)
			forget_process(descriptors, task.pid);
		break;
	case RECORD_GAP:
	case PERF_RECORD_LOST:
		forget_everything(descriptors);
		break;
	default:
		break;
	}
}

static enum effect effect_of(const struct descriptors *descriptors, const struct syscall *syscall)
{
	const struct map_slot *slot = map_find(&descriptors->effects, (uintptr_t)syscall);

	return slot ? (enum effect)slot->number : EFFECT_NONE;
}

void descriptors_on_start(struct descriptors *descriptors, s32 pid, const struct call_entry *call)
{
	enum effect effect = effect_of(descriptors, call->syscall);
	struct fd_table *table = find_table(descriptors, pid);
	const u64 *registers = call->registers;

	if (!table)
		return;
	table->awaits_exec = false;
	if (effect == EFFECT_CLOSE)
		set_name(table, (u32)registers[0], NULL);
	else if (effect == EFFECT_CLOSE_RANGE && !(registers[2] & CLOSE_RANGE_ON_EXEC))
		forget_range(table, (u32)registers[0], (u32)registers[1]);
}

/* Argument @index is the path, and the one before it may be the directory that it starts from. */
static const char *opened_path(struct descriptors *descriptors, s32 pid,
			       const struct call_entry *call, int index)
{
	bool has_directory = index && call->syscall->arguments[index - 1].kind == VALUE_DIRFD;
	int directory = has_directory ? (int)call->registers[index - 1] : AT_FDCWD;
	struct outbuf *draft = &descriptors->draft;
	struct field_text path;

	if (!call_string(call, index, &path) || path.unreadable)
		return NULL;
	draft->size = 0;
	if (directory != AT_FDCWD && !(path.size && path.text[0] == '/')) {
		out_str(draft, descriptors_name(descriptors, pid, directory) ?: "?");
		out_str(draft, ends_with(out_cstr(draft), "/") ? "" : "/");
	}
	out_bytes(draft, path.text, path.size);
	out_str(draft, path.cut ? FIELD_CUT_MARK : "");
	return draft->size < PATH_MAX ? out_cstr(draft) : NULL;
}

/* What has no path is named after the call that made it. */
static const char *new_name(struct descriptors *descriptors, s32 pid, const struct call_entry *call)
{
	const struct syscall *syscall = call->syscall;
	struct outbuf *draft = &descriptors->draft;

	for (int i = 0; i < SYSCALL_ARGS_MAX; i++)
		if (syscall->arguments[i].kind == VALUE_PATH)
			return opened_path(descriptors, pid, call, i);
	draft->size = 0;
	out_char(draft, '[');
	out_str(draft, syscall->classes & CLASS_NETWORK ? "socket" : syscall->name);
	out_char(draft, ']');
	return out_cstr(draft);
}

void descriptors_on_result(struct descriptors *descriptors, s32 pid, const struct call_entry *call,
			   s64 result)
{
	enum effect effect = effect_of(descriptors, call->syscall);
	int command = (int)call->registers[1];
	const char *name;

	if (!descriptors->followed || result < 0)
		return;
	if (effect == EFFECT_DUPLICATE ||
	    (effect == EFFECT_FCNTL && (command == F_DUPFD || command == F_DUPFD_CLOEXEC)))
		name = descriptors_name(descriptors, pid, (int)call->registers[0]);
	else if (call->syscall->result == VALUE_FD)
		name = new_name(descriptors, pid, call);
	else
		return;
	set_name(table_of(descriptors, pid), (u32)result, name);
}

const char *descriptors_name(const struct descriptors *descriptors, s32 pid, int fd)
{
	const struct fd_table *table = find_table(descriptors, pid);

	return table ? map_get(&table->names, (u32)fd) : NULL;
}
