/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Sends the Python frames of a thread whenever it is sampled. Loops are made of global functions,
 * which the verifier checks once each, so that loading takes no noticeable time.
 */
#include "program.h"

#define PYTHON_READ(walker, to, size, address)                                                     \
	(!bpf_probe_read_user(to, size, (const void *)(address)))
#include "tpprof/bpf/python_walk.h"

#define ROUND 21
_Static_assert(ROUND *ROUND *ROUND == PYTHON_STEPS_MAX, "three loops make all the steps");

/* A sample can interrupt the walk for a system call, so each has its own scratch space. */
enum {
	FOR_SAMPLE,
	FOR_SYSCALL,
	SLOTS
};

const volatile struct python_settings settings;

#define MAP(name, kind, entries, key_type, value_type)                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, entries);                                                      \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps")

MAP(processes, HASH, 2048, __s32, struct python_process);
MAP(threads, LRU_HASH, 2048, __s32, __u64); /* where each one's state was last found */
MAP(sent_codes, LRU_HASH, 8192, __u64, __u8);
MAP(walkers, PERCPU_ARRAY, SLOTS, __u32, struct python_walker);
MAP(codes, PERCPU_ARRAY, SLOTS, __u32, struct python_code);
MAP(losses, ARRAY, 1, __u32, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} messages SEC(".maps");

/* tpprof empties the ring whenever it empties those of the samples, so it needs no wake-up. */
static __always_inline bool send(void *message, __u64 size)
{
	return !bpf_ringbuf_output(&messages, message, size, BPF_RB_NO_WAKEUP);
}

__noinline int send_code(__u32 slot)
{
	struct python_walker *walker = bpf_map_lookup_elem(&walkers, &slot);
	struct python_code *code = bpf_map_lookup_elem(&codes, &slot);
	__u8 nothing = 0;
	__u64 size;

	if (!walker || !code)
		return 0;
	python_describe_code(walker, code);
	size = code->lines_size;
	FORGET(size);
	if (size <= PYTHON_LINES_MAX && send(code, offsetof(struct python_code, lines) + size))
		bpf_map_update_elem(&sent_codes, &walker->key, &nothing, BPF_ANY);
	return 0;
}

__noinline int step(__u32 slot)
{
	struct python_walker *walker = bpf_map_lookup_elem(&walkers, &slot);
	enum python_progress progress;
	__u64 code;

	if (!walker)
		return PYTHON_BROKEN;
	if (!walker->has_thread)
		return python_next_thread(walker);
	code = walker->code;
	progress = python_next_frame(walker);
	if (walker->code != code && !bpf_map_lookup_elem(&sent_codes, &walker->key))
		send_code(slot);
	return progress;
}

/* Defines @name, which calls @inner until the walk ends, or ROUND times. */
#define REPEAT(name, inner)                                                                        \
	__noinline int name(__u32 slot)                                                            \
	{                                                                                          \
		int progress = PYTHON_GO_ON;                                                       \
                                                                                                   \
		_Pragma("nounroll") for (int i = 0; i < ROUND && progress == PYTHON_GO_ON; i++)    \
			progress = inner(slot);                                                    \
		return progress;                                                                   \
	}

REPEAT(take_some_steps, step)
REPEAT(take_many_steps, take_some_steps)
REPEAT(step_to_end, take_many_steps)

static __always_inline bool get_ids(__u64 device, __u64 inode, struct bpf_pidns_info *ids)
{
	__u64 both = bpf_get_current_pid_tgid();

	if (inode)
		return !bpf_get_ns_current_pid_tgid(device, inode, ids, sizeof(*ids));
	*ids = (struct bpf_pidns_info){ .pid = (__u32)both, .tgid = both >> 32 };
	return true;
}

static __always_inline void walk_thread(__u32 slot)
{
	struct bpf_pidns_info ids, own_ids;
	struct python_process *process;
	struct python_walker *walker;
	struct python_walk *walk;
	__u32 zero = 0, *lost;
	__u64 *thread, count;

	if (!get_ids(settings.namespace_device, settings.namespace_inode, &ids))
		return;
	process = bpf_map_lookup_elem(&processes, &ids.tgid);
	if (!process || !get_ids(process->namespace_device, process->namespace_inode, &own_ids))
		return;
	walker = bpf_map_lookup_elem(&walkers, &slot);
	lost = bpf_map_lookup_elem(&losses, &zero);
	if (!walker || !lost)
		return;
	walk = &walker->walk;
	walk->began = bpf_ktime_get_ns();
	walk->message = (struct python_message){ PYTHON_MESSAGE_WALK, ids.tgid };
	walk->tid = ids.pid;
	walk->is_of_syscall = slot == FOR_SYSCALL;
	walker->process = *process;
	walker->own_tid = own_ids.pid;
	python_begin(walker);

	thread = bpf_map_lookup_elem(&threads, &ids.pid);
	if (thread)
		python_try_thread(walker, *thread);
	walk->progress = step_to_end(slot);
	if (walker->has_thread && (!thread || *thread != walker->thread))
		bpf_map_update_elem(&threads, &ids.pid, &walker->thread, BPF_ANY);

	count = walk->count;
	walk->lost = *lost;
	walk->ended = bpf_ktime_get_ns();
	FORGET(count);
	if (count > PYTHON_FRAMES_MAX ||
	    !send(walk, offsetof(struct python_walk, frames) + count * sizeof(*walk->frames)))
		__sync_fetch_and_add(lost, 1);
}

SEC("perf_event")
int at_sample(void *context)
{
	walk_thread(FOR_SAMPLE);
	return 1; /* 0 would discard the sample */
}

SEC("raw_tracepoint")
int at_syscall(void *context)
{
	walk_thread(FOR_SYSCALL);
	return 0;
}
