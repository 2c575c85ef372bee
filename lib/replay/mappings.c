/* Applies mmap records to address spaces, and finds the binary behind an address. */
#include "lib/replay/internal.h"
#include "tpprof/symbol/binary.h"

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

struct binary *mappings_binary(struct replay *replay, const struct mmap_record *mmap, u64 *bias)
{
	struct binary_id id;

	*bias = binary_id_from_mmap(mmap, &id);
	add_listed_id(replay, &id, mmap->path);
	return binaries_get(replay->setup.binaries, &id);
}

static struct mapping mapping_of(struct replay *replay, const struct mmap_record *mmap)
{
	struct mapping mapping = { .start = mmap->start };

	if (__builtin_add_overflow(mmap->start, mmap->length, &mapping.end))
		mapping.end = UINT64_MAX;
	mapping.binary = mappings_binary(replay, mmap, &mapping.bias);
	return mapping;
}

void mappings_reach(struct replay *replay, const struct mmap_record *mmap)
{
	if (!mmap->executable)
		return;
	if (is_jitdump_mapping(mmap))
		binaries_add_jitdump(replay->setup.binaries, mmap, true);
	else if (!mmap->kernel)
		user_code_reach(replay, mmap);
	else if (replay->batches) /* a module that is loaded now may soon be gone again */
		binary_hold_file(mapping_of(replay, mmap).binary, 0, 0, 0);
}

/* The recorder stores the current record, and so keeps what only the live process could show. */
static void replace_record(struct replay *replay, const struct mmap_record *mmap)
{
	struct outbuf *out = &replay->mappings.replacement;
	struct replay_record *current = &replay->current;

	out->size = 0;
	mmap_encode(out, mmap, &current->event->attr, &current->sample.id);
	current->header = (const struct record *)out->data;
}

/* tpprof's own files need no second look: the recorder has stored what it found. */
static void look_into(struct replay *replay, const struct space *space, struct mmap_record *mmap)
{
	const struct event_desc *event = replay->current.event;
	bool live = replay->setup.source->live;

	if (!event || (!live && replay->metadata->format_version))
		return;
	if (is_jitdump_mapping(mmap)) {
		if (!live)
			binaries_add_jitdump(replay->setup.binaries, mmap,
					     event->attr.use_clockid &&
						     event->attr.clockid == CLOCK_MONOTONIC);
	} else if (!user_code_is_as_named(replay, space, mmap) && live) {
		replace_record(replay, mmap);
	}
}

static void map_into_process(struct replay *replay, struct mmap_record mmap)
{
	struct process *process = tasks_thread(&replay->tasks, mmap.pid, mmap.tid)->process;
	struct mapping mapping;
	enum binary_kind kind;

	look_into(replay, process->space, &mmap);
	mapping = mapping_of(replay, &mmap);
	if (mapping.start == mapping.end ||
	    replay->current.sample.id.time < replay->mappings.lost_until ||
	    (mmap.flags & MMAP_UNLESS_MAPPED && space_overlaps(process->space, mapping)))
		return;
	space_map(&process->space, mapping, ++replay->mappings.version);
	kind = binary_identity(mapping.binary)->kind;
	process->space->has_jit_code |= kind == BINARY_JIT;
	if (kind == BINARY_VDSO)
		process->compat = replay->metadata->long_size != 4 && mapping.start <= UINT32_MAX;
}

void mappings_apply(struct replay *replay, const struct record *record,
		    const struct mmap_record *mmap)
{
	if (!mmap->executable ||
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_GUEST_KERNEL)
		return;
	if (mmap->kernel)
		kernel_map_apply_mmap(replay, record, mapping_of(replay, mmap));
	else if (mmap->length)
		map_into_process(replay, *mmap);
}

void mappings_forget(struct replay *replay, u64 until)
{
	replay->totals.mapping_gaps++;
	replay->mappings.user_code.listed_pid = 0;
	replay->mappings.lost_until = MAX(replay->mappings.lost_until, until);
	map_for_each(slot, &replay->tasks.processes) {
		struct process *process = slot->pointer;

		space_drop(process->space);
		process->space = NULL;
	}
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
	if (unlikely(!kernel && is_language_address(address))) {
		location->binary =
			binaries_language_of(replay->setup.binaries, address, &location->offset);
		return true;
	}
	if (!mapping)
		return false;
	*location = (struct location){ mapping->binary, address - mapping->bias, kernel };
	if (binary_identity(mapping->binary)->kind == BINARY_JIT)
		location->binary = jit_names_locate(replay, mapping->binary, address);
	return true;
}

/* A file's data lies above its code, with nothing of another file between them. */
bool replay_locate_data(struct replay *replay, s32 pid, u64 address, struct location *location)
{
	const struct process *process = replay->thread ? replay->thread->process : NULL;
	const struct mapping *code;

	if (!process || process->pid != pid)
		return false;
	/* Where the code comes first, as on arm64, its mapping starts out as long as the whole
	 * file. */
	code = space_find(process->space, address) ?: space_previous(process->space, address);
	if (!code || binary_identity(code->binary)->kind != BINARY_FILE)
		return false;
	*location = (struct location){ code->binary, address - code->bias, false };
	return true;
}

void mappings_note(struct replay *replay, u64 address, bool kernel)
{
	const struct mapping *mapping = mappings_find(replay, address, kernel);
	struct location location;

	if (!kernel && is_language_address(address) &&
	    replay_locate(replay, address, false, &location))
		binary_note(location.binary, location.offset);
	else if (mapping && binary_identity(mapping->binary)->kind == BINARY_JIT)
		jit_names_note(replay, mapping->binary, address);
	else if (mapping)
		binary_note(mapping->binary, address - mapping->bias);
}

void mappings_release(struct mappings *mappings)
{
	intern_release(&mappings->listed_paths);
	vec_release(&mappings->listed_ids);
	out_release(&mappings->kernel_records);
	out_release(&mappings->replacement);
	user_code_release(&mappings->user_code);
}
