/* Where the kernel, its modules and its BPF programs lie, as of the current record. */
#include "lib/replay/internal.h"
#include "tpprof/base/words.h"

struct kernel_map {
	struct space *loaded; /* modules, and the code of KSYMBOL records */
	struct mapping image; /* takes any address outside those */
};

struct kernel_map *kernel_map_new(void)
{
	return mem_new(struct kernel_map);
}

void kernel_map_clear(struct kernel_map *map)
{
	space_drop(map->loaded);
	*map = (struct kernel_map){ 0 };
}

void kernel_map_free(struct kernel_map *map)
{
	kernel_map_clear(map);
	free(map);
}

const struct mapping *kernel_map_find(const struct kernel_map *map, u64 address)
{
	return space_find(map->loaded, address) ?: map->image.binary ? &map->image : NULL;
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

/*
 * Since Linux 6.4 a module's size includes data that lies elsewhere, so its range may cover other
 * code. Its text ends before that begins, whichever of the two is recorded first.
 */
static void add_loaded(struct kernel_map *map, struct mapping mapping)
{
	const struct mapping *next = space_next(map->loaded, mapping.start);

	if (next && next->start <= mapping.start)
		space_unmap(&map->loaded, mapping.start, next->end);
	next = space_next(map->loaded, mapping.start);
	if (next && binary_identity(mapping.binary)->kind == BINARY_MODULE)
		mapping.end = MIN(mapping.end, next->start);
	if (mapping.start < mapping.end)
		space_map(&map->loaded, mapping, 0);
}

void kernel_map_apply_mmap(struct replay *replay, const struct record *record,
			   struct mapping mapping)
{
	struct mappings *mappings = &replay->mappings;

	if (binary_identity(mapping.binary)->kind == BINARY_KERNEL) {
		mappings->kernel->image = mapping;
		out_bytes(&mappings->kernel_records, record, record->size);
	} else {
		add_loaded(mappings->kernel, mapping);
	}
	replay_forget_stacks(replay);
}

/* Two sources report BPF programs, so the address may be another's by the time of the second. */
static bool is_about(const struct ksymbol_record *ksymbol, const struct mapping *mapping)
{
	const struct binary_id *id = binary_identity(mapping->binary);

	return id->address == ksymbol->start &&
	       (id->kind == BINARY_MODULE ? !ksymbol->is_bpf : !strcmp(id->path, ksymbol->name));
}

void kernel_map_apply_ksymbol(struct replay *replay, const struct ksymbol_record *ksymbol)
{
	struct kernel_map *map = replay->mappings.kernel;
	const struct mapping *old = space_find(map->loaded, ksymbol->start);
	const struct binary_id id = { BINARY_KSYMBOL, ksymbol->name, .address = ksymbol->start,
				      .size = ksymbol->size };

	if (!ksymbol->is_gone && ksymbol->start)
		add_loaded(map, (struct mapping){ id.address, id.address + id.size, id.address,
						  binaries_get(replay->setup.binaries, &id) });
	else if (old && is_about(ksymbol, old))
		space_unmap(&map->loaded, old->start, old->end);
	replay_forget_stacks(replay);
}

void kernel_map_describe(const struct kernel_map *map, const struct event_desc *event,
			 struct outbuf *out)
{
	const struct sample_id id = { .pid = -1, .id = event->ids.count ? event->ids.items[0] : 0 };

	space_for_each(mapping, map->loaded) {
		const struct binary_id *binary = binary_identity(mapping->binary);
		u64 size = mapping->end - mapping->start;

		/* What is left of a function that newer code has overwritten is no longer there. */
		if (mapping->start != binary->address)
			continue;
		if (binary->kind == BINARY_KSYMBOL)
			ksymbol_encode(out,
				       &(struct ksymbol_record){ mapping->start, (u32)size,
								 starts_with(binary->path, "bpf_"),
								 .name = binary->path },
				       &event->attr, &id);
		else
			mmap_encode(out,
				    &(struct mmap_record){ .pid = -1,
							   .start = mapping->start,
							   .length = size,
							   .build_id = binary->build_id,
							   .kernel = true,
							   .executable = true,
							   .path = binary->path },
				    &event->attr, &id);
	}
}
