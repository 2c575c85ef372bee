/* Names JIT code as of each sample's time, and keeps the caches of stacks true to that. */
#include "lib/replay/internal.h"
#include "tpprof/datafile/reader.h"

static void take_names(struct binaries *binaries, const struct batch *batch)
{
	for (size_t at = 0; at < batch->size;) {
		const struct record *record = (const void *)(batch->data + at);

		if (record->type == RECORD_NAMES)
			binaries_read_names_ahead(binaries, record);
		at += record_span(record);
	}
}

/* Whatever goes wrong here is met again, and told, by the replay itself. */
static void read_names_ahead(struct replay *replay)
{
	struct notices ignored = { 0 };
	struct batch batch = { 0 };
	struct source *source = NULL;
	struct error *error = file_source_open(replay->setup.path, &ignored, &source);

	while (!error && !batch.last) {
		error = source_next(source, &batch);
		if (error || !batch.size)
			continue;
		take_names(replay->setup.binaries, &batch);
		source_release(source, &batch);
	}
	error_free(error);
	source_free(source);
	notices_release(&ignored);
}

/* A child runs what its parent had made before the fork, and lists its own code from then on. */
static struct binary *owner_of(const struct replay *replay, struct binary *mapped, u64 address,
			       u64 *time)
{
	const struct process *process = replay->thread->process;
	struct binary *own;

	if (binary_identity(mapped)->pid == process->pid)
		return mapped;
	own = binaries_jit(replay->setup.binaries, process->pid);
	if (binary_lists_code(own, address, address + 1))
		return own;
	*time = process->forked ?: *time;
	return mapped;
}

struct binary *jit_names_locate(struct replay *replay, struct binary *mapped, u64 address)
{
	u64 now = replay->current.sample.id.time, time = now;
	struct time_span of_parent = ALL_TIME;
	struct binary *owner;

	if (replay->setup.path && replay->metadata->format_version &&
	    binaries_begin_reading_ahead(replay->setup.binaries))
		read_names_ahead(replay);
	owner = owner_of(replay, mapped, address, &time);
	return binary_at_time(owner, address, time,
			      time == now ? &replay->resolver.valid : &of_parent);
}

void jit_names_note(struct replay *replay, struct binary *mapped, u64 address)
{
	s32 pid = replay->thread->process->pid;
	struct binary *own;

	binary_note(mapped, address);
	if (binary_identity(mapped)->pid == pid)
		return;
	own = binaries_jit(replay->setup.binaries, pid);
	binary_hold_file(own, pid, 0, 0);
	binary_note_quietly(own, address);
}

void jit_names_catch_up(struct replay *replay)
{
	u64 version = binaries_catch_up(replay->setup.binaries, order_horizon(replay->order));

	if (version != replay->resolver.jit_version && replay->setup.stacks)
		replay_forget_stacks(replay);
	replay->resolver.jit_version = version;
}
