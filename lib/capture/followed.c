/* The tasks of a target, as one bit for each possible id. */
#include "followed.h"

#define TASK_ID_LIMIT (1U << 22) /* the kernel's PID_MAX_LIMIT */

struct id_set {
	u64 words[TASK_ID_LIMIT / 64];
};

struct followed {
	bool inherits;
	struct id_set threads;
	struct id_set whole_processes, partial_processes;
	VEC(struct task_record) forks;
};

static bool set_has(const struct id_set *set, s32 id)
{
	return (u32)id < TASK_ID_LIMIT && set->words[id / 64] >> id % 64 & 1;
}

static void set_put(struct id_set *set, s32 id, bool is_member)
{
	if (id > 0 && (u32)id < TASK_ID_LIMIT && set_has(set, id) != is_member)
		set->words[id / 64] ^= 1ULL << id % 64;
}

struct followed *followed_new(const struct target *target)
{
	struct followed *followed = mem_new(struct followed);
	struct pid_list processes = { 0 }, threads = { 0 };
	struct thread_status status;

	followed->inherits = target_inherits(target);
	target_processes(target, &processes);
	vec_for_each(pid, &processes) {
		set_put(followed->inherits ? &followed->whole_processes
					   : &followed->partial_processes,
			*pid, true);
		process_threads(*pid, &threads);
	}
	vec_for_each(tid, &threads)
		set_put(&followed->threads, *tid, true);
	vec_for_each(tid, &target->tids) {
		set_put(&followed->threads, *tid, true);
		if (thread_status(*tid, &status))
			set_put(&followed->partial_processes, status.pid, true);
	}
	vec_release(&processes);
	vec_release(&threads);
	return followed;
}

void followed_free(struct followed *followed)
{
	if (followed)
		vec_release(&followed->forks);
	free(followed);
}

bool followed_has_thread(const struct followed *followed, s32 pid, s32 tid)
{
	return set_has(&followed->whole_processes, pid) || set_has(&followed->threads, tid);
}

bool followed_has_process(const struct followed *followed, s32 pid)
{
	return set_has(&followed->whole_processes, pid) ||
	       set_has(&followed->partial_processes, pid);
}

/* An outsider's child may get the id of a task that was followed, so this also takes ids out. */
static void follow_fork(struct followed *followed, const struct task_record *fork)
{
	bool inherits = followed->inherits &&
			followed_has_thread(followed, fork->parent_pid, fork->parent_tid);

	set_put(&followed->threads, fork->tid, inherits);
	if (fork->pid != fork->tid)
		return;
	set_put(&followed->whole_processes, fork->pid, inherits);
	set_put(&followed->partial_processes, fork->pid, false);
}

static int by_time(const void *left, const void *right)
{
	const struct task_record *a = left, *b = right;

	return COMPARE(a->time, b->time);
}

void followed_catch_up(struct followed *followed, const struct channels *channels,
		       struct ring_scratch *scratch)
{
	followed->forks.count = 0;
	vec_for_each(channel, &channels->all) {
		struct ring ring = channel->ring;
		u64 head = ring_head(&ring);
		const struct record *record;
		struct task_record fork;

		while (channel->sideband && (record = ring_take(&ring, head, scratch)))
			if (record->type == PERF_RECORD_FORK && task_decode(record, &fork))
				vec_push(&followed->forks, fork);
	}
	vec_sort(&followed->forks, by_time);
	vec_for_each(fork, &followed->forks)
		follow_fork(followed, fork);
}
