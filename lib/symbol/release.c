/* Closes the files of binaries that are no longer used, and frees those that nothing refers to. */
#include "tpprof/symbol/release.h"

#include "jit.h"

/* A compiler that runs every second should not be read every second. */
#define IDLE_TIME_MAX (10 * NSEC_PER_SEC)
#define IDLE_FILES_MAX 256

#define OPENED_BYTES_URGENT (8 * MIB)
#define OPENED_FILES_URGENT 256

/* Each open file is a mapping of ours, and the kernel allows about 65,000. */
#define LIVE_FILES_MAX 8192
#define REPORT_FILES_MAX 512
#define QUICK_TO_READ_MAX MIB

static bool is_open(const struct binary *binary)
{
	return binary->id.kind == BINARY_FILE && (binary->elf.image || binary->elf.debug);
}

static bool is_quick_to_read(const struct binary *binary)
{
	const struct elf_files *files = &binary->elf;

	return (files->image ? files->image->size : 0) + (files->debug ? files->debug->size : 0) <=
	       QUICK_TO_READ_MAX;
}

/* They are looked for again if a name is needed that is not known yet. */
static void close_files(struct binary *binary)
{
	const struct image *image = binary->elf.image;

	if (image && !image->mapped)
		binary->owner->bytes_copied -= MIN(image->size, binary->owner->bytes_copied);
	elf_files_release(&binary->elf);
	binary->elf = (struct elf_files){ 0 };
}

void binary_count_opening(struct binary *binary)
{
	struct binaries *binaries = binary->owner;

	binaries->opened_bytes += binary->elf.image->size;
	vec_push(&binaries->opened, binary);
}

void binaries_close_oldest(struct binaries *binaries)
{
	size_t half = binaries->opened.count / 2;
	struct binary **opened = binaries->opened.items;

	if (binaries->options.live || binaries->opened.count < REPORT_FILES_MAX)
		return;
	for (size_t i = 0; i < half; i++)
		if (is_open(opened[i]) && !opened[i]->elf.is_lent && is_quick_to_read(opened[i]))
			close_files(opened[i]);
	binaries->opened.count -= half;
	memmove(opened, opened + half, binaries->opened.count * sizeof(*opened));
}

bool binaries_need_release(const struct binaries *binaries)
{
	return binaries->opened_bytes >= OPENED_BYTES_URGENT ||
	       binaries->opened.count >= OPENED_FILES_URGENT;
}

void binary_pin(struct binary *binary)
{
	binary->last_used = UINT64_MAX;
}

void binary_mark_mapped(struct binary *binary)
{
	binary->is_mapped = true;
}

void binary_mark_place(struct binary *binary, u64 offset)
{
	binary->is_in_stacks = true;
	if (!binary->is_mapped && is_open(binary))
		binary_place(binary, offset);
}

static bool may_be_sampled(const struct binary *binary, const struct release_round *round)
{
	/* A file is reached when its record arrives, which is before that is replayed. */
	return binary->is_mapped || binary->last_used >= round->replayed;
}

static void name_places(struct binary *binary, bool with_lines)
{
	map_for_each(slot, &binary->places) {
		place_find_symbol(binary, slot->pointer);
		if (with_lines)
			place_find_frames(binary, slot->pointer);
	}
}

static bool is_worth_keeping_idle(const struct binary *binary, const struct release_round *round)
{
	return binary->elf.image && round->replayed - binary->last_used < IDLE_TIME_MAX &&
	       image_is_linked(binary->elf.image);
}

/* From the newest to the oldest, so that the limits fall on the oldest. */
static void close_unused(struct binaries *binaries, const struct release_round *round)
{
	size_t used = 0, idle = 0;

	for (size_t i = binaries->all.count; i--;) {
		struct binary *binary = binaries->all.items[i];

		if (!is_open(binary) || binary->queued)
			continue;
		/* The kernel does not report munmap(), so unloaded libraries may pile up. */
		if (may_be_sampled(binary, round)
			    ? !is_quick_to_read(binary) || ++used <= LIVE_FILES_MAX
			    : is_worth_keeping_idle(binary, round) &&
				      (!is_quick_to_read(binary) || ++idle <= IDLE_FILES_MAX))
			continue;
		name_places(binary, round->with_lines && binary->is_in_stacks);
		round->closing(round->context, binary);
		close_files(binary);
	}
}

static bool is_held(const struct binary *binary, const struct release_round *round)
{
	return !binary->own || may_be_sampled(binary, round) || binary->is_in_stacks ||
	       binary->queued || is_open(binary) || (binary->jit && binary->jit->listed);
}

/* The JIT binaries of a process share its list of functions, so they go together. */
static void list_held_jits(const struct binaries *binaries, const struct release_round *round,
			   struct map *pids)
{
	vec_for_each(binary, &binaries->all)
		if ((*binary)->id.kind == BINARY_JIT && is_held(*binary, round))
			map_insert(pids, (u32)(*binary)->id.pid);
}

/* Nothing can be taken out of an intern table, so it is made anew from the binaries that stay. */
static void remove_freed(struct binaries *binaries)
{
	struct intern_table old = binaries->identities;
	size_t kept = 0;

	binaries->identities = (struct intern_table){ 0 };
	for (u32 i = 0; i < binaries->all.count; i++) {
		if (!binaries->all.items[i])
			continue;
		intern(&binaries->identities, intern_data(&old, i), intern_size(&old, i));
		binaries->all.items[kept++] = binaries->all.items[i];
	}
	binaries->all.count = kept;
	intern_release(&old);
}

static void free_unheld(struct binaries *binaries, const struct release_round *round)
{
	AUTO(map_release) struct map held_jits = { 0 };
	VEC(struct binary **) unheld = { 0 };

	list_held_jits(binaries, round, &held_jits);
	for (size_t i = 0; i < binaries->all.count; i++) {
		struct binary *binary = binaries->all.items[i];

		if (!is_held(binary, round) &&
		    (binary->id.kind != BINARY_JIT || !map_find(&held_jits, (u32)binary->id.pid)))
			vec_push(&unheld, &binaries->all.items[i]);
	}
	/* First, since naming JIT code looks for the other binaries of its process. */
	vec_for_each(slot, &unheld)
		if (!(**slot)->id.generation || (**slot)->id.kind != BINARY_JIT)
			binary_tell_of_unnamed(**slot);
	vec_for_each(slot, &unheld) {
		round->closing(round->context, **slot);
		binary_free(**slot);
		**slot = NULL;
	}
	if (unheld.count)
		remove_freed(binaries);
	vec_release(&unheld);
}

void binaries_release(struct binaries *binaries, const struct release_round *round)
{
	close_unused(binaries, round);
	free_unheld(binaries, round);
	vec_for_each(binary, &binaries->all) {
		if ((*binary)->is_mapped)
			(*binary)->last_used = MAX((*binary)->last_used, round->replayed);
		(*binary)->is_mapped = (*binary)->is_in_stacks = false;
	}
	binaries->opened.count = binaries->opened_bytes = 0;
}
