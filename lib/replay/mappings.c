/* Applies mmap records to address spaces, and finds the binary behind an address. */
#include "lib/replay/internal.h"
#include "tpprof/symbol/binary.h"

struct kernel_map {
	struct space *modules;
	struct mapping image; /* takes any address outside the modules */
};

struct kernel_map *kernel_map_new(void)
{
	return mem_new(struct kernel_map);
}

void kernel_map_free(struct kernel_map *map)
{
	space_drop(map->modules);
	free(map);
}

static const struct mapping *kernel_map_find(const struct kernel_map *map, u64 address)
{
	return space_find(map->modules, address) ?: map->image.binary ? &map->image : NULL;
}

const char *kernel_map_name(const struct kernel_map *map, u64 address, u64 *offset)
{
	const struct mapping *mapping = kernel_map_find(map, address);
	struct symbol symbol;

	if (!mapping || !binary_symbol(mapping->binary, address - mapping->bias, &symbol))
		return NULL;
	*offset = address - mapping->bias - symbol.start;
	return symbol.name;
}

static void index_listed_ids(struct mappings *mappings, const struct metadata *metadata)
{
	/* A pipe adds to the list as it goes. */
	for (; mappings->listed_count < metadata->build_ids.count; mappings->listed_count++) {
		const struct listed_build_id *listed =
			&metadata->build_ids.items[mappings->listed_count];
		u32 index = intern(&mappings->listed_paths, listed->path, strlen(listed->path));

		if (index == mappings->listed_ids.count)
			vec_push(&mappings->listed_ids, listed->id);
	}
}

static void add_listed_id(struct replay *replay, struct binary_id *id, const char *path)
{
	struct mappings *mappings = &replay->mappings;
	bool in_kernel = id->kind == BINARY_KERNEL || id->kind == BINARY_MODULE;
	u32 index;

	/* Carried names are filed under the mmap record's identity, so that must stay. */
	if (id->build_id.size || (replay->metadata->format_version && !in_kernel))
		return;
	if (id->kind == BINARY_KERNEL)
		path = KERNEL_NAME;
	index_listed_ids(mappings, replay->metadata);
	index = intern_find(&mappings->listed_paths, path, strlen(path));
	if (index != INTERN_NONE)
		id->build_id = mappings->listed_ids.items[index];
}

static struct mapping mapping_of(struct replay *replay, const struct mmap_record *mmap)
{
	struct mapping mapping = { .start = mmap->start };
	struct binary_id id;

	if (__builtin_add_overflow(mmap->start, mmap->length, &mapping.end))
		mapping.end = UINT64_MAX;
	mapping.bias = binary_id_from_mmap(mmap, &id);
	add_listed_id(replay, &id, mmap->path);
	mapping.binary = binaries_get(replay->setup.binaries, &id);
	return mapping;
}

void mappings_reach(struct replay *replay, const struct mmap_record *mmap)
{
	struct mapping mapping;

	if (!mmap->executable || mmap->kernel)
		return;
	mapping = mapping_of(replay, mmap);
	binary_reach(mapping.binary, mmap->pid, mapping.start, mapping.end);
}

static void map_into_kernel(struct replay *replay, struct mapping mapping)
{
	struct mappings *mappings = &replay->mappings;

	if (binary_identity(mapping.binary)->kind == BINARY_KERNEL)
		mappings->kernel->image = mapping;
	else if (mapping.start < mapping.end)
		space_map(&mappings->kernel->modules, mapping, ++mappings->version);
	replay_forget_stacks(replay);
}

void mappings_apply(struct replay *replay, const struct record *record,
		    const struct mmap_record *mmap)
{
	struct process *process;
	struct mapping mapping;

	if (!mmap->executable ||
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_GUEST_KERNEL)
		return;
	mapping = mapping_of(replay, mmap);
	if (mmap->kernel) {
		out_bytes(&replay->mappings.kernel_records, record, record->size);
		map_into_kernel(replay, mapping);
		return;
	}
	if (mapping.start == mapping.end)
		return;
	process = tasks_thread(&replay->tasks, mmap->pid, mmap->tid)->process;
	space_map(&process->space, mapping, ++replay->mappings.version);
	if (binary_identity(mapping.binary)->kind == BINARY_VDSO)
		process->compat = replay->metadata->long_size != 4 && mapping.start <= UINT32_MAX;
}

const struct mapping *mappings_find(struct replay *replay, u64 address, bool kernel)
{
	if (kernel)
		return kernel_map_find(replay->mappings.kernel, address);
	return replay->thread ? space_find(replay->thread->process->space, address) : NULL;
}

bool replay_locate(struct replay *replay, u64 address, bool kernel, struct location *location)
{
	const struct mapping *mapping = mappings_find(replay, address, kernel);

	*location = (struct location){ .kernel = kernel };
	if (mapping)
		*location = (struct location){ mapping->binary, address - mapping->bias, kernel };
	return mapping;
}

void mappings_release(struct mappings *mappings)
{
	intern_release(&mappings->listed_paths);
	vec_release(&mappings->listed_ids);
	out_release(&mappings->kernel_records);
}
